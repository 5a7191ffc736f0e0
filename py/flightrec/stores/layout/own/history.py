"""The history in a store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Round
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.history.stand_ins import stand_ins
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.arguments import Arguments
from flightrec.stores.layout.own.decoder import Decoder
from flightrec.stores.layout.own.lanes import Lane, first_where
from flightrec.stores.layout.own.recorders import StoredRecorder, list_recorders
from flightrec.stores.layout.own.store import Store
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tables import decode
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
    history = StoredHistory(memory, anchor.abi, control.store)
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
        f"the recorder's tables are missing from {memory.label} ({cause}): get the whole file, "
        "or raise the limit on the size of cores"
    )


class StoredHistory(History):
    """Nothing but the tables is read until records are asked for."""

    def __init__(self, memory: Memory, abi: Abi, address: int) -> None:
        self.memory, self.abi = memory, abi
        self.notes = list(memory.notes())
        try:
            self._store = store = Store(memory, abi, address, self.note)
        except UnreadableError as error:
            raise _missing(memory) from error
        self.process = store.process()
        store.expect_modules(self.process)
        self.tweaks = store.tweaks()
        self._stored = stored = self._read_recorders()
        unattributed = store.header.unattributed
        self._stand_ins = stand_ins(self.process, store.header.forgotten, unattributed)
        self.recorders = [*stored, *self._stand_ins]
        self.decoder = Decoder(
            stored,
            lambda recorder: stored[recorder].lanes,
            store.sites.numbered,
            store.clock(),
            Arguments(store.tables),
            self.note,
        )
        if unattributed:
            self.note(f"{unattributed:,} records were lost for want of memory or a moment's pause")
        if memory.running:  # all at one moment, and before the clock table that must cover them
            self.decoder.lanes()

    def _read_recorders(self) -> dict[RecorderInfo, StoredRecorder]:
        tables = self._store.tables
        entries = list_recorders(tables, self._store.header)
        writers = [] if self.memory.running else [t for t in self._store.threads() if t.writing]
        for thread in writers:
            self.note(f"thread {thread.id} was inside a record, which may be unfinished")
        busy = {thread.writing for thread in writers}
        found: dict[RecorderInfo, StoredRecorder] = {}
        builtin_names: set[str] = set()
        for address, raw in entries.items():
            stored = StoredRecorder(tables, address, raw, self.process, busy)
            if stored.info.builtin:  # each instance of the library has its own
                if stored.info.name in builtin_names and not stored.lanes:
                    continue
                builtin_names.add(stored.info.name)
            found[stored.info] = stored
        return found

    # ------------------------------------------------------------ History

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return self.decoder.records(window, reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        return self.decoder.rounds(window, reverse=reverse)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._stand_ins.get(recorder) or self._stored[recorder].tally

    def time_breaks(self) -> Sequence[Key]:
        lanes, breaks = self.decoder.lanes(), set()
        for ticks in self.decoder.clock.steps():
            after = filter(None, (_first_from(lane, ticks) for lane in lanes))
            breaks.add(min(after, default=None))
        return sorted(filter(None, breaks))

    def attachments(self) -> dict[str, bytes]:
        return self._store.attachments()

    def close(self) -> None:
        self.memory.close()


def _first_from(lane: Lane, ticks: int) -> Key | None:
    def is_reached(index: int) -> bool:
        return any(each >= ticks for each in lane.slots(index, index + 1).field("ticks"))

    index = first_where(is_reached, lane.first, lane.end)
    slots = lane.slots(index, min(index + 1, lane.end))
    return slots.key_at(0) if slots else None
