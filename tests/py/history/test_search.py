"""Finding a time takes few reads, whatever the records' rhythm and wherever they are kept."""

import random
from itertools import accumulate

import pytest

from flightrec.base.times.stamps import Interval
from flightrec.history.base import EVERYTHING
from flightrec.history.search import stretches_of
from flightrec.stores.merging.timeline import MergedHistory
from support.histories import Made

START_NS, JUMPS = 1_777_479_000 * 10**9, 50


class Counted(Made):
    windows = 0

    def records(self, window=EVERYTHING, *, reverse=False):
        self.windows += 1
        return super().records(window, reverse=reverse)


def times_with_pauses(chance):
    """As of a busy thread that is preempted now and then."""
    steps = (chance.randrange(10**6) if n % 2000 == 0 else 40 for n in range(200_000))
    return list(accumulate(steps, initial=START_NS))


@pytest.mark.parametrize(("is_merged", "most_windows"), [(False, 12), (True, 25)])
def test_pauses_cost_few_reads(is_merged, most_windows):
    chance = random.Random(1)
    times = times_with_pauses(chance)
    made = Counted(times)
    (stretch,) = stretches_of(MergedHistory([("made", made)]) if is_merged else made)
    for index in chance.sample(range(len(times)), JUMPS):
        assert stretch.best_for(Interval(times[index], times[index] + 1)).order == index + 1
    assert made.windows < most_windows * JUMPS


def test_a_stray_time_does_not_end_the_search():
    chance = random.Random(2)
    times = times_with_pauses(chance)
    times[7::20] = [time + 10**7 for time in times[7::20]]
    (stretch,) = stretches_of(Made(times))
    for index in chance.sample(range(0, len(times), 20), JUMPS):
        assert stretch.best_for(Interval(times[index], times[index] + 1)).time_ns == times[index]
