"""The history in a store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Batch, Round, records_of
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.history.numbers import FIRST_KEY, LAST_KEY
from flightrec.history.stand_ins import stand_ins
from flightrec.stores.layout.v1 import store, structs
from flightrec.stores.layout.v1.arguments import Arguments
from flightrec.stores.layout.v1.batches import StoredBatch
from flightrec.stores.layout.v1.clock import Clock
from flightrec.stores.layout.v1.groups import Block, Group, split_by_site
from flightrec.stores.layout.v1.lanes import Lane
from flightrec.stores.layout.v1.recorders import StoredRecorder, list_recorders
from flightrec.stores.layout.v1.rounds import LARGEST_ROUND_SLOTS, rounds
from flightrec.stores.layout.v1.sites import Sites
from flightrec.stores.layout.v1.structs import Abi
from flightrec.stores.layout.v1.tables import Tables, decode
from flightrec.stores.layout.v1.untimed import Neighbours
from flightrec.target import ImageInfo, Memory, missing_files

if TYPE_CHECKING:
    from flightrec.stores.layout.anchors import Anchor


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
        from flightrec.target.ring_files import with_ring_file

        memory = with_ring_file(memory, ring_file, control.identity, control.store)
    history = StoredHistory(memory, anchor.abi, control.store, anchor.control)
    history.process.ring_file = ring_file
    if history.process.identity != control.identity:
        raise _missing(memory)
    if decode(control.ring_file):
        _note_parent_file(history)
    if ring_file:
        _note_ring_file(history, control)
    return history


def _note_parent_file(history: StoredHistory) -> None:
    ancestors = history.process.ancestors
    if not ancestors:
        return
    # A process between two forks, as a daemon makes them, records nothing and has no file.
    before = ancestors[0].fork_order
    pid = [each.pid for each in ancestors if each.fork_order == before][-1]
    history.note(
        f"the records before {before} are in the ring file of process {pid}, "
        "from which this one was forked"
    )


def _note_ring_file(history: StoredHistory, control: SimpleNamespace) -> None:
    process, next_order = history.process, control.next_order
    if history.memory.live and control.missing_files:  # a core's reader has the file itself
        with suppress(UnreadableError):
            data = history.memory.read(control.missing_files, missing_files.SIZE)
            for text in missing_files.describe(data, history.abi.endian):
                history.note(text)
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

    #: About the most that is decoded at once. Whoever reads many histories together lowers it.
    round_slots = LARGEST_ROUND_SLOTS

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
        tables.file_error = raw.file_error
        self._threads = store.read_threads(tables, address, raw)
        self.process = store.read_process(tables, raw, self._threads)
        memory.expect_modules(m[:5] for m in self.process.modules if m.unloaded_order is None)
        self.tweaks = store.read_tweaks(tables, raw)
        self._stored = self._read_recorders(list_recorders(tables, raw))
        self._stand_ins = stand_ins(self.process, raw.forgotten, raw.unattributed)
        self.recorders = [*self._stored, *self._stand_ins]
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

    # ------------------------------------------------------------ History

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return records_of(self.rounds(window, reverse=reverse), reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        wanted = self._stored if window.recorders is None else window.recorders
        origins = {
            lane: info
            for info in wanted
            if info in self._stored
            for lane in self._stored[info].lanes
        }
        first, last = (key and key[0] for key in (window.first, window.last))
        running = self.memory.running
        lanes, largest = list(origins), self.round_slots
        for pieces in rounds(lanes, first, last, largest, reverse=reverse, running=running):
            groups: list[Group] = []
            for lane, data in pieces:
                groups += split_by_site(lane, data, self.abi, self._sites, self.note)
                if running and lane.lapped:
                    self.note(
                        f"{origins[lane].name} was overwritten faster than it could be read, so it "
                        "has gaps; stop the process for the whole of it"
                    )
            shared = self._clock, self._arguments, self._neighbours(groups)
            taken = Round([StoredBatch(origins[group.lane], group, *shared) for group in groups])
            if window.first or window.last:
                taken = taken.picked(partial(_rows_within, window))
            if taken.count:
                yield taken

    def _neighbours(self, groups: Iterable[Group]) -> Neighbours | None:
        orders = sorted(chain.from_iterable(group.orders for group in groups if group.untimed))
        return Neighbours(self._owned_lanes(), self.abi, orders) if orders else None

    def _owned_lanes(self) -> list[Lane]:
        return [lane for each in self._stored.values() for lane in each.lanes if not lane.shared]

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._stand_ins.get(recorder) or self._stored[recorder].tally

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


def _rows_within(window: Window, batch: Batch) -> Sequence[int]:
    """Rounds hold whole order numbers, and a window may end between two suborders."""
    first, last = window.first or FIRST_KEY, window.last or LAST_KEY
    if first[0] < min(batch.orders) and max(batch.orders) < last[0]:
        return range(batch.count)
    return [row for row, key in enumerate(batch.keys()) if first <= key <= last]
