"""Copies of the library that could not join each other, as after `dlmopen`, merged by time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import merge
from operator import itemgetter

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Record, RecorderInfo, Tally

_KEY = itemgetter(0, 1)
#: Above the suborders of the main copy's own notes.
_FIRST_SUBORDER = 1 << 20


def with_other_copies(main: History, others: Sequence[History]) -> History:
    """The other copies' records are numbered N.k, after the main copy's record N before them."""
    for number, other in enumerate(others, 2):
        for recorder in other.recorders:
            recorder.description += f" (copy {number} of the library)"
        main.process.thread_names.update(other.process.thread_names)
    main.note(
        f"{len(others) + 1} copies of the library keep separate orders; they are merged by time, "
        "and the later copies' records are numbered N.k"
    )
    return _Merged(main, others)


class _Merged(History):
    def __init__(self, main: History, others: Sequence[History]) -> None:
        self._main = main
        self._owners = {recorder: each for each in (main, *others) for recorder in each.recorders}
        self.process = main.process
        self.recorders = list(self._owners)
        self.tweaks = [tweak for each in (main, *others) for tweak in each.tweaks]
        self.notes = main.notes
        self._guests = list(_renumbered(main, others))

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        guests = [
            record
            for record in self._guests
            if (window.recorders is None or record.origin in window.recorders)
            and (window.first is None or record.key >= window.first)
            and (window.last is None or record.key <= window.last)
        ]
        own = self._main.records(window, reverse=reverse)
        return merge(own, guests[::-1] if reverse else guests, key=_KEY, reverse=reverse)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._owners[recorder].tally(recorder)

    def time_breaks(self) -> Sequence[Key]:
        return self._main.time_breaks()

    def attachments(self) -> dict[str, bytes]:
        return self._main.attachments()

    def close(self) -> None:
        self._main.close()


def _renumbered(main: History, others: Sequence[History]) -> Iterator[Record]:
    def time(record: Record) -> int:
        return record.time_ns or 0

    order, suborder = 0, _FIRST_SUBORDER
    for record in merge(main, *others, key=time):
        if record.origin.process is main.process:
            suborder = suborder if record.order == order else _FIRST_SUBORDER
            order = record.order
        else:
            suborder += 1
            elapsed_ns = time(record) - (main.process.start_ns or 0)
            yield record._replace(order=order, suborder=suborder, elapsed_ns=elapsed_ns)
