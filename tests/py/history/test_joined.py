"""A joined history against a plain list of the same records."""

import random

from flightrec.history.base import Window
from flightrec.history.batches import records_of
from flightrec.history.joined import JoinedHistory, listed
from flightrec.history.model import RecorderInfo, Tally
from support.histories import Made


def test_any_window_holds_what_a_list_would():
    rng, base = random.Random(1), Made(range(40))
    (own,), added = base.recorders, RecorderInfo("probe", "", 0, base.process)
    asides = [
        record._replace(suborder=suborder, origin=added)
        for record in base
        for suborder in range(1, rng.choice([0, 0, 2, 2, 300]))  # one number may span blocks
    ]
    parts = [listed(asides[:700]), listed([]), listed(asides[700:])]
    joined = JoinedHistory(base, parts, {added: Tally(9, 7)})
    assert [joined.tally(each) for each in joined.recorders] == [Tally(40, 40), Tally(9, 7)]
    everything = sorted([*base, *asides], key=lambda record: record.key)
    for _ in range(100):
        first, last = sorted((rng.randrange(42), rng.choice([0, 1, 260])) for _ in range(2))
        chosen = rng.choice([[own], [own, added]])
        wanted = [r for r in everything if first <= r.key <= last and r.origin in chosen]
        window = Window(chosen, first, last)
        for reverse, expected in ((False, wanted), (True, wanted[::-1])):
            assert list(joined.records(window, reverse=reverse)) == expected
            rounds = joined.rounds(window, reverse=reverse)
            assert list(records_of(rounds, reverse=reverse)) == expected
