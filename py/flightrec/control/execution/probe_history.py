"""A history with the probes' records among its own."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from heapq import merge
from operator import attrgetter
from typing import Any

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Round
from flightrec.history.model import Key, Process, Record, RecorderInfo, Tally
from flightrec.history.numbers import key_after


class ProbedHistory(History):
    """`added` is sorted by key, and none of its keys is in `base`."""

    def __init__(
        self, base: History, added: Sequence[Record], tallies: Mapping[RecorderInfo, Tally]
    ) -> None:
        self._base = base
        self._added = added
        self._keys = [record.key for record in added]
        self._tallies = tallies
        self.process, self.tweaks, self.notes = base.process, base.tweaks, base.notes
        self.recorders = [*base.recorders, *tallies]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base, name)  # what only some layouts have

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        own = self._base.records(self._in_base(window), reverse=reverse)
        return merge(own, self._added_in(window, reverse), key=attrgetter("key"), reverse=reverse)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._tallies.get(recorder) or self._base.tally(recorder)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        if next(self._added_in(window, False), None):
            return super().rounds(window, reverse=reverse)
        return self._base.rounds(self._in_base(window), reverse=reverse)

    def time_breaks(self) -> Sequence[Key]:
        return self._base.time_breaks()

    def attachments(self) -> dict[str, bytes]:
        return self._base.attachments()

    def close(self) -> None:
        self._base.close()

    def _in_base(self, window: Window) -> Window:
        if window.recorders is None:
            return window
        return window._replace(recorders=[r for r in window.recorders if r not in self._tallies])

    def _added_in(self, window: Window, reverse: bool) -> Iterator[Record]:
        start = bisect_left(self._keys, window.first) if window.first else 0
        end = bisect_left(self._keys, key_after(window.last)) if window.last else len(self._keys)
        wanted = {r for r in self._tallies if window.recorders is None or r in window.recorders}
        indices = range(start, end if wanted else start)
        records = map(self._added.__getitem__, reversed(indices) if reverse else indices)
        return (record for record in records if record.origin in wanted)


class EmptyHistory(History):
    """Stands under the probes' records when the program has no recorder, or has ended."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.recorders, self.tweaks = (), ()
        self.notes = [
            "only the probes' records are here: the program has ended, or has no recorder"
        ]

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return iter(())

    def tally(self, recorder: RecorderInfo) -> Tally:
        return Tally(0, 0)
