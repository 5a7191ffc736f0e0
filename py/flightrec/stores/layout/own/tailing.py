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
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.history.base import History
from flightrec.history.joined import EmptyHistory, JoinedHistory
from flightrec.history.model import Key, RecorderInfo, Tally
from flightrec.history.numbers import LAST_KEY
from flightrec.history.patterns import is_all, matching_names, no_match
from flightrec.stores.layout.own import schedule, structs
from flightrec.stores.layout.own.clock import Clock, Segment
from flightrec.stores.layout.own.recorders import StoredRecorder, list_lanes, list_recorders
from flightrec.stores.layout.own.ring_reader import Rings
from flightrec.stores.layout.own.sites import StoredSite
from flightrec.stores.layout.own.slices import Piece, Slice, records_in
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.store import Store, label
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tail_counts import Ledger
from flightrec.stores.layout.own.tail_lanes import LaneTail, timed_slot
from flightrec.stores.layout.own.tail_sites import References
from flightrec.target import Memory

#: How long a missing number holds later ones back: when nothing explains its absence; when losses
#: may; and when none can be seen to be missing, as they come from the clock or some are not read.
_GRACE_SECONDS, _LOSSY_GRACE_SECONDS, _CLOCK_GRACE_SECONDS = 1.0, 0.1, 0.5
_DESCRIBE_SECONDS = 0.5
_ENDS = structs.MAX_PARTS * structs.SLOT_SIZE
_LARGEST_SCHEDULE = 1 << 20


class Tail(EmptyHistory):
    """As a History it describes the process and counts; its records come from `take`."""

    def __init__(self, memory: Memory, abi: Abi, address: int, has_ended: Callable[[], bool]):
        self.memory, self.abi = memory, abi
        self.notes = list(memory.notes())
        self.has_ended = False
        #: Its memory went with it, so its last records could not be read.
        self.has_vanished = False
        #: The highest order number that has been seen, and the highest that `take` may give out.
        self.seen = self.settled = -1
        self._has_ended = has_ended
        self._store = store = Store(memory, abi, address, self._note_unless_gone)
        super().__init__(store.process(), self.notes)
        store.expect_modules(self.process)
        self.tweaks = store.tweaks()
        self._references = References(store.tables, store.sites)
        self.process.fault_known = False  # it may crash at any time, and tell nobody
        self.ledger = Ledger(self.process)
        self.recorders, self._followed = self.ledger.recorders, self.ledger.followed
        #: Each recorder has a number that is the same for every reader of this process.
        self.numbered = self.ledger.numbered
        self._last: Key = (0, 0)
        self._marks: deque[tuple[float, int]] = deque()  # when each order number had been seen
        self._losses, self._lossy_at = 0, time.monotonic()
        self._described_at, self._thread_count = time.monotonic(), store.header.thread_count
        self._clock = self._read_clock()
        self._last_timed: Slots | None = None
        self._has_seen_reuse = False
        self._kernel_settled: int | None = None
        self._patterns: Sequence[str] = ()
        self._left_out: dict[int, int] = {}  # generations, by address

    def choose(self, patterns: Sequence[str]) -> None:
        """Before the first poll: reads only these recorders, also among those that come later."""
        tables = self._store.tables
        entries = list_recorders(tables, self._store.header).values()
        names = {label(tables, entry.name) for entry in entries}
        for pattern in patterns:
            if not matching_names(pattern, names):
                raise no_match(pattern, names)
        if patterns and not any(map(is_all, patterns)):
            self._patterns = patterns
            self.note(f"only the recorders that match {' or '.join(patterns)} were kept")

    def resume(self, last: Key, given: Mapping[int, int], in_all: int) -> None:
        """Goes on from where another reader had given out so many records of each recorder."""
        self._last = last
        self.ledger.resume(given, in_all)

    # ------------------------------------------------------------ History

    def tally(self, recorder: RecorderInfo) -> Tally:
        """`kept` is what has been given out, and `overwritten` what was missed."""
        return self.ledger.by_info[recorder].tally

    def attachments(self) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with suppress(UnreadableError):
            self._store.refresh()
            # A spool stores these again whenever they change, and a schedule always does.
            found = self._store.attachments(_LARGEST_SCHEDULE if self.has_ended else -1)
        if self.has_ended and self._store.header.schedule and schedule.NAME not in found:
            way_out = "replay its ring file" if self.memory.image else "add --keep to `run`"
            self.note(f"its schedule was too large or went with the process: {way_out}")
        return found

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
            if unattributed := self._store.header.unattributed:
                self.note(f"{unattributed:,} records were lost for want of memory")

    def settle_all(self) -> None:
        """For a reader that is leaving: no missing number is waited for any more."""
        self.settled = self.seen
        self._marks.clear()

    def _note_unless_gone(self, text: str) -> None:
        """The memory of a process that has just ended looks damaged."""
        if self.memory.image or not self._has_ended():
            self.note(text)

    def _read_all(self, final: bool) -> None:
        self._store.refresh()
        raw, tables = self._store.header, self._store.tables
        held = self.held()
        self._kernel_settled = self._store.kernel_settled()  # before the lane with its events
        if self._has_seen_reuse and not raw.forgotten:  # an older library does not count them
            self.note("a destroyed recorder's ring was used again: it may have had more records")
        for address, entry in list_recorders(tables, raw).items():
            number = self.ledger.number_of(address, entry.generation)
            # With an odd generation it is being made.
            if entry.generation % 2 == 0 and self._is_chosen(number, address, entry):
                self._read_recorder(number, address, entry, final)
                self._has_seen_reuse |= entry.generation > 2
        if self._patterns and raw.forgotten:  # that count does not tell whose they were
            self.note("a recorder that came and went between two looks is not counted")
        self.ledger.balance(0 if self._patterns else raw.forgotten, raw.unattributed)
        is_due = time.monotonic() - self._described_at > _DESCRIBE_SECONDS
        if final or is_due or raw.thread_count != self._thread_count:
            self._describe()
        if self.held() != held:
            clock = self._read_clock()
            self._store.refresh()  # raises if the process went while its clock was being read
            self._clock = clock

    def _is_chosen(self, number: int, address: int, entry: SimpleNamespace) -> bool:
        if not self._patterns or number in self._followed:
            return True
        if self._left_out.get(address) != entry.generation:
            names = [label(self._store.tables, entry.name)]
            if any(matching_names(pattern, names) for pattern in self._patterns):
                return True
            self._left_out[address] = entry.generation
        return False

    def _read_recorder(
        self, number: int, address: int, entry: SimpleNamespace, final: bool
    ) -> None:
        tables = self._store.tables
        followed = self._followed.get(number) or self.ledger.follow(
            number, StoredRecorder(tables, address, entry, self.process, set()).info
        )
        followed.dropped = entry.dropped
        if entry.argument_names:
            names = label(tables, entry.argument_names)
            followed.info.argument_names = tuple(names.split(","))
        for place, header in list_lanes(tables, entry, followed.info.name):
            if outside := tables.records_outside_file(header):
                followed.dropped += outside
                continue
            try:
                if place not in followed.lanes and header.head and header.recorder == address:
                    rings = Rings(tables, place, header, running=True)
                    followed.lanes[place] = LaneTail(rings, self._references, entry.generation)
                if lane := followed.lanes.get(place):
                    lane.read(final=final)
                    followed.passed_over += lane.discard(self._last)
            except UnreadableError as error:
                self._store.refresh()
                self.note(f"a ring of {followed.info.name} is left out: {error}")

    def _describe(self) -> None:
        store, known = self._store, self.process
        thread_count, process, tweaks = store.header.thread_count, store.process(), store.tweaks()
        store.refresh()  # raises if those were read from a process that was going
        if process.modules != known.modules:
            store.expect_modules(process)
        known.thread_names.update(process.thread_names)
        known.host_ids.update(process.host_ids)
        known.modules, known.mappings = process.modules, process.mappings or known.mappings
        known.fault_thread, known.fault_signal = process.fault_thread, process.fault_signal
        known.fault_address, known.incidents = process.fault_address, process.incidents
        self.tweaks = tweaks
        self._described_at, self._thread_count = time.monotonic(), thread_count

    def _read_clock(self) -> Clock:
        clock = self._store.clock()
        clock.segment((1 << 64) - 1)  # reads the finest level now
        return clock

    def _lanes(self) -> list[LaneTail]:
        return [lane for each in self._followed.values() for lane in each.lanes.values()]

    def _settle(self, polled: float) -> None:
        """Of the marks of earlier polls, accepts those before which nothing is still to come."""
        lanes = self._lanes()
        while self._marks:
            when, order = self._marks[0]
            after = max(self.settled, self._last[0])
            if self._patterns or not self.process.exact_order:
                grace = _CLOCK_GRACE_SECONDS
            elif sum(lane.count_numbered(after, order) for lane in lanes) >= order - after:
                grace = 0.0
            elif self.settled < 0 or self._lossy_at > when - _LOSSY_GRACE_SECONDS:
                grace = _LOSSY_GRACE_SECONDS
            else:
                grace = _GRACE_SECONDS
            if self._kernel_settled is not None and order > self._kernel_settled:
                grace = _GRACE_SECONDS  # the kernel's events before it have not been collected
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
            cut
            for number, followed in self._followed.items()
            for lane in followed.lanes.values()
            if (cut := lane.cut(bound, number))
        ]
        if not cuts:
            return None
        pieces = [cut.piece for cut in cuts]
        sites: dict[int, StoredSite] = {}
        constants: dict[int, bytes] = {}
        words: set[int] = set()
        ticks: list[int] = []
        for piece in pieces:
            self._followed[piece.recorder].given += piece.records
            used = self._references.used_by(Slots(piece.slots, self.abi))
            words |= used.words
            sites.update(used.sites)
            constants.update(used.constants)
            # In an owned lane the ticks rise.
            slots = piece.slots if piece.shared else piece.slots[:_ENDS] + piece.slots[-_ENDS:]
            column = Slots(slots, self.abi).field("ticks")
            ticks += min(column), max(column)
        neighbours = self._neighbours(pieces, words)
        ticks += Slots(neighbours, self.abi).field("ticks")
        self._last = max(self._last, *(cut.last for cut in cuts))
        clock = _segments_between(self._clock, min(ticks), max(ticks))
        # The next one tells whether the system's clock was set while the last records were taken.
        clock = list(dict.fromkeys([*clock, self._clock.segment(max(ticks), later_by=1)]))
        first = min(cut.first for cut in cuts)
        return Slice(first, self._last, pieces, sites, clock, constants, neighbours)

    def abandon(self, taken: Slice | None) -> None:
        """Counts as missed all that is held, and a slice that could not be used."""
        for piece in taken.pieces if taken else ():
            self._followed[piece.recorder].given -= piece.records
            self._followed[piece.recorder].passed_over += piece.records
        for followed in self._followed.values():
            followed.passed_over += sum(lane.discard(LAST_KEY) for lane in followed.lanes.values())

    def _neighbours(self, pieces: Sequence[Piece], words: set[int]) -> bytes:
        def order(slot: Slots) -> int:
            return slot.order_at(0)

        before = self._last_timed
        ends = (timed_slot(Slots(piece.slots, self.abi), last=True) for piece in pieces)
        self._last_timed = max(filter(None, ends), key=order, default=before)
        if not any(word & structs.SLOT_UNTIMED for word in words):
            return b""
        starts = (lane.first_timed() for lane in self._lanes())
        after = min(filter(None, starts), key=order, default=None)
        return b"".join(slot.data for slot in (before, after) if slot)

    def history_of(self, *slices: Slice) -> History:
        parts = [records_in(kept, self.abi, self.numbered, self.note) for kept in slices]
        return JoinedHistory(self, parts)


def _segments_between(clock: Clock, least: int, most: int) -> list[Segment]:
    early, late = clock.segment(least), clock.segment(most)
    if early == late or most - least < 2:
        return list(dict.fromkeys((early, late)))
    middle = (least + most) // 2
    halves = _segments_between(clock, least, middle) + _segments_between(clock, middle, most)
    return list(dict.fromkeys(halves))
