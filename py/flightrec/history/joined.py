"""Histories that read no source themselves, but are put together from records at hand."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import chain

from flightrec.history.base import EVERYTHING, History, Records, Window
from flightrec.history.batches import Round
from flightrec.history.model import Key, Process, Record, RecorderInfo, Tally, Tweak
from flightrec.history.numbers import own_key

_LISTED_BLOCK = 256


class EmptyHistory(History):
    """Describes a process, and has no records."""

    def __init__(
        self,
        process: Process,
        notes: list[str],
        tweaks: Sequence[Tweak] = (),
        time_breaks: Sequence[Key] = (),
    ) -> None:
        self.process, self.notes, self.tweaks = process, notes, tweaks
        self.recorders = ()
        self._time_breaks = time_breaks

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return iter(())

    def tally(self, recorder: RecorderInfo) -> Tally:
        return Tally(0, 0)

    def time_breaks(self) -> Sequence[Key]:
        return self._time_breaks


class JoinedHistory(History):
    """A history with more records among its own, from parts that follow one another.

    No key is in both. `tallies` has the recorders that only the parts know.
    """

    def __init__(
        self,
        base: History,
        parts: Sequence[Records],
        tallies: Mapping[RecorderInfo, Tally] | None = None,
    ) -> None:
        self._base = base
        self.process, self.tweaks, self.notes = base.process, base.tweaks, base.notes
        self.set_parts(parts, tallies or {})

    def set_parts(self, parts: Sequence[Records], tallies: Mapping[RecorderInfo, Tally]) -> None:
        self._parts, self._tallies = parts, tallies
        own = self._base.recorders  # the very list, which grows while a program is followed
        self.recorders = [*own, *tallies] if tallies else own

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        own = self._base.records(self._in_base(window), reverse=reverse)
        parts = self._parts[::-1] if reverse else self._parts
        added = chain.from_iterable(part.records(window, reverse=reverse) for part in parts)
        return merge(own, added, key=own_key, reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        """Where only one side has records, its rounds need not be taken apart."""
        if not self._base.oldest(self._in_base(window)):
            parts = self._parts[::-1] if reverse else self._parts
            return chain.from_iterable(part.rounds(window, reverse=reverse) for part in parts)
        if not any(part.oldest(window) for part in self._parts):
            return self._base.rounds(self._in_base(window), reverse=reverse)
        return super().rounds(window, reverse=reverse)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._tallies.get(recorder) or self._base.tally(recorder)

    def time_breaks(self) -> Sequence[Key]:
        return self._base.time_breaks()

    def attachments(self) -> dict[str, bytes]:
        return self._base.attachments()

    def close(self) -> None:
        self._base.close()

    def _in_base(self, window: Window) -> Window:
        if window.recorders is None or not self._tallies:
            return window
        return window._replace(recorders=[r for r in window.recorders if r not in self._tallies])


class RecordBlocks(Records):
    """Records in numbered blocks, of which a window fetches only those that it touches."""

    def __init__(
        self,
        recorders: Iterable[RecorderInfo],
        last_orders: Sequence[int],
        fetch: Callable[[int], Sequence[Record]],
    ) -> None:
        self._recorders, self._last_orders, self._fetch = set(recorders), last_orders, fetch

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        if window.recorders is not None and self._recorders.isdisjoint(window.recorders):
            return
        first, last = window.orders
        start = 0 if first is None else bisect_left(self._last_orders, first)
        stop = None if last is None else bisect_right(self._last_orders, last) + 1
        numbers = range(len(self._last_orders))[start:stop]
        for number in reversed(numbers) if reverse else numbers:
            block = self._fetch(number)
            records = reversed(block) if reverse else block
            yield from records if window == EVERYTHING else filter(window.holds, records)


def listed(records: Sequence[Record]) -> Records:
    """They are sorted by key."""
    blocks = [records[at : at + _LISTED_BLOCK] for at in range(0, len(records), _LISTED_BLOCK)]
    last_orders = [block[-1].order for block in blocks]
    return RecordBlocks((record.origin for record in records), last_orders, blocks.__getitem__)
