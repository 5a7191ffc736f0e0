"""A recorder in the store, and which of its slots are shown."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.history.model import Process, RecorderInfo, Tally
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.ring_reader import Rings
from flightrec.stores.layout.own.store import label
from flightrec.stores.layout.own.stored_lanes import StoredLane, keep_newest
from flightrec.stores.layout.own.tables import MOST_LISTED, Tables


def list_recorders(tables: Tables, store: SimpleNamespace) -> dict[int, SimpleNamespace]:
    """The entries by address, oldest first. A damaged list is read from both its ends."""
    newest = _follow(tables, store.recorders, "next", "newer")
    if store.oldest_recorder in newest:
        return dict(reversed(newest.items()))
    tables.note("the list of recorders is damaged; one or more may be missing")
    oldest = _follow(tables, store.oldest_recorder, "newer", "next")
    return {**oldest, **dict(reversed(newest.items()))}


def _follow(tables: Tables, address: int, onward: str, back: str) -> dict[int, SimpleNamespace]:
    found: dict[int, SimpleNamespace] = {}
    previous = 0
    while address and address not in found and len(found) < MOST_LISTED:
        try:
            raw = tables.structure(structs.RECORDER, address)
        except UnreadableError:
            break
        linked_back = previous and getattr(raw, back) == previous
        if not (linked_back or (raw.name and raw.scheme in structs.SCHEMES)):
            break
        found[address] = raw
        previous, address = address, getattr(raw, onward)
    return found


def list_lanes(
    tables: Tables, recorder: SimpleNamespace, name: str
) -> Iterator[tuple[int, SimpleNamespace]]:
    """The address and header of each."""
    for first in (recorder.lanes, recorder.shared_lane):
        yield from tables.walk(structs.LANE, first, f"rings of {name}")


class StoredRecorder:
    """Its lanes are read when they are first needed."""

    def __init__(
        self, tables: Tables, address: int, raw: SimpleNamespace, process: Process, busy: set[int]
    ) -> None:
        """`busy` holds the lanes that stopped threads had announced."""
        self._tables = tables
        self._address = address
        self._raw = raw
        self._busy = busy
        self._outside_file = 0
        names = label(tables, raw.argument_names)
        self.info = RecorderInfo(
            label(tables, raw.name),
            label(tables, raw.description),
            raw.size,
            process,
            tables.value(raw),
            structs.SCHEMES.get(raw.scheme, "unknown"),
            builtin=bool(raw.flags & structs.RECORDER_BUILTIN),
            loaded=bool(raw.value),
            argument_names=tuple(names.split(",")) if names else (),
            value_address=raw.value or None,
            entry_address=address,
        )

    @cached_property
    def lanes(self) -> list[StoredLane]:
        tables, lanes = self._tables, []
        for address, header in list_lanes(tables, self._raw, self.info.name):
            try:
                if header.recorder != self._address:
                    raise UnreadableError("it belongs to another recorder")
                if outside := tables.records_outside_file(header):
                    self._outside_file += outside
                elif header.head or address in self._busy:
                    lanes.append(StoredLane(Rings(tables, address, header, tables.memory.running)))
            except UnreadableError as error:
                tables.note(f"a ring of {self.info.name} is left out: {error}")
                if tables.memory.is_cut and header.recorder == self._address:
                    self._outside_file += max(header.head - header.spent, 0)
        if self._was_reused():
            return []
        for together in self._sharing_a_size(lanes):
            keep_newest(together, max(self.info.size, 1))
        return lanes

    def _sharing_a_size(self, lanes: list[StoredLane]) -> list[list[StoredLane]]:
        return [[lane] for lane in lanes] if self.info.scheme == "per-thread" else [lanes]

    def _was_reused(self) -> bool:
        """Whether a running process gave this memory to a new recorder since we read its name."""
        if not (self._raw.flags & structs.RECORDER_DYNAMIC):
            return False
        generation = self._raw.generation
        if self._tables.memory.running:
            generation = self._tables.uncached(structs.RECORDER, self._address).generation
        return bool(generation != self._raw.generation or generation % 2)

    @cached_property
    def tally(self) -> Tally:
        begun = sum(lane.is_being_written() for lane in self.lanes if lane.address in self._busy)
        kept = sum(lane.count_shown() for lane in self.lanes)
        unfinished = begun + sum(lane.unfinished for lane in self.lanes)
        stored = sum(lane.head - lane.spent for lane in self.lanes) + begun
        dropped = self._raw.dropped + self._outside_file
        absent = max(min(self._count_absent(), stored - kept - unfinished), 0)
        return Tally(max(stored, kept + unfinished) + dropped, kept, dropped + absent, unfinished)

    def _count_absent(self) -> int:
        """Records that would be shown but for a cut in the source, and were not overwritten."""
        return sum(
            min(absent, max(self.info.size - sum(lane.count_shown() for lane in group), 0))
            for group in self._sharing_a_size(self.lanes)
            if (absent := sum(lane.absent for lane in group))
        )
