"""Instances of the library that could not find each other, merged by time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import merge

from flightrec.history.base import History
from flightrec.history.joined import JoinedHistory, listed
from flightrec.history.model import Record
from flightrec.history.search import wall_clock

#: Above the suborders of the main instance's own asides.
_FIRST_SUBORDER = 1 << 20


def with_other_instances(main: History, others: Sequence[History]) -> History:
    """The others' records are numbered N.k, after the main instance's record N before them."""
    for number, other in enumerate(others, 2):
        for recorder in other.recorders:
            recorder.description += f" (instance {number} of the library)"
        main.process.thread_names.update(other.process.thread_names)
    main.note(
        f"{len(others) + 1} instances of the library keep separate orders; they are merged by "
        "time, and the later instances' records are numbered N.k"
    )
    tallies = {recorder: other.tally(recorder) for other in others for recorder in other.recorders}
    joined = JoinedHistory(main, [listed(list(_renumbered(main, others)))], tallies)
    joined.tweaks = [tweak for each in (main, *others) for tweak in each.tweaks]
    return joined


def _renumbered(main: History, others: Sequence[History]) -> Iterator[Record]:

    order, suborder = 0, _FIRST_SUBORDER
    for record in merge(main, *others, key=wall_clock):
        if record.origin.process is main.process:
            suborder = suborder if record.order == order else _FIRST_SUBORDER
            order = record.order
        else:
            suborder += 1
            elapsed_ns = wall_clock(record) - (main.process.start_ns or 0)
            yield record._replace(order=order, suborder=suborder, elapsed_ns=elapsed_ns)
