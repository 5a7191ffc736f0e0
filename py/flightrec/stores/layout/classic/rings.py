"""One ring as it was read, and which of its slots start whole records."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count, islice
from operator import eq, not_

from flightrec.stores.layout.classic.objects import RING_HEADER_WORDS, SLOT_WORDS, Recorder
from flightrec.stores.layout.classic.target import Target

FORMAT, ORDER, TIMESTAMP, WHERE, ARGUMENTS = range(5)
_WRITER = 3
_MOST_PARTS = 3
#: A small ring is copied again while the program writes to it, to find a quiet moment.
_TRIES = 20
_SMALL_RING = 1 << 20
#: At most this many of the oldest slots are taken to have finished late.
_MOST_LATE = 8
_STEP = 1 << 20


class Ring:
    """`words` holds the slots, oldest first. The reader's index is ignored: it erases nothing.

    `held` says how many bytes of the ring the source has, where a core ends inside it.
    """

    def __init__(self, target: Target, recorder: Recorder, held: int) -> None:
        self._target = target
        self.words = array(target.code)
        #: The index of the oldest slot here, and how many newer ones a truncated core lacks.
        self.first_index = 0
        self.missing = 0
        #: Slots that a running program overwrote while they were being read.
        self.lapped = 0
        self.starts: Sequence[int] = ()
        self.parts = bytearray()  # how many slots each record has
        self.unfinished = 0
        self._load(recorder, held)
        if (target.endian == "<") != (sys.byteorder == "little"):
            self.words.byteswap()

    def column(self, field: int, code: str | None = None) -> array[int]:
        """One word of each record's first slot; a code reads its bits as another type."""
        words = self.words[field::SLOT_WORDS]
        if len(self.starts) < len(words):
            words = array(words.typecode, map(words.__getitem__, self.starts))
        return words if code is None else array(code, words.tobytes())

    def stamps(self) -> array[int]:
        if self._target.word_size == 8:  # a clock that was set back makes them negative
            return self.column(TIMESTAMP, "q")
        return array("q", self.column(TIMESTAMP))

    def borrowed(self) -> bytes:
        """Whether each record's timestamp may be the previous slot's, as a fast record's is."""
        stamps = self.words[TIMESTAMP::SLOT_WORDS]
        same = bytes([self.first_index > 0 or not any(stamps[:1])])
        same += bytes(map(eq, stamps, islice(stamps, 1, None)))
        return same if len(self.starts) == len(same) else bytes(map(same.__getitem__, self.starts))

    def kind(self, number: int) -> tuple[int, int, int]:
        """What a record's statement is known by: its format, its function, and its slots."""
        at = self.starts[number] * SLOT_WORDS
        return self.words[at + FORMAT], self.words[at + WHERE], self.parts[number]

    def fields(self, numbers: Sequence[int], fields: Sequence[int]) -> list[Sequence[int]]:
        """Those words of those records, counted from the start of their first slots."""
        slots = pick(self.starts, numbers)
        if _is_run(slots):
            start, end = slots[0] * SLOT_WORDS, (slots[-1] + 1) * SLOT_WORDS
            return [self.words[start + field : end + field : SLOT_WORDS] for field in fields]
        words = memoryview(self.words)
        return [list(map(words[field::SLOT_WORDS].__getitem__, slots)) for field in fields]

    def arguments(self, number: int) -> Sequence[int]:
        """The words of the record that `starts[number]` begins."""
        at = self.starts[number] * SLOT_WORDS
        words = self.words[at + ARGUMENTS : at + SLOT_WORDS]
        for part in range(1, self.parts[number]):
            words += self.words[at + part * SLOT_WORDS + ARGUMENTS : at + (part + 1) * SLOT_WORDS]
        return words

    def find_records(self, slots_needed: Callable[[int, int], int]) -> None:
        """Fill `starts`. `slots_needed(format, where)` says what a statement's format asks for."""
        formats, orders = self.words[FORMAT::SLOT_WORDS], self.words[ORDER::SLOT_WORDS]
        stale = self._stale_slots(orders)
        total = len(formats)
        if not stale and all(formats):
            self.starts, self.parts = range(total), bytearray(b"\1" * total)
            return
        odd = bytearray(map(not_, formats))
        for slot in stale:
            odd[slot] = 1
        self.starts = starts = array("I")
        slot = 0
        while self.first_index and slot < min(total, _MOST_PARTS - 1) and not formats[slot]:
            slot += 1  # the rest of a record whose beginning was overwritten
        while slot < total:
            plain_end = odd.find(1, slot) - 1
            if plain_end > slot:
                starts.extend(range(slot, plain_end))
                self.parts += b"\1" * (plain_end - slot)
                slot = plain_end
            elif plain_end < -1:
                starts.extend(range(slot, total))
                self.parts += b"\1" * (total - slot)
                break
            end = slot + 1
            last = min(total, slot + _MOST_PARTS)
            while end < last and not formats[end] and orders[end] == orders[slot]:
                end += 1
            whole = bool(formats[slot]) and slot not in stale
            if whole and end < last and (end in stale or not formats[end]):
                needed = slots_needed(formats[slot], self.words[slot * SLOT_WORDS + WHERE])
                whole = slot + needed <= end
                end = end if whole else min(slot + needed, last)
            if whole:
                starts.append(slot)
                self.parts.append(end - slot)
            else:
                self.unfinished += 1
            slot = end

    def _stale_slots(self, orders: array[int]) -> set[int]:
        """A writer stores the order last, so a slot caught before that has 0 or last lap's.

        Either is below the order of every earlier slot. So is that of a sound slot after a few
        whose writers finished late, but then the slots that follow it are as low.
        """
        # On a 32-bit target, a fall by half the range is the counter's wrapping.
        half = 1 << 8 * self._target.word_size - 1
        stale: set[int] = set()
        lowest = 0
        slot = -1
        while (slot := _first_below(orders, lowest, slot + 1)) < len(orders):
            order = orders[slot]
            if not order:
                if self.first_index + slot and (slot >= _MOST_PARTS or orders[0]):
                    stale.add(slot)
                continue
            earlier = slot - len(stale)
            following = orders[slot + 1 : slot + 1 + min(earlier, _MOST_LATE)]
            outvoted = sum(0 < each < lowest for each in following) >= earlier
            if not lowest or outvoted or lowest - order > half:
                lowest = order
            else:
                stale.add(slot)
        return stale

    def _load(self, recorder: Recorder, held: int) -> None:
        size, slot_size = recorder.size, SLOT_WORDS * self._target.word_size
        present = min(size, held // slot_size)
        if self._target.memory.running:
            data, writer, safe_from = self._read_slots(recorder, present * slot_size)
        else:
            data, writer, safe_from = None, recorder.writer, recorder.writer - size
        self.first_index = min(writer, max(0, safe_from))
        self.lapped = self.first_index - max(0, writer - size)
        first, wanted = self.first_index % size, writer - self.first_index
        for start, end in ((first, first + wanted), (0, first + wanted - size)):
            for at, length in _steps(start * slot_size, min(end, present) * slot_size):
                self.words.frombytes(
                    self._target.memory.read(recorder.slots_address + at, length)
                    if data is None
                    else data[at : at + length]
                )
        self.missing = wanted - len(self.words) // SLOT_WORDS

    def _read_slots(self, recorder: Recorder, size: int) -> tuple[memoryview, int, int]:
        """The slots, the writer's index before, and the first index not overwritten since."""
        target = self._target
        header = RING_HEADER_WORDS * target.word_size
        attempts = []
        for _ in range(_TRIES if size < _SMALL_RING else 1):
            data = target.memory.read(recorder.ring_address, header + size)
            again = target.memory.read(recorder.ring_address, header)
            before, after = (target.unpack(d, 0, RING_HEADER_WORDS)[_WRITER] for d in (data, again))
            attempts.append((data, before, max(before, after)))
            if after == before:
                break
        data, before, after = min(attempts, key=lambda each: each[2] - each[1])
        return memoryview(data)[header:], before, after - recorder.size


def pick(column: Sequence[int], places: Sequence[int]) -> Sequence[int]:
    if _is_run(places):
        return column[places[0] : places[-1] + 1]
    return list(map(column.__getitem__, places))


def _is_run(places: Sequence[int]) -> bool:
    if places[-1] - places[0] + 1 != len(places):
        return False
    return places == range(places[0], places[-1] + 1) or all(map(eq, places, count(places[0])))


def _steps(start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((at, min(_STEP, end - at)) for at in range(start, end, _STEP))


def _first_below(orders: array[int], lowest: int, start: int) -> int:
    """The first slot from `start` whose order is below `lowest`; any will do if that is 0."""
    if not lowest:
        return start
    below = map(lowest.__gt__, memoryview(orders)[start:])
    return next(compress(count(start), below), len(orders))
