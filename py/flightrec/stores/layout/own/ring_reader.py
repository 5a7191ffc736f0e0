"""A lane's two rings in the target: the one way to read them while a writer may be at work.

A writer never waits for a reader. So a reader first reads, then looks how far the writer has come,
and keeps only what that cannot have reached. Slots go by their index and copies by their position,
both counted since the lane began.
"""

from __future__ import annotations

from array import array
from types import SimpleNamespace
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.structs import SLOT_SIZE
from flightrec.stores.layout.own.tables import Tables

#: What follows each copy in a shared lane.
CHECK_SIZE = 4
_MOST_SLOTS, _MOST_SHARED_SLOTS = 1 << 32, 1 << 25
_MOST_BYTES = 1 << 30


class Extent(NamedTuple):
    """Bytes of a ring of copies, from a position on."""

    start: int
    data: bytes

    @property
    def stop(self) -> int:
        return self.start + len(self.data)

    def within(self, start: int, stop: int) -> Extent:
        start = max(start, self.start)
        return Extent(start, self.data[start - self.start : max(stop - self.start, 0)])


class Rings:
    def __init__(self, tables: Tables, address: int, header: SimpleNamespace, running: bool):
        self.tables, self.address, self.header, self.running = tables, address, header, running
        self.shared = bool(header.shared)
        self.capacity: int = header.capacity
        most = _MOST_SHARED_SLOTS if self.shared else _MOST_SLOTS
        sound_bytes = 0 < header.byte_capacity <= _MOST_BYTES
        if not (structs.MAX_PARTS < self.capacity <= most and sound_bytes):
            raise UnreadableError("its ring has an impossible size")

    def now(self) -> SimpleNamespace:
        """The lane's header, with the writer's latest counts."""
        return self.tables.uncached(structs.LANE, self.address) if self.running else self.header

    def first_intact(self, head: int) -> int:
        """An owner fills a record's slots before it moves `head`; sharers move it first."""
        return max(head - self.capacity + (0 if self.shared else structs.MAX_PARTS), 0)

    def unchecked_slots(self, start: int, stop: int) -> Slots:
        size = self.capacity * SLOT_SIZE
        data = self._read(self.header.slots, size, start * SLOT_SIZE, stop * SLOT_SIZE)
        return Slots(data, self.tables.abi)

    def intact_slots(self, start: int, stop: int) -> Slots:
        """These slots, less the oldest if a writer had come round to them by the end."""
        slots = self.unchecked_slots(start, stop)
        overwritten = self.first_intact(self.now().head) - start if self.running else 0
        return slots[overwritten:] if overwritten > 0 else slots

    def shared_slots(self, start: int, stop: int) -> tuple[Slots, array[int]]:
        """Slots with their states. One that changes between two readings counts as busy."""
        slots = self.unchecked_slots(start, stop)
        states = slots.field("state")[:]
        if self.running:
            data, again = bytes(slots.data), bytes(self.unchecked_slots(start, stop).data)
            for row, at in enumerate(range(0, len(data), SLOT_SIZE) if data != again else ()):
                if states[row] and not again.startswith(data[at : at + SLOT_SIZE], at):
                    states[row] = structs.SLOT_BUSY
        return slots, states

    def intact_copies(self, start: int, stop: int) -> Extent:
        """The bytes between these positions, as far as they are written and not overwritten."""
        size, head = self.header.byte_capacity, self.now().bytes_head
        start, stop = max(start, head - size, 0), min(stop, head)
        extent = Extent(start, bytes(self._read(self.header.bytes, size, start, stop)))
        return extent.within(self.now().bytes_head - size, stop)

    def _read(self, base: int, size: int, start: int, stop: int) -> bytes:
        """Bytes `start` to `stop` of what has gone through a ring of `size` bytes."""
        if start >= stop:
            return b""
        read, place = self.tables.memory.read, start % size
        count = min(stop - start, size - place)
        data, rest = read(base + place, count), stop - start - count
        return b"".join((data, read(base, rest))) if rest else data
