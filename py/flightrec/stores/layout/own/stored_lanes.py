"""A lane in a store, as it was at one moment. Only what is asked for is read, if that is safe."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.lanes import Lane, Place, first_where
from flightrec.stores.layout.own.ring_reader import Rings
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.structs import COPY_POSITION, SLOT_BUSY, SLOT_SIZE

_PROBE_SLOTS = 16
_BLOCK_SLOTS = 1 << 14
#: A running process's lane is read at once up to this many slots.
_MOST_HELD = 1 << 21
_RETRY_SECONDS = 0.02
_NEARBY_BYTES = 1 << 22


class StoredLane(Lane):
    """Indices count from the lane's first record, except in a shared lane, which is sorted."""

    def __init__(self, rings: Rings) -> None:
        self._abi, header = rings.tables.abi, rings.header
        super().__init__(Slots(b"", self._abi), shared=rings.shared)
        self.address = rings.address
        self.head: int = header.head
        self.spent: int = min(header.spent, header.head)
        self.unfinished = 0
        #: Slots that the ring had, and a truncated source has not.
        self.absent = 0
        self.intact, self.end = rings.first_intact(self.head), self.head
        self._rings = rings
        self._held_from = self.end
        self._bytes_head = header.bytes_head
        self._orders: dict[int, int] = {}
        self._suborders: dict[int, int] = {}
        if self.shared:
            self._hold_shared()
        elif not rings.running:
            self._skip_absent()
        elif rings.capacity <= 4 * _BLOCK_SLOTS:
            self._hold_newest()
        else:
            self._skip_overwritten()
        self.first = self.intact

    # ------------------------------------------------------------ reading on demand

    def slots(self, start: int, stop: int) -> Slots:
        if start >= self._held_from:
            return self._held[start - self._held_from : stop - self._held_from]
        try:
            return self._rings.intact_slots(start, stop)
        except UnreadableError:
            return self._slots_with_blanks(start, stop, stop - start)

    def order_at(self, index: int) -> int:
        if index >= self._held_from:
            return self._held.order_at(index - self._held_from)
        return self._orders[index] if index in self._orders else self._probe(index)

    def suborder_at(self, index: int) -> int:
        if index >= self._held_from:
            return self._held.suborder_at(index - self._held_from)
        if index not in self._orders:
            self._probe(index)
        return self._suborders.get(index, 0)

    def _probe(self, index: int) -> int:
        """Keeps the orders around that slot too, as a search will soon want them."""
        if len(self._orders) > 1 << 16:
            self._orders.clear()
            self._suborders.clear()
        start = max(index - index % _PROBE_SLOTS, min(self.intact, index))
        stop = min(start + _PROBE_SLOTS, self.end)
        slots = self.slots(start, stop)
        indices = range(stop - len(slots), stop)
        self._orders.update(zip(indices, slots.field("order")))
        if slots.suborder_at(0) or slots.suborder_at(len(slots) - 1):  # all are asides, or none
            self._suborders.update(zip(indices, slots.field("extra")))
        return self._orders.get(index, 0)

    def _bytes_at(self, places: Sequence[Place]) -> list[bytes | None]:
        if self._copies:
            return super()._bytes_at(places)
        least, _ = min(places)
        size = max(position + size for position, size in places) - least
        if size <= _NEARBY_BYTES:
            start = self.position_of(least, COPY_POSITION)
            with suppress(UnreadableError):
                return self._cut_from([self._rings.intact_copies(start, start + size)], places)
        half = len(places) // 2
        return self._bytes_at(places[:half]) + self._bytes_at(places[half:]) if half else [None]

    # ------------------------------------------------------------ what the source lacks

    def _note_absence(self) -> None:
        tables = self._rings.tables
        tables.note(f"some records are missing from {tables.memory.label}")

    def _slots_with_blanks(self, start: int, stop: int, most_blanks: int) -> Slots:
        """A stretch that cannot be read becomes at most so many empty slots."""
        self._note_absence()
        return Slots(b"".join(self._read_or_blank(start, stop, most_blanks)), self._abi)

    def _read_or_blank(self, start: int, stop: int, most: int) -> list[bytes | bytearray]:
        try:
            return [self._rings.unchecked_slots(start, stop).data]
        except UnreadableError:
            if stop - start == 1 or not (self._can_read(start) or self._can_read(stop - 1)):
                return [bytes(min(stop - start, most) * SLOT_SIZE)]
        middle = (start + stop) // 2
        return self._read_or_blank(start, middle, most) + self._read_or_blank(middle, stop, most)

    def _can_read(self, index: int) -> bool:
        try:
            self._rings.unchecked_slots(index, index + 1)
        except UnreadableError:
            return False
        return True

    def _skip_absent(self) -> None:
        """Narrows the lane to its longest readable run, in a truncated core or a snapshot."""
        if self.intact == self.end:
            return
        whole = self.end - self.intact
        wrap = (self.end - 1) // self._rings.capacity * self._rings.capacity
        if not self._can_read(max(self.intact, wrap - 1)):
            self.intact = max(self.intact, wrap)
            self._note_absence()
        if not self._can_read(self.end - 1):
            self._note_absence()
            absent = first_where(lambda index: not self._can_read(index), self.intact, self.end - 1)
            self.end = self._held_from = absent
        self.absent = whole - (self.end - self.intact)
        self._skip_overwritten()

    def _skip_overwritten(self) -> None:
        if self.intact < self.end and not self.order_at(self.intact):
            self.intact = self.search_key((0, 1), self.intact, self.end)

    # ------------------------------------------------------------ reading before a writer comes

    def hold_from(self, start: int) -> None:
        is_held = self.shared or self._held
        if self._rings.running and not is_held and self.end - start <= _MOST_HELD:
            self._hold(self._read_newest(start, self.end), self.end)

    def _hold(self, slots: Slots, end: int) -> None:
        self._held, self._held_from, self.end = slots, end - len(slots), end
        self._hold_copies()

    def _hold_copies(self) -> None:
        head = self._bytes_head = self._rings.now().bytes_head
        is_small = 0 < min(head, self._rings.header.byte_capacity) <= _NEARBY_BYTES
        self._copies = [self._rings.intact_copies(0, head)] if is_small else []

    def _hold_newest(self) -> None:
        """Reads a small lane whole. If its writer laps us, tries again briefly."""
        deadline, fewest_lost = time.monotonic() + _RETRY_SECONDS, None
        while fewest_lost is None or (fewest_lost and time.monotonic() < deadline):
            head = self._rings.now().head
            start = self._rings.first_intact(head)
            slots = self._read_newest(start, head)
            # The oldest two slots only ever complete a long record.
            lost = max(head - start - 2 - len(slots), 0)
            if fewest_lost is None or lost < fewest_lost:
                fewest_lost = lost
                self._hold(slots, head)
        self.head, self.intact, self.was_lapped = self.end, self._held_from, bool(fewest_lost)
        self.spent = min(self._rings.now().spent, self.head)

    def _read_newest(self, oldest: int, end: int) -> Slots:
        """Newest first and in growing blocks: the oldest go first to a writer that is faster."""
        blocks: list[Slots] = []
        stop, size = end, 64
        while stop > oldest:
            start = max(stop - size, oldest)
            blocks.append(self._rings.intact_slots(start, stop))
            if len(blocks[-1]) < stop - start:
                break
            stop, size = start, min(4 * size, _BLOCK_SLOTS)
        return Slots(b"".join(block.data for block in reversed(blocks)), self._abi)

    def _hold_shared(self) -> None:
        rings = self._rings
        count = min(self.head, rings.capacity)
        try:
            slots, states = rings.shared_slots(0, count)
        except UnreadableError:
            if not self._can_read(0):
                raise
            slots = self._slots_with_blanks(0, count, 1)  # damage may have made up the count
            states = slots.field("state")
            self.absent = count - len(states) + states.tolist().count(0)
        if rings.running:
            self._hold_copies()
            self.head, self.was_lapped = rings.now().head, SLOT_BUSY in states
        elif SLOT_BUSY in states:
            # A claimed slot may still hold an old record's part, so only its place tells.
            before = [states[-1] if count == rings.capacity else 0, *states]
            self.unfinished = sum(one != SLOT_BUSY == other for one, other in zip(before, states))
        self._held = slots.sorted_by_key(states)
        self.intact, self._held_from, self.end = 0, 0, len(self._held)

    # ------------------------------------------------------------ counting

    def is_being_written(self) -> bool:
        """Whether the slot after the newest has been begun, in a stopped process."""
        try:
            begun = self._rings.unchecked_slots(self.head, self.head + 1).order_at(0)
        except UnreadableError:
            return False
        return begun > (self.order_at(self.end - 1) if self.end > self.intact else 0)

    def count_shown(self) -> int:
        """How many records begin in the shown slots."""
        if not self.spent and not self.shared:
            return self.end - self.first
        if not self.first and not self.shared:
            return max(self.end - self.spent, 0)
        starts = range(self.first, self.end, _BLOCK_SLOTS)
        blocks = (self.slots(start, min(start + _BLOCK_SLOTS, self.end)) for start in starts)
        return sum(block.count_records() for block in blocks)


def keep_newest(lanes: Sequence[Lane], size: int) -> None:
    """Shows the newest `size` slots of these lanes together, and a record cut by that whole."""
    lanes = [lane for lane in lanes if lane.end > lane.intact]
    if sum(lane.end - lane.intact for lane in lanes) <= size:
        return
    if len(lanes) == 1:
        (lane,) = lanes
        oldest = lane.end - size
        low = lane.intact if lane.shared else max(oldest - structs.MAX_PARTS, lane.intact)
        suborder = 0 if lane.shared else lane.suborder_at(oldest)
        lane.first = lane.search_key((lane.order_at(oldest), suborder), low, oldest)
        return
    # Finds the greatest order that still leaves `size` slots; each lane's range narrows too.
    low, high = 0, max(lane.order_at(lane.end - 1) for lane in lanes)
    lows, highs = [lane.intact for lane in lanes], [lane.end for lane in lanes]
    while low < high:
        middle = (low + high + 1) // 2
        starts = [lane.search(middle, *bounds) for lane, *bounds in zip(lanes, lows, highs)]
        if sum(lane.end - start for lane, start in zip(lanes, starts)) >= size:
            low, lows = middle, starts
        else:
            high, highs = middle - 1, starts
    for lane, start in zip(lanes, lows):
        lane.first = start
