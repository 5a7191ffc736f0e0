"""A copy of one ring, and which of its slots start whole records."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Sequence

from flightrec.layout.classic.objects import RING_HEADER_WORDS, SLOT_WORDS, Recorder
from flightrec.layout.classic.target import Target

FORMAT, ORDER, TIMESTAMP, WHERE, ARGUMENTS = range(5)
_WRITER = 3
_MOST_PARTS = 3
#: A small ring is copied again while the program writes to it, to find a quiet moment.
_TRIES = 20
_SMALL_RING = 1 << 20
#: At most this many of the oldest slots are taken to have finished late.
_MOST_LATE = 8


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
        self.starts = array("I")
        self.parts = bytearray()  # how many slots each record has
        self.unfinished = 0
        self._load(recorder, held)
        if (target.endian == "<") != (sys.byteorder == "little"):
            self.words.byteswap()
        self.stamps = self.words[TIMESTAMP::SLOT_WORDS]
        if target.word_size == 8:  # a clock that was set back makes them negative
            self.stamps = array("q", self.stamps.tobytes())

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
        count = len(formats)
        if not stale and all(formats):
            self.starts, self.parts = array("I", range(count)), bytearray(b"\1" * count)
            return
        slot = 0
        while self.first_index and slot < min(count, _MOST_PARTS - 1) and not formats[slot]:
            slot += 1  # the rest of a record whose beginning was overwritten
        while slot < count:
            end = slot + 1
            last = min(count, slot + _MOST_PARTS)
            while end < last and not formats[end] and orders[end] == orders[slot]:
                end += 1
            whole = bool(formats[slot]) and slot not in stale
            if whole and end < last and (end in stale or not formats[end]):
                needed = slots_needed(formats[slot], self.words[slot * SLOT_WORDS + WHERE])
                whole = slot + needed <= end
                end = end if whole else min(slot + needed, last)
            if whole:
                self.starts.append(slot)
                self.parts.append(end - slot)
            else:
                self.unfinished += 1
            slot = end

    def _stale_slots(self, orders: Sequence[int]) -> set[int]:
        """A writer stores the order last, so a slot caught before that has 0 or last lap's.

        Either is below the order of every earlier slot. So is that of a sound slot after a few
        whose writers finished late, but then the slots that follow it are as low.
        """
        # On a 32-bit target, a fall by half the range is the counter's wrapping.
        half = 1 << 8 * self._target.word_size - 1
        stale: set[int] = set()
        lowest = 0
        for slot, order in enumerate(orders):
            if order >= lowest > 0:
                continue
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
        data, writer, safe_from = self._copy(recorder, present * slot_size)
        self.first_index = min(writer, max(0, safe_from))
        self.lapped = self.first_index - max(0, writer - size)
        start, count = self.first_index % size, writer - self.first_index
        view = memoryview(data)
        self.words.frombytes(view[start * slot_size : (start + count) * slot_size])
        self.words.frombytes(view[: max(0, start + count - size) * slot_size])
        self.missing = count - len(self.words) // SLOT_WORDS

    def _copy(self, recorder: Recorder, size: int) -> tuple[memoryview, int, int]:
        """The slots, the writer's index before, and the first index not overwritten since."""
        target = self._target
        header = RING_HEADER_WORDS * target.word_size
        attempts = []
        for _ in range(_TRIES if size < _SMALL_RING else 1):
            data = target.memory.read(recorder.ring_address, header + size)
            before = after = target.unpack(data, 0, RING_HEADER_WORDS)[_WRITER]
            if target.memory.running:
                again = target.memory.read(recorder.ring_address, header)
                after = target.unpack(again, 0, RING_HEADER_WORDS)[_WRITER]
            attempts.append((data, before, max(before, after)))
            if after == before:
                break
        data, before, after = min(attempts, key=lambda each: each[2] - each[1])
        return memoryview(data)[header:], before, after - recorder.size
