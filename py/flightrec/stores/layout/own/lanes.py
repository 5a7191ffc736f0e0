"""A lane as it is decoded: whole slots, rising in order, and the copies that they point to."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence

from flightrec.history.model import Key
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.ring_reader import CHECK_SIZE, Extent
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.structs import COPY_POSITION

#: A position and a size in a ring of copies.
Place = tuple[int, int]

#: How far a running writer may have come since its position was read.
_LEAD_BYTES = 1 << 30


class Lane:
    """Slots `intact` to `end` are whole, and those from `first` on are shown.

    This one holds all that it has; a `StoredLane` reads the rest from the target.
    """

    def __init__(self, slots: Slots, copies: Sequence[Extent] = (), *, shared: bool = False):
        self.shared = shared
        self.intact = self.first = 0
        self.end = len(slots)
        #: A running writer took slots from under this reader.
        self.was_lapped = False
        self._held = slots
        self._copies = _joined(copies)
        self._bytes_head = max((each.stop for each in copies), default=0)

    def slots(self, start: int, stop: int) -> Slots:
        """These slots, less any at the start that have been overwritten."""
        return self._held[start:stop]

    def order_at(self, index: int) -> int:
        """0 for a slot that has been overwritten."""
        return self._held.order_at(index)

    def suborder_at(self, index: int) -> int:
        return self._held.suborder_at(index)

    def hold_from(self, start: int) -> None:
        """Reads slots from `start` on at once, if a writer may come round to them."""

    def search(self, order: int, low: int, high: int) -> int:
        """The first slot from `low` to `high` whose order is at least this."""
        if low >= high or self.order_at(high - 1) < order:
            return max(low, high)
        if self.order_at(low) >= order:
            return low
        while low < high:  # as `first_where`, whose calls would slow every jump
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.order_at(middle) < order else (low, middle)
        return low

    def search_key(self, key: Key, low: int, high: int) -> int:
        """The first slot from `low` to `high` whose key is at least this."""
        order, suborder = key
        if not suborder:
            return self.search(order, low, high)
        end = self.search(order + 1, low, high)
        if end <= low or (self.order_at(end - 1), self.suborder_at(end - 1)) < key:
            return end
        start = self.search(order, low, end)
        return first_where(lambda index: self.suborder_at(index) >= suborder, start, end)

    def copies(self, places: Sequence[Place]) -> list[bytes | None]:
        """The bytes at each place; None if they have been overwritten."""
        if not self.shared:
            return self._bytes_at(places)
        checked = self._bytes_at([(at, size and size + CHECK_SIZE) for at, size in places])
        return [data and _without_check(data) for data in checked]

    def peek_bytes(self, position: int, size: int) -> bytes:
        """The start of a copy, which cannot be checked until its size is known."""
        return self._bytes_at([(position, size)])[0] or b""

    def position_of(self, low_bits: int, mask: int = 0xFFFFFFFF) -> int:
        """A whole position from the bits that a slot has room for."""
        beyond = self._bytes_head + _LEAD_BYTES
        return beyond - ((beyond - low_bits) & mask)

    def _bytes_at(self, places: Sequence[Place]) -> list[bytes | None]:
        return self._cut_from(self._copies, places)

    def _cut_from(self, extents: Sequence[Extent], places: Sequence[Place]) -> list[bytes | None]:
        found: list[bytes | None] = []
        start, data = extents[0] if extents else (0, b"")
        for position, size in places:
            at = (position - start) & COPY_POSITION
            if at + size > len(data) and len(extents) > 1:
                after = bisect_right(extents, (self.position_of(position, COPY_POSITION) + 1,))
                start, data = extents[after - 1]
                at = (position - start) & COPY_POSITION
            piece = data[at : at + size]
            found.append(piece if len(piece) == size else None)
        return found


def first_where(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The index from which on something holds; `high` if it does not before that."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return low


def _without_check(data: bytes) -> bytes | None:
    """A shared lane's copy ends in a checksum, as a slow writer may scribble on it a lap late."""
    copy, check = data[:-CHECK_SIZE], int.from_bytes(data[-CHECK_SIZE:], "little")
    return copy if int.from_bytes(copy, "little") % structs.CHECK_MODULUS == check else None


def _joined(extents: Sequence[Extent]) -> list[Extent]:
    """A copy may lie across two that were read at different times."""
    runs: list[list[Extent]] = []
    for extent in sorted(extents):
        if runs and runs[-1][-1].stop == extent.start:
            runs[-1].append(extent)
        else:
            runs.append([extent])
    return [Extent(run[0].start, b"".join(each.data for each in run)) for run in runs]
