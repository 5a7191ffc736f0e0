"""Reads a running program's records as they come, and gives them out in order.

Lanes are read one after another, and a thread can be preempted between taking its number and
writing its slot. So what one poll has seen is given out only after the next poll, and while a
number before it is missing, only after a grace. A record that comes even later is counted as
missed.
"""

from __future__ import annotations

import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.history.numbers import LAST_KEY
from flightrec.stores.layout.v1 import store, structs
from flightrec.stores.layout.v1.clock import Clock, Segment
from flightrec.stores.layout.v1.groups import Block
from flightrec.stores.layout.v1.recorders import StoredRecorder, list_recorders
from flightrec.stores.layout.v1.sites import Sites, StoredSite
from flightrec.stores.layout.v1.slices import Piece, Slice, SliceHistory
from flightrec.stores.layout.v1.structs import Abi
from flightrec.stores.layout.v1.tables import Tables
from flightrec.stores.layout.v1.tail_counts import Followed, Ledger
from flightrec.stores.layout.v1.tail_lanes import LaneTail
from flightrec.stores.layout.v1.tail_sites import Statements
from flightrec.target import Memory

#: How long a missing number holds later ones back: when nothing explains its absence; when losses
#: may; and when numbers come from the clock, so that none can be seen to be missing.
_GRACE_SECONDS, _LOSSY_GRACE_SECONDS, _CLOCK_GRACE_SECONDS = 1.0, 0.1, 0.5
_DESCRIBE_SECONDS = 0.5
_OFFSETS = structs.SLOT.offsets
_ENDS = structs.MAX_PARTS * structs.SLOT_SIZE


class Tail(History):
    """As a History it describes the process and counts; its records come from `take`."""

    def __init__(self, memory: Memory, abi: Abi, address: int, has_ended: Callable[[], bool]):
        self.memory, self.abi = memory, abi
        self.notes = list(memory.notes())
        self.has_ended = False
        #: Its memory went with it, so its last records could not be read.
        self.has_vanished = False
        #: The highest order number that has been seen, and the highest that `take` may give out.
        self.seen = self.settled = -1
        self._address, self._has_ended = address, has_ended
        self._tables = tables = Tables(memory, abi, self._note_unless_gone)
        raw = self._store()
        self.process = store.read_process(tables, raw, store.read_threads(tables, address, raw))
        memory.expect_modules(m[:5] for m in self.process.modules if m.unloaded_order is None)
        self.tweaks = store.read_tweaks(tables, raw)
        pages = address + structs.STORE.offsets["site_pages"]
        self._statements = Statements(tables, Sites(tables, pages, store.custom_letters(raw)))
        self.process.fault_known = False  # it may crash at any time, and tell nobody
        self.ledger = Ledger(self.process)
        self.recorders, self._followed = self.ledger.recorders, self.ledger.followed
        #: Each recorder has a number that is the same for every reader of this process.
        self.numbered = self.ledger.numbered
        self._last: Key = (0, 0)
        self._marks: deque[tuple[float, int]] = deque()  # when each order number had been seen
        self._losses, self._lossy_at = 0, time.monotonic()
        self._described = time.monotonic(), raw.thread_count
        self._clock = self._read_clock()
        self._last_timed = b""
        self._unattributed = 0
        self._has_seen_reuse = False

    def resume(self, last: Key, given: Mapping[int, int], in_all: int) -> None:
        """Goes on from where another reader had given out so many records of each recorder."""
        self._last = last
        self.ledger.resume(given, in_all)

    # ------------------------------------------------------------ History

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return iter(())

    def tally(self, recorder: RecorderInfo) -> Tally:
        """`kept` is what has been given out, and `overwritten` what was missed."""
        return self.ledger.by_info[recorder].tally

    def attachments(self) -> dict[str, bytes]:
        try:
            threads = store.read_threads(self._tables, self._address, self._store())
        except UnreadableError:
            return {}
        locks = store.read_lock_tables(self._tables, threads)
        return {"locks": locks} if locks else {}

    def close(self) -> None:
        self.memory.close()

    # ------------------------------------------------------------ polling

    def poll(self) -> None:
        """Reads what is new. Once `has_ended` is set, `take` gives all the rest."""
        started, final = time.monotonic(), self._has_ended()
        try:
            self._read_all(final)
        except UnreadableError:
            if not self._has_ended():
                raise
            final = self.has_vanished = True
        total = self.ledger.total()
        if total.written - total.kept != self._losses:
            self._losses, self._lossy_at = total.written - total.kept, started
        newest = max((lane.orders[-1] for lane in self._lanes() if lane.orders), default=-1)
        self._settle(started)
        if newest > self.seen:
            self.seen = newest
            self._marks.append((time.monotonic(), newest))
        if final:
            self.has_ended = True
            for text in self.memory.notes():
                self.note(text)
            self.settle_all()
            if self._unattributed:
                self.note(f"{self._unattributed:,} records were lost for want of memory")

    def settle_all(self) -> None:
        """For a reader that is leaving: no missing number is waited for any more."""
        self.settled = self.seen
        self._marks.clear()

    def _note_unless_gone(self, text: str) -> None:
        """The memory of a process that has just ended looks damaged."""
        if self.memory.image or not self._has_ended():
            self.note(text)

    def _store(self) -> SimpleNamespace:
        self._tables.forget()
        data = self.memory.read(self._address, structs.STORE.offsets["site_pages"])
        return structs.STORE.unpack(data.ljust(structs.STORE.size, b"\0"), self.abi)

    def _read_all(self, final: bool) -> None:
        raw, tables = self._store(), self._tables
        self._unattributed, tables.file_error = raw.unattributed, raw.file_error
        held = self.held()
        if self._has_seen_reuse and not raw.forgotten:  # an older library does not count them
            self.note("a destroyed recorder's ring was used again: it may have had more records")
        for address, entry in list_recorders(tables, raw).items():
            number = self.ledger.number_of(address, entry.generation)
            if entry.generation % 2 == 0:  # else it is being made
                self._read_recorder(number, address, entry, final)
                self._has_seen_reuse |= entry.generation > 2
        self.ledger.balance(raw.forgotten, raw.unattributed)
        is_due = time.monotonic() - self._described[0] > _DESCRIBE_SECONDS
        if final or is_due or raw.thread_count != self._described[1]:
            self._describe(raw)
        if self.held() != held:
            clock = self._read_clock()
            self._store()  # raises if the process went while its clock was being read
            self._clock = clock

    def _read_recorder(
        self, number: int, address: int, entry: SimpleNamespace, final: bool
    ) -> None:
        followed = self._followed.get(number) or self.ledger.follow(
            number, StoredRecorder(self._tables, address, entry, self.process, set()).info
        )
        followed.dropped = entry.dropped
        if entry.argument_names:
            names = store.label(self._tables, entry.argument_names)
            followed.info.argument_names = tuple(names.split(","))
        for first in (entry.lanes, entry.shared_lane):
            for place, header in self._tables.walk(structs.LANE, first, "rings"):
                if outside := self._tables.records_outside_file(header):
                    followed.dropped += outside
                    continue
                try:
                    if place not in followed.lanes and header.head and header.recorder == address:
                        followed.lanes[place] = LaneTail(
                            self._tables, self._statements, place, header, entry.generation
                        )
                    if place in followed.lanes:
                        self._read_lane(followed, followed.lanes[place], final)
                except UnreadableError as error:
                    self._store()
                    self.note(f"a ring of {followed.info.name} is left out: {error}")

    def _read_lane(self, followed: Followed, lane: LaneTail, final: bool) -> None:
        lane.read(final=final)
        if lane.orders and lane.orders[0] <= self._last[0]:
            followed.passed_over += lane.discard(self._last)

    def _describe(self, raw: SimpleNamespace) -> None:
        tables, known = self._tables, self.process
        process = store.read_process(tables, raw, store.read_threads(tables, self._address, raw))
        tweaks = store.read_tweaks(tables, raw)
        self._store()  # raises if those were read from a process that was going
        if process.modules != known.modules:
            self.memory.expect_modules(m[:5] for m in process.modules if m.unloaded_order is None)
        known.thread_names.update(process.thread_names)
        known.modules, known.mappings = process.modules, process.mappings or known.mappings
        known.fault_thread, known.fault_signal = process.fault_thread, process.fault_signal
        known.fault_address = process.fault_address
        self.tweaks = tweaks
        self._described = time.monotonic(), raw.thread_count

    def _read_clock(self) -> Clock:
        clock = Clock(self._tables, self._address + structs.STORE.offsets["clock"])
        clock.segment((1 << 64) - 1)  # reads the finest level now
        return clock

    def _lanes(self) -> list[LaneTail]:
        return [lane for each in self._followed.values() for lane in each.lanes.values()]

    def _settle(self, polled: float) -> None:
        """Of the marks of earlier polls, accepts those before which nothing is still to come."""
        while self._marks:
            when, order = self._marks[0]
            after = max(self.settled, self._last[0])
            if not self.process.exact_order:
                grace = _CLOCK_GRACE_SECONDS
            elif sum(lane.numbered(after, order) for lane in self._lanes()) >= order - after:
                grace = 0.0
            elif self.settled < 0 or self._lossy_at > when - _LOSSY_GRACE_SECONDS:
                grace = _LOSSY_GRACE_SECONDS
            else:
                grace = _GRACE_SECONDS
            if polled - when < grace:
                return
            self.settled = order
            self._marks.popleft()

    # ------------------------------------------------------------ giving out

    def held(self) -> int:
        """How many slots have been read and not yet given out."""
        return sum(len(lane.orders) for lane in self._lanes())

    def ready(self) -> int:
        """How many of them are settled."""
        return sum(bisect_right(lane.orders, self.settled) for lane in self._lanes())

    def take(self, most_slots: int, through: int | None = None) -> Slice | None:
        """The oldest settled records, up to about so many slots and to that order number."""
        bound = self.settled if through is None else min(through, self.settled)
        lanes = [lane for lane in self._lanes() if lane.orders and lane.orders[0] <= bound]
        share = max(most_slots // max(len(lanes), 1), most_slots // 16)
        bound = min([bound, *(lane.orders[share] for lane in lanes if len(lane.orders) > share)])
        cuts = [
            (followed, lane, *cut)
            for number, followed in self._followed.items()
            for lane in followed.lanes.values()
            if (cut := lane.cut(bound, number))
        ]
        if not cuts:
            return None
        pieces: list[Piece] = []
        sites: dict[int, StoredSite] = {}
        constants: dict[int, bytes] = {}
        words: set[int] = set()
        ticks: list[int] = []
        for followed, _, piece, _, _ in cuts:
            followed.given += piece.records
            pieces.append(piece)
            used = self._statements.used_by(piece.slots)
            words |= used.words
            sites.update(used.sites)
            constants.update(used.constants)
            # In an owned lane the ticks rise.
            slots = piece.slots if piece.shared else piece.slots[:_ENDS] + piece.slots[-_ENDS:]
            column = Block(slots, self.abi).column("Q", _OFFSETS["ticks"])
            ticks += min(column), max(column)
        neighbours = self._neighbours([(lane, piece) for _, lane, piece, _, _ in cuts], words)
        ticks += Block(neighbours, self.abi).column("Q", _OFFSETS["ticks"])
        self._last = max(self._last, *(cut[4] for cut in cuts))
        clock = _segments_between(self._clock, min(ticks), max(ticks))
        # The next one tells whether the system's clock was set while the last records were taken.
        clock = list(dict.fromkeys([*clock, self._clock.segment(max(ticks), later_by=1)]))
        first = min(cut[3] for cut in cuts)
        return Slice(first, self._last, pieces, sites, clock, constants, neighbours)

    def abandon(self, taken: Slice | None) -> None:
        """Counts as missed all that is held, and a slice that could not be used."""
        for piece in taken.pieces if taken else ():
            self._followed[piece.recorder].given -= piece.records
            self._followed[piece.recorder].passed_over += piece.records
        for followed in self._followed.values():
            followed.passed_over += sum(lane.discard(LAST_KEY) for lane in followed.lanes.values())

    def _neighbours(self, cuts: Sequence[tuple[LaneTail, Piece]], words: set[int]) -> bytes:
        def order(slot: bytes) -> int:
            return Block(slot, self.abi).column("Q", 0)[0]

        before = self._last_timed
        ends = (lane.timed_among(piece.slots, last=True) for lane, piece in cuts)
        self._last_timed = max(filter(None, ends), key=order, default=before)
        if not any(word & structs.SLOT_UNTIMED for word in words):
            return b""
        starts = (lane.first_timed() for lane in self._lanes())
        return before + min(filter(None, starts), key=order, default=b"")

    def history_of(self, kept: Slice) -> History:
        return SliceHistory(kept, self.abi, self.numbered, self.note)


def _segments_between(clock: Clock, least: int, most: int) -> list[Segment]:
    early, late = clock.segment(least), clock.segment(most)
    if early == late or most - least < 2:
        return list(dict.fromkeys((early, late)))
    middle = (least + most) // 2
    halves = _segments_between(clock, least, middle), _segments_between(clock, middle, most)
    return list(dict.fromkeys(halves[0] + halves[1]))
