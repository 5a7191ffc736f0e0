"""A lane's whole slots, rising in order, and the bytes that they point to."""

from __future__ import annotations

import struct
import sys
import time
from array import array
from collections.abc import Sequence
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.v1 import structs
from flightrec.stores.layout.v1.structs import SLOT_SIZE, Abi
from flightrec.stores.layout.v1.tables import Tables

MOST_SLOTS = 1 << 32
MOST_SHARED_SLOTS = 1 << 25
MOST_BYTES = 1 << 30
_CHECK_SIZE = 4
_PROBE_SLOTS = 16
_BLOCK_SLOTS = 1 << 14
_RETRY_SECONDS = 0.02
_NEARBY_BYTES = 1 << 22


def as_array(code: str, data: bytes, abi: Abi) -> array[int]:
    """The target's numbers as this machine's."""
    numbers = array(code)
    numbers.frombytes(data)
    if abi.byte_order != sys.byteorder:
        numbers.byteswap()
    return numbers


class Lane:
    """Slots `intact` to `end` are whole; those from `first` on are shown.

    Indices count from the lane's first record, except in a shared lane, which is sorted first.
    """

    def __init__(self, tables: Tables, address: int, header: SimpleNamespace) -> None:
        self.address = address
        self.shared = bool(header.shared)
        self.capacity: int = header.capacity
        self.head: int = header.head
        self.spent: int = min(header.spent, header.head)
        #: Slots that a running writer took from under this reader.
        self.lapped = 0
        self.unfinished = 0
        self._tables = tables
        self._memory = tables.memory
        self._header = header
        self._word = struct.Struct(tables.abi.endian + "Q")
        self._orders: dict[int, int] = {}
        self._held = b""  # the newest slots, once they are read for good
        self._held_bytes: bytes | None = None
        self._bytes_head: int = header.bytes_head
        most = MOST_SHARED_SLOTS if self.shared else MOST_SLOTS
        sound_bytes = 0 < header.byte_capacity <= MOST_BYTES
        if not (structs.MAX_PARTS < self.capacity <= most and sound_bytes):
            raise UnreadableError("its ring has an impossible size")
        self.end: int = self.head
        self.intact = self._first_intact(self.head)
        if self.shared:
            self._hold_shared()
        elif self._memory.running and self.capacity <= 4 * _BLOCK_SLOTS:
            self._hold_newest()
        else:
            self._skip_absent()
        self.first = self.intact

    # ------------------------------------------------------------ reading slots

    def _first_intact(self, head: int) -> int:
        return max(head + structs.MAX_PARTS - self.capacity, 0)

    def _word_now(self, field: str) -> int:
        data = self._memory.read(self.address + structs.LANE.offsets[field], 8)
        return int(self._word.unpack(data)[0])

    def _read_ring(self, start: int, stop: int) -> bytes:
        place = start % self.capacity
        count = min(stop - start, self.capacity - place)
        data = self._memory.read(self._header.slots + place * SLOT_SIZE, count * SLOT_SIZE)
        if count < stop - start:
            rest = self._memory.read(self._header.slots, (stop - start - count) * SLOT_SIZE)
            return b"".join((data, rest))
        return data

    def _read_checked(self, start: int, stop: int) -> bytes:
        """The slots up to `stop` that no writer had come round to when the read was over."""
        if start >= stop:
            return b""
        data = self._read_ring(start, stop)
        if self._memory.running:
            return data[max(self._first_intact(self._word_now("head")) - start, 0) * SLOT_SIZE :]
        return data

    def slots(self, start: int, stop: int) -> bytes:
        """These slots, less any at the start that have been overwritten or cannot be read."""
        held_from = self.end - len(self._held) // SLOT_SIZE
        if start >= held_from:
            return self._held[(start - held_from) * SLOT_SIZE : (stop - held_from) * SLOT_SIZE]
        try:
            data = self._read_checked(start, stop)
        except UnreadableError:
            return self._readable_slots(start, stop)
        self.lapped += stop - start - len(data) // SLOT_SIZE
        return data

    def _readable_slots(self, start: int, stop: int) -> bytes:
        self._tables.note(f"some records are missing from {self._memory.label}")
        return b"".join(self._read_or_blank(start, stop))

    def _read_or_blank(self, start: int, stop: int) -> list[bytes]:
        try:
            return [self._read_ring(start, stop)]
        except UnreadableError:
            if stop - start == 1 or not (self._can_read(start) or self._can_read(stop - 1)):
                return [bytes((stop - start) * SLOT_SIZE)]
        middle = (start + stop) // 2
        return self._read_or_blank(start, middle) + self._read_or_blank(middle, stop)

    def _can_read(self, index: int) -> bool:
        try:
            self._read_ring(index, index + 1)
        except UnreadableError:
            return False
        return True

    def _skip_absent(self) -> None:
        """Narrows the lane to its longest readable run, in a truncated core or a snapshot."""
        if self.intact == self.end:
            return
        wrap = (self.end - 1) // self.capacity * self.capacity
        if not self._memory.running and not self._can_read(max(self.intact, wrap - 1)):
            self.intact = max(self.intact, wrap)
            self._tables.note(f"some records are missing from {self._memory.label}")
        if not self._memory.running and not self._can_read(self.end - 1):
            self._tables.note(f"some records are missing from {self._memory.label}")
            low, high = self.intact, self.end - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if self._can_read(middle) else (low, middle)
            self.end = low
        if self.intact < self.end and not self.order_at(self.intact):
            self.intact = self.search(1, self.intact, self.end)

    def hold_from(self, start: int) -> None:
        """Reads slots from `start` on at once, before a running writer comes round to them."""
        if not self._held and not self.shared:
            self._held = self._read_newest(self.end, self.end - start)
            self._hold_bytes()

    def _hold_newest(self) -> None:
        """Reads a small lane whole. If its writer laps us, tries again briefly."""
        deadline = time.monotonic() + _RETRY_SECONDS
        self.lapped = self.capacity + 1
        while self.lapped and (self.lapped > self.capacity or time.monotonic() < deadline):
            head = self._word_now("head")
            wanted = head - self._first_intact(head)
            data = self._read_newest(head, wanted)
            # The oldest two slots only ever complete a long record.
            lapped = max(wanted - 2 - len(data) // SLOT_SIZE, 0)
            if lapped < self.lapped:
                self.head, self._held, self.lapped = head, data, lapped
                self._hold_bytes()
        self.end = self.head
        self.spent = min(self._word_now("spent"), self.head)
        self.intact = self.end - len(self._held) // SLOT_SIZE

    def _read_newest(self, end: int, count: int) -> bytes:
        """Newest first and in growing blocks: the oldest go first to a writer that is faster."""
        blocks: list[bytes] = []
        stop, size = end, 64
        while stop > end - count:
            start = max(stop - size, end - count)
            blocks.append(self._read_checked(start, stop))
            if len(blocks[-1]) < (stop - start) * SLOT_SIZE:
                break
            stop, size = start, min(4 * size, _BLOCK_SLOTS)
        return b"".join(reversed(blocks))

    def _hold_bytes(self) -> None:
        capacity = self._header.byte_capacity
        used = min(self._word_now("bytes_head"), capacity)
        if used <= _NEARBY_BYTES:
            self._held_bytes = bytes(self._memory.read(self._header.bytes, used)) if used else b""
            self._bytes_head = self._word_now("bytes_head")

    def _hold_shared(self) -> None:
        count = min(self.head, self.capacity)
        data = bytes(self._readable_or_not(count))
        again = bytes(self._read_ring(0, count)) if self._memory.running and count else data
        if self._memory.running:
            self._hold_bytes()
            self.head = self._word_now("head")
        shape = struct.Struct(self._tables.abi.endian + "Q8xI36xI2xH")
        whole: dict[tuple[int, int, int], bytes] = {}
        previous = shape.unpack(data[-SLOT_SIZE:])[-1] if count == self.capacity else 0
        for at, (order, site, extra, state) in zip(
            range(0, len(data), SLOT_SIZE), shape.iter_unpack(data)
        ):
            slot, part = data[at : at + SLOT_SIZE], site >> structs.SLOT_PART_SHIFT
            if state == structs.SLOT_BUSY and not self._memory.running:
                # A claimed slot may still hold an old record's part, so only its place tells.
                self.unfinished += previous != structs.SLOT_BUSY
            elif state >= structs.SLOT_DONE and (again is data or again.startswith(slot, at)):
                whole[order, extra if site & structs.SLOT_NOTE else 0, part] = slot
            elif state:
                self.lapped += 1
            previous = state
        # Later parts without their first would take the place of a record that can be shown.
        keys = [key for key in sorted(whole) if not key[2] or (key[0], key[1], 0) in whole]
        self._held = b"".join(map(whole.__getitem__, keys))
        self.intact, self.end = 0, len(keys)

    def _readable_or_not(self, count: int) -> bytes:
        try:
            return self._read_ring(0, count) if count else b""
        except UnreadableError:
            if not self._can_read(0):
                raise
            return self._readable_slots(0, count)

    def is_being_written(self) -> bool:
        """Whether the slot after the newest has been begun, in a stopped process."""
        try:
            begun = self._word.unpack_from(self._read_ring(self.head, self.head + 1))[0]
        except UnreadableError:
            return False
        return bool(begun > (self.order_at(self.end - 1) if self.end > self.intact else 0))

    # ------------------------------------------------------------ searching

    def order_at(self, index: int) -> int:
        """0 for a slot that has been overwritten."""
        held_from = self.end - len(self._held) // SLOT_SIZE
        if index >= held_from:
            return int(self._word.unpack_from(self._held, (index - held_from) * SLOT_SIZE)[0])
        if index not in self._orders:
            if len(self._orders) > 1 << 16:
                self._orders.clear()
            start = max(index - index % _PROBE_SLOTS, min(self.intact, index))
            stop = min(start + _PROBE_SLOTS, self.end)
            lapped = self.lapped
            orders = as_array("Q", self.slots(start, stop), self._tables.abi)[::8]
            self.lapped = lapped
            self._orders.update(zip(range(stop - len(orders), stop), orders))
        return self._orders.get(index, 0)

    def search(self, order: int, low: int, high: int) -> int:
        """The first slot from `low` to `high` whose order is at least this."""
        if low >= high or self.order_at(high - 1) < order:
            return max(low, high)
        if self.order_at(low) >= order:
            return low
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.order_at(middle) < order else (low, middle)
        return low

    def count_shown(self) -> int:
        """How many records begin in the shown slots."""
        if not self.spent and not self.shared:
            return self.end - self.first
        if not self.first and not self.shared:
            return max(self.end - self.spent, 0)
        part_byte = structs.SLOT.offsets["site"] + 3 * (self._tables.abi.byte_order == "little")
        lapped = self.lapped
        starts = range(self.first, self.end, _BLOCK_SLOTS)
        blocks = (self.slots(start, min(start + _BLOCK_SLOTS, self.end)) for start in starts)
        count = sum(bytes(block[part_byte::SLOT_SIZE]).count(0) for block in blocks)
        self.lapped = lapped
        return count

    # ------------------------------------------------------------ copied bytes

    def copies(self, places: Sequence[tuple[int, int]]) -> list[bytes | None]:
        """The bytes at each (position, size); None for those that have been overwritten."""
        capacity, check_size = self._header.byte_capacity, _CHECK_SIZE * self.shared
        spans = [(position % capacity, size + check_size) for position, size in places]
        pieces = self._read_bytes(spans)
        head = self._bytes_head
        if self._memory.running and self._held_bytes is None:
            head = self._word_now("bytes_head")
        copies: list[bytes | None] = []
        for (position, size), piece in zip(places, pieces):
            intact = not size or (head - position) & structs.COPY_POSITION <= capacity
            good = intact and len(piece) == size + check_size
            if good and check_size:
                piece, check = piece[:size], int.from_bytes(piece[size:], "little")
                good = int.from_bytes(piece, "little") % structs.CHECK_MODULUS == check
            copies.append(piece if good else None)
        return copies

    def peek_bytes(self, position: int, size: int) -> bytes:
        """What is there now, unchecked."""
        return self._read_bytes([(position % self._header.byte_capacity, size)])[0]

    def position_of(self, low_bits: int) -> int:
        """A whole position from the 32 bits that a slot has room for."""
        head: int = self._bytes_head + (1 << 30)  # a running writer may be ahead of us
        return (head - ((head - low_bits) & 0xFFFFFFFF)) & structs.COPY_POSITION

    def _read_bytes(self, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        start, data = 0, self._held_bytes
        if data is None:
            start = min(offset for offset, _ in spans)
            size = max(offset + size for offset, size in spans) - start
            try:
                if size <= _NEARBY_BYTES and start + size <= self._header.byte_capacity:
                    data = (
                        bytes(self._memory.read(self._header.bytes + start, size)) if size else b""
                    )
            except UnreadableError:
                data = None
        if data is not None:
            return [data[offset - start : offset - start + size] for offset, size in spans]
        half = len(spans) // 2
        return self._read_bytes(spans[:half]) + self._read_bytes(spans[half:]) if half else [b""]


def keep_newest(lanes: Sequence[Lane], size: int) -> None:
    """Shows the newest `size` slots of these lanes together, and a record cut by that whole."""
    lanes = [lane for lane in lanes if lane.end > lane.intact]
    if sum(lane.end - lane.intact for lane in lanes) <= size:
        return
    if len(lanes) == 1:
        (lane,) = lanes
        oldest = lane.end - size
        low = lane.intact if lane.shared else max(oldest - structs.MAX_PARTS, lane.intact)
        lane.first = lane.search(lane.order_at(oldest), low, oldest)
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
