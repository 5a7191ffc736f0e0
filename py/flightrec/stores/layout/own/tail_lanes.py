"""One lane of a running program, read a little at a time: each slot once, and the rest counted."""

from __future__ import annotations

import time
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import add
from typing import NamedTuple

from flightrec.history.model import Key
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.lanes import first_where
from flightrec.stores.layout.own.ring_reader import CHECK_SIZE, Extent, Rings
from flightrec.stores.layout.own.slices import Piece
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.structs import COPY_POSITION, COPY_PRESENT, SLOT_SIZE
from flightrec.stores.layout.own.tail_sites import References

#: Few enough to stay in the cache through all the passes over them.
_READ_SLOTS = 1 << 12
_MOST_EXTRAS = 512 + CHECK_SIZE
#: A shared slot that was handed out and stays unwritten for this long has been abandoned.
_ABANDONED_SECONDS = 2.0
#: The library times one fast record in 256.
_LONGEST_UNTIMED = 256 * structs.MAX_PARTS


class Cut(NamedTuple):
    piece: Piece
    first: Key
    last: Key


class LaneTail:
    """Holds what has been read, rising in order, until it is cut off."""

    def __init__(self, rings: Rings, references: References, generation: int) -> None:
        #: Of the held slots.
        self.orders: array[int] = array("Q")
        #: Records that were overwritten before they could be read.
        self.overwritten = 0
        self._rings, self._references, self._generation = rings, references, generation
        self._abi = rings.tables.abi
        self._slots = bytearray()
        self._extents: list[Extent] = []
        self._bytes_head = 0
        self._position = 0
        self._seen = 0
        self._is_lossy = False
        # A shared lane's slots that were handed out but not yet written, and since when;
        # and for each place a mark of the record last taken from it.
        self._awaited: dict[int, float] = {}
        self._marks = array("Q", bytes(8 * rings.capacity if rings.shared else 0))

    # ------------------------------------------------------------ reading

    def read(self, *, final: bool) -> None:
        """Takes in the new slots. After the `final` read nothing more is waited for."""
        head = self._rings.now().head
        is_still = head == self._position
        if head < self._position or (is_still and not self._awaited and not self._is_lossy):
            return
        spent = self._rings.now().spent  # read after `head`, so it never makes too many records
        if self._rings.shared:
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

    def _further_slots_of_newest(self, seen_before: int) -> int:
        if self._seen == seen_before:
            return structs.MAX_PARTS - 1
        (part,) = self._held.parts(len(self.orders) - 1)
        return part

    def _was_reused(self) -> bool:
        """Whether a recorder made at run time has handed the lane on to another."""
        if not self._generation:
            return False
        recorder = self._rings.tables.uncached(structs.RECORDER, self._rings.header.recorder)
        return bool(recorder.generation != self._generation)

    def _read_owned(self, head: int) -> None:
        rings = self._rings
        start = max(self._position, rings.first_intact(head))
        self._is_lossy |= start > self._position
        while start < head:
            stop = min(start + _READ_SLOTS, head)
            if stop < head:  # a long record is held whole, or its strings would be missed
                (part,) = rings.unchecked_slots(stop, stop + 1).parts()
                stop -= min(part, structs.MAX_PARTS)
            slots = rings.intact_slots(start, stop)
            self._is_lossy |= len(slots) < stop - start
            self._hold(slots)
            start = stop if slots else max(stop, rings.first_intact(rings.now().head))

    def _read_shared(self, head: int, final: bool) -> None:
        now, oldest = time.monotonic(), self._rings.first_intact(head)
        self._is_lossy |= oldest > self._position
        runs = [
            *_runs(i for i in self._awaited if i >= oldest),
            (max(self._position, oldest), head),
        ]
        earlier, self._awaited = self._awaited, {}
        self._is_lossy |= min(earlier, default=head) < oldest
        found: list[Slots] = []
        for start, stop in runs:
            whole, awaited = self._scan(start, stop)
            found.append(whole)
            for index in awaited:
                since = earlier.get(index, now)
                if final or now - since > _ABANDONED_SECONDS:
                    self._is_lossy = True
                else:
                    self._awaited[index] = since
        self._hold(Slots(b"".join(each.data for each in found), self._abi))
        orders = self.orders.tolist()
        if orders != sorted(orders):  # writers reach a shared lane a little out of order
            rows = sorted(range(len(orders)), key=orders.__getitem__)
            self._slots = bytearray(self._held.picked(rows).data)
            self.orders = array("Q", sorted(orders))

    def _scan(self, start: int, stop: int) -> tuple[Slots, list[int]]:
        """The whole new slots among these, and the indices of those to wait for."""
        rings, marks = self._rings, self._marks
        slots, states = rings.shared_slots(start, stop)
        intact, capacity = rings.first_intact(rings.now().head), rings.capacity
        self._is_lossy |= start < min(intact, stop)
        sums = map(add, slots.field("order"), slots.field("ticks"))
        whole, awaited, follows_taken = [], [], False
        for index, state, mark, part in zip(range(start, stop), states, sums, slots.parts()):
            if index < intact:
                continue
            mark &= (1 << 64) - 1
            # Until its writer claims it, a slot still holds the record of the lap before.
            is_new = state >= structs.SLOT_DONE and mark != marks[index % capacity]
            # A long record's first slot is finished last.
            follows_taken = is_new and (follows_taken or not part)
            if follows_taken:
                marks[index % capacity] = mark
                whole.append(index - start)
            else:
                awaited.append(index)
        return slots if len(whole) == len(slots) else slots.picked(whole), awaited

    def _hold(self, slots: Slots) -> None:
        if not slots:
            return
        self._references.used_by(slots)  # read now, while the process is there
        self._bytes_head = self._rings.now().bytes_head
        if positions := self._copies_range(slots):
            self._extents = _laid_over(self._extents, self._rings.intact_copies(*positions))
        if self._was_reused():
            return
        self._slots += slots.data
        self.orders += slots.field("order")
        self._seen += slots.count_records()

    def _copies_range(self, slots: Slots) -> tuple[int, int] | None:
        """The positions between which these slots' copies lie."""
        head = self._bytes_head
        if not head:
            return None
        ranges = []
        for group in self._references.groups(slots):
            for index in range(len(group.stored.kinds)):
                if group.stored.copied >> index & 1:
                    ranges += _ranges_of_copies(group.words(index), head)
            if group.has_extras:
                ages = [(head - low) & 0xFFFFFFFF for low in group.field("extra")]
                ranges.append((head - max(ages), head - min(ages) + _MOST_EXTRAS))
        if not ranges:
            return None
        return max(min(ranges)[0], 0), min(max(stop for _, stop in ranges), head)

    # ------------------------------------------------------------ what is held

    @property
    def _held(self) -> Slots:
        return Slots(self._slots, self._abi)

    def _drop(self, start: int, stop: int) -> None:
        del self._slots[start * SLOT_SIZE : stop * SLOT_SIZE], self.orders[start:stop]

    def count_numbered(self, after: int, through: int) -> int:
        """How many held records took a number in this range."""
        start, stop = bisect_right(self.orders, after), bisect_right(self.orders, through)
        if start >= stop:
            return 0
        if not self._rings.shared:  # it has only asides, or none
            return 0 if self._held.suborder_at(start) else self._held.count_records(start, stop)
        other = structs.SLOT_ASIDE | 3 << structs.SLOT_PART_SHIFT
        return sum(not word & other for word in self._held[start:stop].field("site"))

    def held_records(self) -> int:
        return self._held.count_records()

    def discard(self, key: Key) -> int:
        """Drops the records up to this key, and returns how many they were."""
        order, _ = key
        if not self.orders or self.orders[0] > order:
            return 0
        start, stop = bisect_left(self.orders, order), bisect_right(self.orders, order)
        if not self._rings.shared:  # its keys rise, and any number of them may have one order
            start = stop = first_where(lambda row: self._held.key_at(row) > key, start, stop)
        count = self._held.count_records(0, start)
        for row in reversed(range(start, stop)):
            if self._held.key_at(row) <= key:
                count += self._held.count_records(row, row + 1)
                self._drop(row, row + 1)
        self._drop(0, start)
        return count

    def cut(self, through: int, recorder: int) -> Cut | None:
        """Gives up the records up to this order number."""
        orders, stop = self.orders, bisect_right(self.orders, through)
        if not stop:
            return None
        data = bytes(memoryview(self._slots)[: stop * SLOT_SIZE])
        slots = Slots(data, self._abi)
        first, last = slots.key_at(0), slots.key_at(stop - 1)
        if self._rings.shared:
            first = min(map(slots.key_at, range(max(bisect_right(orders, orders[0], 0, stop), 1))))
            tied = bisect_left(orders, orders[stop - 1], 0, stop - 1)
            last = max(map(slots.key_at, range(tied, stop)))
        self._drop(0, stop)
        copies = self._cut_copies(slots)
        piece = Piece(recorder, self._rings.shared, slots.count_records(), data, copies)
        return Cut(piece, first, last)

    def _cut_copies(self, slots: Slots) -> list[Extent]:
        extents = self._extents
        if not (self.orders and extents):
            self._extents = []
            return extents
        start, stop = self._copies_range(slots) or (0, 0)
        # Whatever is a whole ring behind belongs to no record that is still held.
        oldest = start - self._rings.header.byte_capacity * self._rings.shared
        self._extents = [each for each in extents if each.stop > oldest]
        if self._extents and oldest - self._extents[0].start > len(self._extents[0].data) // 2:
            self._extents = _within(self._extents, oldest, self._bytes_head)
        return _within(extents, start, stop)

    def first_timed(self) -> Slots | None:
        """The first held slot that has a time of its own."""
        return timed_slot(self._held, last=False)


def timed_slot(slots: Slots, *, last: bool) -> Slots | None:
    """The first or the last of these that has a time of its own."""
    slots = slots[-_LONGEST_UNTIMED:] if last else slots[:_LONGEST_UNTIMED]
    words = slots.field("site")
    for row in reversed(range(len(words))) if last else range(len(words)):
        if not words[row] & (structs.SLOT_UNTIMED | structs.SLOT_ASIDE):
            return slots[row : row + 1]
    return None


def _ranges_of_copies(words: Sequence[int], head: int) -> list[tuple[int, int]]:
    # Newest first: an empty copy has the position of the one after it.
    copies = [word for word in reversed(words) if word & COPY_PRESENT]
    ages = [(head - word) & COPY_POSITION for word in copies]
    if not ages:
        return []
    least = min(ages)
    size = copies[ages.index(least)] >> structs.COPY_LENGTH_SHIFT & structs.COPY_MAX_LENGTH
    return [(head - max(ages), head - least + size + CHECK_SIZE)]


def _runs(indices: Iterable[int]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0]):
        members = [index for _, index in run]
        yield members[0], members[-1] + 1


def _within(extents: Sequence[Extent], start: int, stop: int) -> list[Extent]:
    return [each.within(start, stop) for each in extents if each.start < stop and each.stop > start]


def _laid_over(extents: Sequence[Extent], new: Extent) -> list[Extent]:
    """A later reading wins: a shared lane's bytes are reserved before they are written."""
    if not new.data:
        return list(extents)
    return [*_within(extents, 0, new.start), new, *_within(extents, new.stop, 1 << 64)]
