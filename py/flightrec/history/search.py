"""Finding records by time with a few small reads, however long the history is."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from flightrec.base.times.stamps import Interval
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import key_before

Clock = Callable[[Record], int]
#: The first part of a key, and a value there.
Point = tuple[int, int]

# A thread can be preempted between taking its number and its time. A sample of records keeps a few
# such strays from misleading the search, and the last step looks at all that lie close.
_SAMPLE, _STRIDE, _STRAYS = 6, 3, 2
_CLOSE = 256


def wall_clock(record: Record) -> int:
    return record.time_ns or 0


def elapsed_clock(record: Record) -> int:
    return record.elapsed_ns


class Stretch(NamedTuple):
    """A part of a history in which a clock rises with the key."""

    history: History
    first: Record
    last: Record
    clock: Clock

    @property
    def period(self) -> Interval:
        start = self.clock(self.first)
        return Interval(start, max(start, self.clock(self.last)) + 1)

    def holds(self, key: Key) -> bool:
        return self.first.key <= key <= self.last.key

    def onward(self, key: Key) -> Iterator[Record]:
        """The records from `key` on."""
        return self.history.records(Window(first=max(key, self.first.key), last=self.last.key))

    def backward(self, key: Key) -> Iterator[Record]:
        """The records before `key`, newest first."""
        if key <= self.first.key:
            return iter(())
        last = min(key_before(key), self.last.key)
        return self.history.records(Window(first=self.first.key, last=last), reverse=True)

    def around(self, time_ns: int) -> list[Record]:
        """Some records to each side of the place where the clock passes `time_ns`, by key."""
        key = (self._crossing(time_ns), 0)
        before = list(islice(self.backward(key), _CLOSE))
        after = []
        beyond = 0
        for record in self.onward(key):  # one number may have any count of N.k
            after.append(record)
            beyond += self.clock(record) >= time_ns
            if beyond > _CLOSE:
                break
        return before[::-1] + after

    def best_for(self, interval: Interval) -> Record:
        """The first record in the interval, else the nearest to it."""
        near = self.around(interval.start) or [self.last]
        return min(near, key=lambda record: interval.distance(self.clock(record)))

    def _crossing(self, time_ns: int) -> int:
        """The first part of a key just before the clock passes `time_ns`."""
        low, high = self.first.key[0], self.last.key[0]
        low_time, high_time = self.clock(self.first), self.clock(self.last)
        if time_ns <= low_time:
            return low
        if time_ns > high_time:
            return high

        # Keys may be far finer than records are, as in a timeline: so a sample can end the search.
        hits: list[int] = []

        def probe(middle: int) -> Point | None:
            window = Window(first=max((middle, 0), self.first.key), last=self.last.key)
            rounds = self.history.rounds(window)  # only the sample's records need be made
            places = islice(((r, n) for r in rounds for n in range(r.count)), 0, None, _STRIDE)
            sample = [taken.record(n) for taken, n in islice(places, _SAMPLE)]
            times = sorted(map(self.clock, sample))
            if _STRAYS < bisect_left(times, time_ns) < len(times) - _STRAYS:
                hits.append(sample[0].key[0])
            return (sample[0].key[0], times[len(times) // 2]) if sample else None

        ends = (low, low_time), (high, high_time)
        low, _ = bracket(*ends, time_ns, probe, _CLOSE // 4, until=lambda: bool(hits))
        return hits[0] if hits else low


def bracket(
    low: Point,
    high: Point,
    target: int,
    probe: Callable[[int], Point | None],
    close: int,
    until: Callable[[], bool] = lambda: False,
) -> tuple[int, int]:
    """Two places at most `close` apart, between which a rising value reaches `target`.

    `probe` gives the first point from a place on, if there is one. `until` may end it sooner.
    A line through the last two probes is right at once where records come steadily. After a poor
    guess come steps that grow until they halve: a pause misleads the line even close to the goal.
    """
    earlier, latest, is_guessing, reach = low, high, True, close
    while (width := high[0] - low[0]) > close and not until():
        middle, margin = (low[0] + high[0]) // 2, max(close // 4, 1)
        if is_guessing and (rise := latest[1] - earlier[1]):
            guess = latest[0] + (target - latest[1]) * (latest[0] - earlier[0]) // rise
            guess += margin if latest[1] < target else -margin  # so that the other end closes in
            if low[0] - margin <= guess <= high[0] + margin:
                middle = max(low[0] + margin, min(guess, high[0] - margin))
        else:
            reach = 4 * max(reach, abs(latest[0] - earlier[0]))
            is_below = latest[1] < target
            middle = min(middle, low[0] + reach) if is_below else max(middle, high[0] - reach)
        found = probe(middle) or (middle, high[1])
        low, high = (found, high) if found[1] < target else (low, (middle, found[1]))
        is_nearer = 2 * abs(found[1] - target) < abs(latest[1] - target)
        is_guessing = not is_guessing or is_nearer or 2 * (high[0] - low[0]) < width
        earlier, latest = latest, found
    return low[0], high[0]


def stretches_of(history: History) -> list[Stretch]:
    """The history, cut where the wall clock was stepped."""
    starts: list[Key | None] = [None, *sorted(history.time_breaks())]
    found = []
    for start, following in zip(starts, [*starts[1:], None]):
        window = Window(first=start, last=key_before(following) if following else None)
        first, last = history.oldest(window), history.newest(window)
        if first and last and first.time_ns is not None:
            found.append(Stretch(history, first, last, wall_clock))
    return found
