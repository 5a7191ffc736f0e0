"""A snapshot as a history. Only the blocks that a window touches are unpacked."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.shapes import KEY, UNSIGNED, checked, malformed, parsed
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Round, rounds_of
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.stores.snapshot import description, frames
from flightrec.stores.snapshot.blocks import Block, BlockDecoder, Summary, summarise
from flightrec.target.files import PlainFile

REDACTION_NOTE = "this snapshot was saved with --redact: its strings and blobs are left out"

#: A search or a page wants few of a block's records, so these are made before the others.
_FIRST_RECORDS = 320

_OPENING = {
    "processes": list,
    "recorders": list,
    "tweaks": list,
    "notes": [str],
    "redacted": object,
}
_CLOSING = {**_OPENING, "time_breaks": [KEY], "attachments": dict}


def lost_block(path: str, count: int, first: Key, last: Key, cause: str) -> str:
    (first_order, _), (last_order, _) = first, last
    return (
        f"{path} is damaged: {count:,} records from {first_order} to {last_order} are lost, "
        f"as their block is unreadable: {cause}"
    )


class SnapshotHistory(History):
    """A damaged block costs its own records, and a truncated file gives those before the cut."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._file = PlainFile(self.path)
        frames.check_header(self._file, self.path)
        self._index: dict[int, Summary] = {}  # by offset
        self._tallies: dict[RecorderInfo, Tally] = {}
        self._time_breaks: list[Key] = []
        self._attachments: dict[str, bytes] = {}
        self._by_recorder = lru_cache(maxsize=4)(self._split_records)
        self._records = lru_cache(maxsize=4)(self._read_records)
        self._block = lru_cache(maxsize=8)(self._unpack)
        try:
            self._read_closing()
        except UnreadableError:
            self._salvage()

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        for offset, is_whole in self._blocks_in(window, reverse=reverse):
            yield from self._in_block(offset, window, is_whole=is_whole, reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        for offset, is_whole in self._blocks_in(window, reverse=reverse):
            if not is_whole:
                records = self._in_block(offset, window, is_whole=False, reverse=reverse)
                yield from rounds_of(records, reverse=reverse)
            elif block := self._unpack(offset):
                yield block.round()

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._tallies[recorder]

    def time_breaks(self) -> list[Key]:
        return self._time_breaks

    def attachments(self) -> dict[str, bytes]:
        return self._attachments

    def close(self) -> None:
        self._file.close()

    def _blocks_in(self, window: Window, *, reverse: bool = False) -> Iterator[tuple[int, bool]]:
        """The offset of each block that the window touches, and whether it lies wholly inside."""
        chosen = self.recorders if window.recorders is None else window.recorders
        numbers = set(map(self._numbers.get, chosen))
        for offset in reversed(self._index) if reverse else self._index:
            first, last, counts = self._index[offset]
            low, high = max(first, window.first or first), min(last, window.last or last)
            if low <= high and not counts.keys().isdisjoint(numbers):
                yield offset, (low, high) == (first, last) and numbers.issuperset(counts)

    def _in_block(
        self, offset: int, window: Window, *, is_whole: bool, reverse: bool
    ) -> Iterator[Record]:
        first = window.first or self._index[offset].first
        last = window.last or self._index[offset].last
        block = self._block(offset) if window.recorders is None else None
        if not block or (places := block.places_between(first[0], last[0])) is None:
            records = self._records(offset) if is_whole else self._some_records(offset, window)
            yield from reversed(records) if reverse else records
            return
        cut = -_FIRST_RECORDS if reverse else _FIRST_RECORDS
        step = -1 if reverse else 1
        for part in filter(None, (places[:cut], places[cut:])[::step]):
            records = block.records(part.start, part.stop)[::step]
            yield from records if is_whole else (r for r in records if first <= r[:2] <= last)

    def _some_records(self, offset: int, window: Window) -> list[Record]:
        chosen = set(self.recorders if window.recorders is None else window.recorders)
        first = window.first or self._index[offset].first
        last = window.last or self._index[offset].last
        # `list` asks for each of thousands of recorders in turn.
        only = next(iter(chosen)) if len(chosen) == 1 else None
        among = self._by_recorder(offset).get(only, []) if only else self._records(offset)
        return [r for r in among if r.origin in chosen and first <= r[:2] <= last]

    def _split_records(self, offset: int) -> dict[RecorderInfo, list[Record]]:
        found: dict[RecorderInfo, list[Record]] = {}
        for record in self._records(offset):
            found.setdefault(record.origin, []).append(record)
        return found

    def _read_records(self, offset: int) -> list[Record]:
        block = self._block(offset)
        return block.records() if block else []

    def _unpack(self, offset: int) -> Block | None:
        try:
            return self._decoder.unpack(frames.read_frame(self._file, offset).data)
        except UnreadableError as error:
            first, last, counts = self._index[offset]
            self.note(lost_block(self.path, sum(counts.values()), first, last, str(error)))
            return None

    def _describe(self, stored: Mapping[str, Any]) -> None:
        processes = [description.unpack_process(each) for each in stored["processes"]]
        if not processes:
            raise malformed("it has no process")
        self.process = processes[0]
        self.recorders = [description.unpack_recorder(r, processes) for r in stored["recorders"]]
        self.tweaks = [description.unpack_tweak(each) for each in stored["tweaks"]]
        self.notes = stored["notes"]
        self.is_timeline = bool(stored.get("merged"))
        if stored["redacted"]:
            self.note(REDACTION_NOTE)
        self._numbers = {recorder: number for number, recorder in enumerate(self.recorders)}
        self._decoder = BlockDecoder(self.recorders)

    def _read_closing(self) -> None:
        frame = frames.read_frame(self._file, frames.closing_offset(self._file))
        stored = parsed(frame.data, _CLOSING)
        self._describe(stored)
        block = (UNSIGNED, KEY, KEY, [(range(len(self.recorders)), UNSIGNED)])
        checked(stored, {"index": [block], "tallies": ((int,) * 4,) * len(self.recorders)})
        self._index = {
            offset: Summary(tuple(first), tuple(last), dict(counts))
            for offset, first, last, counts in stored["index"]
        }
        self._tallies = dict(zip(self.recorders, map(Tally._make, stored["tallies"])))
        self._time_breaks = list(map(tuple, stored["time_breaks"]))
        self._attachments = description.unpack_attachments(stored["attachments"])

    def _salvage(self) -> None:
        """Walk the frames from the front, for want of an index."""
        try:
            frame = frames.read_frame(self._file, len(frames.HEADER))
            self._describe(parsed(frame.data, _OPENING))
        except UnreadableError:
            raise FlightrecError(
                f"{self.path} is a snapshot that is truncated or damaged, and nothing survives: "
                "copy or save it again"
            ) from None
        self._index = {}
        counts: Counter[int] = Counter()
        offset = frame.end
        try:
            while (frame := frames.read_frame(self._file, offset)).kind == frames.BLOCK:
                self._index[offset] = summarise(self._decoder.decode(frame.data), self._numbers)
                counts.update(self._index[offset].counts)
                offset = frame.end
        except UnreadableError:
            pass
        self._tallies = {each: Tally(counts[n], counts[n]) for each, n in self._numbers.items()}
        self.note(
            f"{self.path} is truncated or damaged: its first {sum(counts.values()):,} records "
            "survive; any later ones, and the counts of what was overwritten, are missing"
        )
