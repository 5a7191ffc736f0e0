"""One lane of a running program, read a little at a time: each slot once, and the rest counted."""

from __future__ import annotations

import time
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import add
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.history.model import Key
from flightrec.stores.layout.v1 import structs
from flightrec.stores.layout.v1.groups import Block
from flightrec.stores.layout.v1.lanes import MOST_BYTES, MOST_SHARED_SLOTS, MOST_SLOTS
from flightrec.stores.layout.v1.slices import Extent, Piece
from flightrec.stores.layout.v1.structs import COPY_POSITION, COPY_PRESENT, SLOT_SIZE
from flightrec.stores.layout.v1.tables import Tables
from flightrec.stores.layout.v1.tail_sites import Statements

_OFFSETS = structs.SLOT.offsets
#: Few enough to stay in the cache through all the passes over them.
_READ_SLOTS = 1 << 12
_CHECK_SIZE = 4
_MOST_EXTRAS = 512 + _CHECK_SIZE
#: A shared slot that was handed out and stays unwritten for this long has been abandoned.
_ABANDONED_SECONDS = 2.0
#: The library times one fast record in 256.
_LONGEST_UNTIMED = 256 * structs.MAX_PARTS


class LaneTail:
    """Holds what has been read, rising in order, until it is cut off."""

    def __init__(
        self,
        tables: Tables,
        statements: Statements,
        address: int,
        header: SimpleNamespace,
        generation: int,
    ) -> None:
        self.shared = bool(header.shared)
        most = MOST_SHARED_SLOTS if self.shared else MOST_SLOTS
        if not (
            structs.MAX_PARTS < header.capacity <= most and 0 < header.byte_capacity <= MOST_BYTES
        ):
            raise UnreadableError("its ring has an impossible size")
        #: Of the held slots.
        self.orders: array[int] = array("Q")
        #: Records that were overwritten before they could be read.
        self.overwritten = 0
        self._tables, self._address, self._header = tables, address, header
        self._statements, self._generation = statements, generation
        self._abi = tables.abi
        self._slots = bytearray()
        self._extents: list[Extent] = []
        self._bytes_head = 0
        self._position = 0
        self._seen = 0
        self._is_lossy = False
        # A shared lane's slots that were handed out but not yet written, and since when;
        # and for each place a mark of the record last taken from it.
        self._awaited: dict[int, float] = {}
        self._marks = array("Q", bytes(8 * header.capacity if self.shared else 0))

    # ------------------------------------------------------------ reading

    def read(self, *, final: bool) -> None:
        """Takes in the new slots. After the `final` read nothing more is waited for."""
        head = self._now().head
        is_still = head == self._position
        if head < self._position or (is_still and not self._awaited and not self._is_lossy):
            return
        spent = self._now().spent  # read later than `head`, so it never makes too many records
        if self.shared:
            self._read_shared(head, final)
            unsure = len(self._awaited)
        else:
            seen = self._seen
            self._read_owned(head)
            # A writer counts a long record's further slots just after it has published them.
            unsure = 0 if is_still or final else self._further_slots_of_newest(seen)
        self._position = head
        if self._is_lossy and not self._was_reused():
            self.overwritten = max(self.overwritten, head - spent - self._seen - unsure)
            self._is_lossy = not is_still or bool(unsure)

    def _now(self) -> SimpleNamespace:
        data = self._tables.memory.read(self._address, structs.LANE.size)
        return structs.LANE.unpack(data, self._abi)

    def _further_slots_of_newest(self, seen_before: int) -> int:
        newest = self._parts(self._slots[-SLOT_SIZE:])
        return newest[0] if self._seen > seen_before else structs.MAX_PARTS - 1

    def _was_reused(self) -> bool:
        """Whether a recorder made at run time has handed the lane on to another."""
        if not self._generation:
            return False
        data = self._tables.memory.read(self._header.recorder, structs.RECORDER.size)
        return bool(structs.RECORDER.unpack(data, self._abi).generation != self._generation)

    def _ring(self, base: int, size: int, start: int, stop: int) -> bytes:
        """Bytes `start` to `stop` of what has gone through a ring of `size` bytes."""
        read, place = self._tables.memory.read, start % size
        count = min(stop - start, size - place)
        rest = stop - start - count
        return read(base + place, count) + (read(base, rest) if rest else b"")

    def _ring_slots(self, start: int, stop: int) -> bytes:
        size = self._header.capacity * SLOT_SIZE
        return self._ring(self._header.slots, size, start * SLOT_SIZE, stop * SLOT_SIZE)

    def _read_owned(self, head: int) -> None:
        reach = self._header.capacity - structs.MAX_PARTS
        start = max(self._position, head - reach)
        self._is_lossy |= start > self._position
        while start < head:
            stop = min(start + _READ_SLOTS, head)
            data = self._ring_slots(start, stop)
            if stop < head:  # a long record is held whole, or its strings would be missed
                stop -= min(self._parts(self._ring_slots(stop, stop + 1))[0], structs.MAX_PARTS)
            intact = self._now().head - reach
            self._is_lossy |= intact > start
            self._hold(data[max(intact - start, 0) * SLOT_SIZE : (stop - start) * SLOT_SIZE])
            start = max(stop, intact)

    def _read_shared(self, head: int, final: bool) -> None:
        now, oldest = time.monotonic(), head - self._header.capacity
        self._is_lossy |= oldest > self._position
        runs = [
            *_runs(i for i in self._awaited if i >= oldest),
            (max(self._position, oldest), head),
        ]
        earlier, self._awaited = self._awaited, {}
        self._is_lossy |= min(earlier, default=head) < oldest
        slots: list[bytes] = []
        for start, stop in runs:
            for index in self._scan(start, stop, slots):
                since = earlier.get(index, now)
                if final or now - since > _ABANDONED_SECONDS:
                    self._is_lossy = True
                else:
                    self._awaited[index] = since
        self._hold(b"".join(slots))
        orders = self.orders.tolist()
        if orders != sorted(orders):  # writers reach a shared lane a little out of order
            held, rows = bytes(self._slots), sorted(range(len(orders)), key=orders.__getitem__)
            self._slots = bytearray().join(
                [held[r * SLOT_SIZE : (r + 1) * SLOT_SIZE] for r in rows]
            )
            self.orders = array("Q", sorted(orders))

    def _scan(self, start: int, stop: int, found: list[bytes]) -> list[int]:
        """Adds the whole new slots among these to `found`, and returns those to wait for."""
        if start >= stop:
            return []
        capacity, marks = self._header.capacity, self._marks
        data, again = self._ring_slots(start, stop), self._ring_slots(start, stop)
        intact, is_stable = self._now().head - capacity, data == again
        self._is_lossy |= intact > start
        block = Block(data, self._abi)
        rows = zip(
            range(start, stop),
            range(0, len(data), SLOT_SIZE),
            block.column("H", _OFFSETS["state"]),
            map(add, block.column("Q", 0), block.column("Q", _OFFSETS["ticks"])),
            self._parts(data),
        )
        awaited, follows_taken = [], False
        for index, at, state, mark, part in rows:
            if index < intact:
                continue
            slot, mark = data[at : at + SLOT_SIZE], mark & (1 << 64) - 1
            # Until its writer claims it, a slot still holds the record of the lap before.
            is_new = state >= structs.SLOT_DONE and mark != marks[index % capacity]
            # A long record's first slot is finished last.
            follows_taken = (
                is_new and (follows_taken or not part) and (is_stable or again.startswith(slot, at))
            )
            if follows_taken:
                marks[index % capacity] = mark
                found.append(slot)
            else:
                awaited.append(index)
        return awaited

    def _hold(self, data: bytes) -> None:
        if not data:
            return
        self._statements.used_by(data)  # read now, while the process is there
        header, self._bytes_head = self._header, self._now().bytes_head
        if span := self._span(data):
            start = max(span[0], self._bytes_head - header.byte_capacity)
            if start < span[1]:
                copies = self._ring(header.bytes, header.byte_capacity, start, span[1])
                intact = max(self._now().bytes_head - header.byte_capacity, start)
                self._extents = _laid_over(self._extents, Extent(intact, copies[intact - start :]))
        if self._was_reused():
            return
        self._slots += data
        self.orders += Block(data, self._abi).column("Q", 0)
        self._seen += self._parts(data).count(0)

    # ------------------------------------------------------------ what slots refer to

    def _parts(self, data: bytes | bytearray, start: int = 0, stop: int | None = None) -> bytes:
        """For each slot, 0 if a record begins there."""
        first = start * SLOT_SIZE + _OFFSETS["site"] + 3 * (self._abi.byte_order == "little")
        return bytes(data[first : stop and stop * SLOT_SIZE : SLOT_SIZE])

    def _span(self, data: bytes) -> tuple[int, int] | None:
        """The positions in the byte ring between which these slots' copies lie."""
        head = self._bytes_head
        if not head:
            return None
        spans = []
        for group in self._statements.groups(data):
            for index in range(len(group.stored.kinds)):
                if group.stored.copied >> index & 1:
                    spans += _spans_of_copies(group.words(index), head)
            if group.has_extras:
                ages = [(head - low) & 0xFFFFFFFF for low in group.field("extra")]
                spans.append((head - max(ages), head - min(ages) + _MOST_EXTRAS))
        if not spans:
            return None
        return max(min(spans)[0], 0), min(max(stop for _, stop in spans), head)

    # ------------------------------------------------------------ what is held

    def _slot(self, row: int) -> bytes:
        return bytes(self._slots[row * SLOT_SIZE : (row + 1) * SLOT_SIZE])

    def key_at(self, row: int) -> Key:
        slot = structs.SLOT.unpack(self._slot(row), self._abi)
        return slot.order, slot.extra if slot.site & structs.SLOT_NOTE else 0

    def numbered(self, after: int, through: int) -> int:
        """How many held records took a number in this range."""
        start, stop = bisect_right(self.orders, after), bisect_right(self.orders, through)
        if start >= stop:
            return 0
        if not self.shared:
            return self._parts(self._slots, start, stop).count(0)
        data = self._slots[start * SLOT_SIZE : stop * SLOT_SIZE]
        words = Block(bytes(data), self._abi).column("I", _OFFSETS["site"])
        other = structs.SLOT_NOTE | 3 << structs.SLOT_PART_SHIFT
        return sum(not word & other for word in words)

    def held_records(self) -> int:
        return self._parts(self._slots).count(0)

    def discard(self, key: Key) -> int:
        """Drops the records up to this key, and returns how many they were."""
        start, stop = bisect_left(self.orders, key[0]), bisect_right(self.orders, key[0])
        rows = [row for row in range(start, stop) if self.key_at(row) <= key]
        count = self._parts(self._slots, 0, start).count(0)
        for row in reversed(rows):
            count += self._parts(self._slot(row)).count(0)
            del self._slots[row * SLOT_SIZE : (row + 1) * SLOT_SIZE], self.orders[row]
        del self._slots[: start * SLOT_SIZE], self.orders[:start]
        return count

    def cut(self, through: int, recorder: int) -> tuple[Piece, Key, Key] | None:
        """Gives up the records up to this order number, with their first and last key."""
        orders, stop = self.orders, bisect_right(self.orders, through)
        if not stop:
            return None
        first = min(map(self.key_at, range(max(bisect_right(orders, orders[0], 0, stop), 1))))
        tied = bisect_left(orders, orders[stop - 1], 0, stop - 1)
        last = max(map(self.key_at, range(tied, stop)))
        data = bytes(memoryview(self._slots)[: stop * SLOT_SIZE])
        del self._slots[: stop * SLOT_SIZE], orders[:stop]
        extents = self._extents
        if not orders:
            self._extents = []
        elif extents:
            span = self._span(data) or (0, 0)
            extents = _within(extents, *span)
            # Whatever is a whole ring behind belongs to no record that is still held.
            oldest = span[0] - self._header.byte_capacity * self.shared
            self._extents = [each for each in self._extents if each.stop > oldest]
            if self._extents and oldest - self._extents[0].start > len(self._extents[0].data) // 2:
                self._extents = _within(self._extents, oldest, self._bytes_head)
        return Piece(recorder, self.shared, self._parts(data).count(0), data, extents), first, last

    def first_timed(self) -> bytes | None:
        """The first held slot that has a time of its own."""
        return self.timed_among(bytes(self._slots[: _LONGEST_UNTIMED * SLOT_SIZE]), last=False)

    def timed_among(self, data: bytes, *, last: bool) -> bytes | None:
        data = data[-_LONGEST_UNTIMED * SLOT_SIZE :]
        words = Block(data, self._abi).column("I", _OFFSETS["site"])
        for row in reversed(range(len(words))) if last else range(len(words)):
            if not words[row] & (structs.SLOT_UNTIMED | structs.SLOT_NOTE):
                return data[row * SLOT_SIZE : (row + 1) * SLOT_SIZE]
        return None


def _spans_of_copies(words: Sequence[int], head: int) -> list[tuple[int, int]]:
    # Newest first: an empty copy has the position of the one after it.
    copies = [word for word in reversed(words) if word & COPY_PRESENT]
    ages = [(head - word) & COPY_POSITION for word in copies]
    if not ages:
        return []
    least = min(ages)
    size = copies[ages.index(least)] >> structs.COPY_LENGTH_SHIFT & structs.COPY_MAX_LENGTH
    return [(head - max(ages), head - least + size + _CHECK_SIZE)]


def _runs(indices: Iterable[int]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0]):
        members = [index for _, index in run]
        yield members[0], members[-1] + 1


def _within(extents: Sequence[Extent], start: int, stop: int) -> list[Extent]:
    return [
        Extent(max(each.start, start), each.data[max(start - each.start, 0) : stop - each.start])
        for each in extents
        if each.start < stop and each.stop > start
    ]


def _laid_over(extents: Sequence[Extent], new: Extent) -> list[Extent]:
    """A later reading wins: a shared lane's bytes are reserved before they are written."""
    if not new.data:
        return list(extents)
    return [*_within(extents, 0, new.start), new, *_within(extents, new.stop, 1 << 64)]
