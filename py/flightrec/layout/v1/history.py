"""The history in a store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from flightrec.errors import FlightrecError, UnreadableError
from flightrec.history.base import EVERYTHING, Batch, History, Window
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.layout.v1 import lines, store, structs
from flightrec.layout.v1.arguments import Arguments
from flightrec.layout.v1.clock import Clock
from flightrec.layout.v1.groups import Block, Group, split_by_site
from flightrec.layout.v1.lanes import Lane
from flightrec.layout.v1.recorders import StoredRecorder, list_recorders
from flightrec.layout.v1.rounds import rounds
from flightrec.layout.v1.sites import Sites
from flightrec.layout.v1.structs import Abi
from flightrec.layout.v1.tables import Tables, decode
from flightrec.layout.v1.untimed import Neighbours
from flightrec.memory import ImageInfo, Memory

if TYPE_CHECKING:
    from flightrec.layout.anchors import Anchor

_THREAD_ID = (1 << structs.THREAD_BITS) - 1


def open_image(memory: Memory, image: ImageInfo) -> StoredHistory:
    history = StoredHistory(memory, Abi(image.word_size, image.byte_order), image.store)
    history.process.parent_ring_file = image.parent_file
    return history


def open_control(memory: Memory, anchor: Anchor) -> StoredHistory:
    try:
        data = memory.read(anchor.control, structs.CONTROL.size)
    except UnreadableError as error:
        raise _missing(memory) from error
    control = structs.CONTROL.unpack(data, anchor.abi)
    ring_file = decode(control.ring_file) if control.has_ring_file else None
    if ring_file and not memory.live:
        from flightrec.memory.ring_files import with_ring_file

        memory = with_ring_file(memory, ring_file, control.identity, control.store)
    history = StoredHistory(memory, anchor.abi, control.store, anchor.control)
    history.process.ring_file = ring_file
    if history.process.identity != control.identity:
        raise _missing(memory)
    if ring_file:
        _note_ring_file(history, control.next_order)
    return history


def _note_ring_file(history: StoredHistory, next_order: int) -> None:
    process = history.process
    if process.ancestors:
        parent = process.ancestors[0]
        history.note(
            f"the records before {parent.fork_order} are in the ring file of process {parent.pid}, "
            "from which this one was forked"
        )
    outlived = not history.memory.live and process.exact_order
    if outlived and history.oldest(Window(first=(next_order, 0))):
        history.note(f"the ring file went on after the core: records from {next_order} are later")


def _missing(memory: Memory) -> FlightrecError:
    cause = next(iter(memory.notes()), "it is damaged or cut short")
    return FlightrecError(
        f"the recorder's tables are missing from {memory.label} ({cause}): get a whole copy"
    )


class StoredHistory(History):
    """Nothing but the tables is read until records are asked for."""

    def __init__(self, memory: Memory, abi: Abi, address: int, control_address: int = 0) -> None:
        self.memory = memory
        self.abi = abi
        #: Where `struct frec_control` is; 0 in a ring file or snapshot.
        self.control_address = control_address
        self.notes = list(memory.notes())
        self._tables = tables = Tables(memory, abi, self.note)
        try:
            raw = structs.STORE.unpack(tables.read(address, structs.STORE.offsets["threads"]), abi)
        except UnreadableError as error:
            raise _missing(memory) from error
        self._threads = store.read_threads(tables, address, raw)
        self.process = store.read_process(tables, raw, self._threads)
        memory.expect_modules(m[:5] for m in self.process.modules if m.unloaded_order is None)
        self.tweaks = store.read_tweaks(tables, raw)
        self._stored = self._read_recorders(list_recorders(tables, raw))
        self.recorders = list(self._stored)
        self._clock = Clock(tables, address + structs.STORE.offsets["clock"])
        pages = address + structs.STORE.offsets["site_pages"]
        self._sites = Sites(tables, pages, store.custom_letters(raw))
        self._arguments = Arguments(tables)
        if raw.unattributed:
            self.note(
                f"{raw.unattributed:,} records were lost for want of memory or a moment's pause"
            )
        if memory.running:  # all at one moment, and before the clock table that must cover them
            for stored in self._stored.values():
                _ = stored.lanes

    def _read_recorders(
        self, entries: dict[int, SimpleNamespace]
    ) -> dict[RecorderInfo, StoredRecorder]:
        writers = [] if self.memory.running else [each for each in self._threads if each.writing]
        for thread in writers:
            self.note(f"thread {thread.id} was inside a record, which may be unfinished")
        busy = {thread.writing for thread in writers}
        found: dict[RecorderInfo, StoredRecorder] = {}
        builtin_names: set[str] = set()
        for address, raw in entries.items():
            stored = StoredRecorder(self._tables, address, raw, self.process, busy)
            if stored.info.builtin:  # each copy of the library has its own
                if stored.info.name in builtin_names and not stored.lanes:
                    continue
                builtin_names.add(stored.info.name)
            found[stored.info] = stored
        return found

    # ------------------------------------------------------------ rounds of groups

    def _rounds(self, window: Window, *, reverse: bool = False) -> Iterator[_Round]:
        """Whole order numbers only: `window`'s suborders are left to the caller."""
        wanted = self._stored if window.recorders is None else window.recorders
        origins = {
            lane: info
            for info in wanted
            if info in self._stored
            for lane in self._stored[info].lanes
        }
        first, last = (key and key[0] for key in (window.first, window.last))
        running = self.memory.running
        for pieces in rounds(list(origins), first, last, reverse=reverse, running=running):
            groups = [
                (origins[lane], group)
                for lane, data in pieces
                for group in split_by_site(lane, data, self.abi, self._sites, self.note)
            ]
            self._note_laps(origins)
            if groups:
                yield _Round(groups, self._neighbours(group for _, group in groups))

    def _note_laps(self, origins: dict[Lane, RecorderInfo]) -> None:
        if self.memory.running:
            for lane, info in origins.items():
                if lane.lapped:
                    self.note(
                        f"{info.name} was overwritten faster than it could be read, so it has "
                        "gaps; stop the process for the whole of it"
                    )

    def _neighbours(self, groups: Iterable[Group]) -> Neighbours | None:
        orders = sorted(chain.from_iterable(group.orders for group in groups if group.untimed))
        return Neighbours(self._owned_lanes(), self.abi, orders) if orders else None

    def _owned_lanes(self) -> list[Lane]:
        return [lane for each in self._stored.values() for lane in each.lanes if not lane.shared]

    # ------------------------------------------------------------ History

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return chain.from_iterable(self._record_blocks(window, reverse))

    def _record_blocks(self, window: Window, reverse: bool) -> Iterator[list[Record]]:
        for taken in self._rounds(window, reverse=reverse):
            records: list[Record] = []
            for origin, group in taken.groups:
                records += self._records_of(origin, group, taken)
            has_notes = any(group.is_note for _, group in taken.groups)
            records.sort(key=itemgetter(0, 1) if has_notes else itemgetter(0))
            first, last = window.first or (0, 0), window.last or (1 << 64, 0)
            if records[0].key < first or records[-1].key > last:
                records = [record for record in records if first <= record.key <= last]
            yield records[::-1] if reverse else records

    def _records_of(self, origin: RecorderInfo, group: Group, taken: _Round) -> Iterator[Record]:
        ticks, doubts = taken.ticks(group)
        wall_ns, elapsed_ns, uncertainty_ns = self._clock.times(ticks)
        if doubts:
            rate = self._clock.segment(ticks[-1]).rate
            uncertainty_ns = [
                None if doubt < 0 or error is None else error + (doubt * rate >> 32) + 1
                for doubt, error in zip(doubts, uncertainty_ns)
            ]
        tags = group.field("thread")
        indented = group.is_indented
        args = self._arguments.columns(group)
        rows: Iterator[Any] = zip(
            group.orders,
            group.suborders or repeat(0),
            wall_ns,
            elapsed_ns,
            uncertainty_ns,
            repeat(origin),
            repeat(group.stored.site),
            [tag & _THREAD_ID for tag in tags] if indented else tags,
            zip(*args) if args else repeat(()),
            [tag >> structs.THREAD_BITS for tag in tags] if indented else repeat(0),
            group.errors or repeat(0),
            ticks,
            self._arguments.extras(group) if group.has_extras else repeat(None),
        )
        return map(tuple.__new__, repeat(Record), rows)

    def batches(self, window: Window = EVERYTHING) -> Iterator[Batch]:
        return self._batches(window, timed=True)

    def untimed_batches(self, window: Window) -> Iterator[Batch]:
        return self._batches(window, timed=False)

    def _batches(self, window: Window, *, timed: bool) -> Iterator[Batch]:
        inner, edges = _split_edges(window)
        for edge in edges:
            yield from super().batches(edge)
        for taken in self._rounds(inner):
            for origin, group in taken.groups:
                elapsed_ns = self._clock.times(taken.ticks(group)[0]).elapsed_ns if timed else ()
                args = self._arguments.columns(group)
                site = group.stored.site
                yield Batch(origin, site, group.orders, group.suborders, elapsed_ns, args)

    def plain_lines(self, window: Window, decimals: int) -> Iterator[str] | None:
        if (window.first and window.first[1]) or (window.last and window.last[1] < 1 << 20):
            return None
        return (self._round_lines(taken, decimals) for taken in self._rounds(window))

    def _round_lines(self, taken: _Round, decimals: int) -> str:
        columns, clock = self._arguments.columns, self._clock
        return lines.in_order(
            [
                lines.group_lines(
                    group, info.name, columns(group), taken.ticks(group)[0], clock, decimals
                )
                for info, group in taken.groups
            ]
        )

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._stored[recorder].tally

    def time_breaks(self) -> Sequence[Key]:
        lanes = [lane for each in self._stored.values() for lane in each.lanes]
        breaks = set()
        for ticks in self._clock.steps():
            after = filter(None, (self._first_from(lane, ticks) for lane in lanes))
            breaks.add(min(after, default=None))
        return sorted(filter(None, breaks))

    def _first_from(self, lane: Lane, ticks: int) -> Key | None:
        low, high = lane.first, lane.end
        while low < high:
            middle = (low + high) // 2
            there = Block(lane.slots(middle, middle + 1), self.abi).column("Q", 8)
            low, high = (low, middle) if there and there[0] >= ticks else (middle + 1, high)
        data = lane.slots(low, low + 1) if low < lane.end else b""
        if not data:
            return None
        slot = structs.SLOT.unpack(data, self.abi)
        return slot.order, slot.extra if slot.site & structs.SLOT_NOTE else 0

    def attachments(self) -> dict[str, bytes]:
        locks = store.read_lock_tables(self._tables, self._threads)
        return {"locks": locks} if locks else {}

    def close(self) -> None:
        self.memory.close()


class _Round:
    """Groups whose records all come before those of the next round."""

    def __init__(
        self, groups: list[tuple[RecorderInfo, Group]], neighbours: Neighbours | None
    ) -> None:
        self.groups = groups
        self._neighbours = neighbours

    def ticks(self, group: Group) -> tuple[Sequence[int], Sequence[int]]:
        """The group's ticks; and for untimed records, by how many each may be off."""
        stored = group.field("ticks")
        if group.untimed and self._neighbours:
            return self._neighbours.place(group.orders, stored)
        return stored, ()


def _split_edges(window: Window) -> tuple[Window, list[Window]]:
    """A window of whole order numbers, and those at its ends that suborders may cut."""
    recorders, first, last = window
    if first and last and last[0] - first[0] < 2:
        return Window(()), [window]
    edges = [Window(recorders, first, (first[0], 1 << 32))] if first else []
    edges += [Window(recorders, (last[0], 0), last)] if last else []
    return Window(recorders, first and (first[0] + 1, 0), last and (last[0] - 1, 0)), edges
