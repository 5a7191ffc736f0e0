"""Many histories as one. Records keep their own numbers, and their keys are places in the whole."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush, heapreplace
from itertools import islice
from typing import Any

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Process, Record, RecorderInfo, Tally
from flightrec.history.numbers import LAST_SUBORDER, key_before, own_key
from flightrec.history.search import Point, bracket
from flightrec.stores.merging.alignment import FIRST_POSITION, Placer, placers
from flightrec.stores.merging.counters import counters_of
from flightrec.stores.merging.counts import Counts
from flightrec.stores.merging.origins import origins_of
from flightrec.stores.merging.strands import Part, Strand, parts_of

#: A thread may be preempted between reading the clock and taking its number. Its record is then
#: placed with the latest of this many before it.
_LOOK_BACK = 16
#: Records at one position go by their strand, and then by their own key, which has so many bits.
_SUBORDER_BITS, _KEY_BITS = 32, 96
_BEYOND_TIES = 1 << 2 * _KEY_BITS


class PlacedRecord(Record):
    key: Key = (0, 0)


class _Member:
    """A strand on the common scale."""

    def __init__(self, number: int, strand: Strand, place: Placer, offset: int) -> None:
        assert strand.oldest and strand.newest
        self.strand = strand
        self._place, self._offset = place, offset
        self._tiebreak = number + 1 << _KEY_BITS
        self.start = place(strand.oldest)
        self._end: int | None = None
        # Positions that have been looked up, and their order numbers: a search makes many.
        self._probes = [(self.start, strand.oldest.order)]

    @property
    def end(self) -> int:
        if self._end is None:
            self._end = self._position_at(EVERYTHING)
        return self._end

    def _position_at(self, window: Window) -> int:
        """That of the window's newest record."""
        newest = islice(self.strand.records(window, reverse=True), _LOOK_BACK + 1)
        return max(map(self._place, newest), default=self.start)

    def records(self, window: Window, reverse: bool) -> Iterator[PlacedRecord]:
        recorders, first, last = window
        low = first if first and first[0] >= FIRST_POSITION else None
        high = last if last and last[0] >= FIRST_POSITION else None
        if high and high[1] == LAST_SUBORDER:  # all that is at this position
            high = high[0], _BEYOND_TIES
        if low:
            first = (self._order_near(low[0]) - _LOOK_BACK, 0) if low[0] > self.start else None
        if high:
            is_inside = high[0] < self.end
            last = (self._order_near(high[0] + 1, after=True), LAST_SUBORDER) if is_inside else None
        own = Window(recorders, first and max(first, (0, 0)), last)
        for record in self._backward(own) if reverse else self._forward(own):
            is_early, is_late = low and record.key < low, high and record.key > high
            if is_early if reverse else is_late:
                return
            if not (is_early or is_late):
                yield record

    def _placed(self, record: Record, position: int) -> PlacedRecord:
        if self._offset and record.time_ns is not None:
            record = record._replace(time_ns=record.time_ns + self._offset)
        placed = tuple.__new__(PlacedRecord, record)
        placed.key = position, self._tiebreak | record.order << _SUBORDER_BITS | record.suborder
        return placed

    def _before(self, window: Window) -> Iterator[Record]:
        if not window.first or not any(window.first):
            return iter(())
        earlier = Window(window.recorders, None, key_before(window.first))
        return islice(self.strand.records(earlier, reverse=True), _LOOK_BACK)

    def _forward(self, window: Window) -> Iterator[PlacedRecord]:
        place, placed = self._place, self._placed
        latest = max(map(place, self._before(window)), default=self.start)
        for record in self.strand.records(window):
            position = place(record)
            if position > latest:
                latest = position
            yield placed(record, latest)

    def _backward(self, window: Window) -> Iterator[PlacedRecord]:
        records = self.strand.records(window._replace(first=None), reverse=True)
        ahead = deque(islice(records, _LOOK_BACK + 1))
        positions = deque(map(self._place, ahead))
        earliest = self.end
        while ahead and not (window.first and own_key(ahead[0]) < window.first):
            earliest = min(earliest, max(self.start, *positions))
            positions.popleft()
            yield self._placed(ahead.popleft(), earliest)
            if record := next(records, None):
                ahead.append(record)
                positions.append(self._place(record))

    def _order_near(self, position: int, *, after: bool = False) -> int:
        """An order number just before the strand passes this position, or just after."""
        assert self.strand.newest
        index = bisect_left(self._probes, (position, -1))
        before = self._probes[max(index - 1, 0)]
        beyond = (self._probes[index:] or [(self.end, self.strand.newest.order)])[0]

        def probe(middle: int) -> Point:
            there = self._position_at(Window(last=(middle, LAST_SUBORDER)))
            insort(self._probes, (there, middle))
            return middle, there

        low, high = bracket(before[::-1], beyond[::-1], position, probe, _LOOK_BACK)
        return high if after else low


class MergedHistory(History):
    """In a window, a key below FIRST_POSITION is an order number, and holds for each process."""

    merged = True

    def __init__(
        self,
        sources: Sequence[tuple[str, History]],
        offset_of: Callable[[str, Process], int] = lambda label, process: 0,
    ) -> None:
        """`offset_of` gives what to add to the wall clock of a source's process."""
        self._sources: Sequence[tuple[str, History]] = [
            inner
            for label, history in sources
            for inner in (
                history._sources if isinstance(history, MergedHistory) else [(label, history)]
            )
        ]
        sources = self._sources
        self._own_notes: list[str] = []
        self._noted = [0] * len(sources)
        self.recorders = list({each: 0 for _, history in sources for each in history.recorders})
        parts: dict[object, list[Part]] = {}
        labels = {history: label for label, history in sources}
        for history in labels:
            for writer, part in parts_of(history):
                parts.setdefault(writer, []).append(part)
        offsets: dict[Strand, int] = {}
        for its in parts.values():
            # A child's offset holds for what it inherited only if the parent is not among us.
            nearest = min(part.generation for part in its)
            given = [
                offset_of(labels[p.history], p.process) for p in its if p.generation == nearest
            ]
            offsets[Strand(its)] = next(filter(None, given), 0)
        counters = counters_of(offsets)
        places = placers(counters.groups, offsets)
        strands = sorted(
            places, key=lambda s: (s.oldest and places[s](s.oldest), s.process.pid or 0)
        )
        self._members = [_Member(n, s, places[s], offsets[s]) for n, s in enumerate(strands)]
        leader = strands[0].process if strands else sources[0][1].process
        self.process = leader
        origins = origins_of(counters.groups, offsets)
        self._start_ns = min(origins.values(), default=0)
        # A process without records may still have its threads' states, from the kernel's table.
        self._origins = {r.process: r.process.start_ns or self._start_ns for r in self.recorders}
        self._origins |= {each: origins[strand] for strand in strands for each in strand.processes}
        self._counts = Counts(parts.values(), self.note)
        _number_namesakes(strands)
        self.tweaks = next((h for _, h in sources if h.process is leader), sources[0][1]).tweaks
        if counters.are_split:
            self.note(
                "some processes of one boot do not agree on its counter, as in different time "
                "namespaces or after a reset, so the wall clock orders them"
            )
        for strand in strands:
            if strand.oldest and strand.oldest.time_ns is None and len(strands) > 1:
                self.note(
                    f"process {strand.process.pid} has no wall-clock times, so its place among "
                    "the others is a guess"
                )

    @property
    def notes(self) -> list[str]:
        """Reading a source may add to its notes at any time."""
        for index, (label, history) in enumerate(self._sources):
            for text in history.notes[self._noted[index] :]:
                named = text if label in text else f"{label}: {text}"
                if named not in self._own_notes:
                    self._own_notes.append(named)
            self._noted[index] = len(history.notes)
        return self._own_notes

    @notes.setter
    def notes(self, notes: list[str]) -> None:
        self._own_notes = notes

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        """A process is read only from the moment when the timeline reaches it."""
        first, last = (end if end and end >= FIRST_POSITION else None for end in window.orders)
        if window.recorders is not None:
            window = window._replace(recorders=frozenset(window.recorders))
        sign = -1 if reverse else 1
        heap: list[tuple[int, int, int, Any, Iterator[PlacedRecord]]] = []
        for index, member in enumerate(self._members):
            if (last is None or member.start <= last) and (first is None or member.end >= first):
                due = -member.end if reverse else member.start
                heappush(heap, (due, -_BEYOND_TIES, index, None, member.records(window, reverse)))
        while heap:
            _, _, index, record, stream = heap[0]
            if record is not None:
                yield record
            record = next(stream, None)
            if record is None:
                heappop(heap)
            else:
                position, tiebreak = record.key
                heapreplace(heap, (sign * position, sign * tiebreak, index, record, stream))

    @property
    def sources(self) -> Sequence[History]:
        return [history for _, history in self._sources]

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._counts.tally(recorder)

    def on_one_clock(self, records: Iterable[Record]) -> Iterator[Record]:
        """Elapsed times count from the first process's start, and wall times lose their steps."""
        origins, start_ns, new = self._origins, self._start_ns, tuple.__new__
        for record in records:
            now = record.elapsed_ns + origins[record.origin.process]
            yield new(Record, (*record[:2], now, now - start_ns, *record[4:]))

    def time_breaks(self) -> Sequence[Key]:
        found = (
            next(member.records(Window(first=key), False), None)
            for member in self._members
            for key in member.strand.time_breaks()
        )
        return sorted(record.key for record in found if record)

    def close(self) -> None:
        for _, history in self._sources:
            history.close()


def _number_namesakes(strands: Sequence[Strand]) -> None:
    """Containers may agree in host name, program and pid, and so may runs at different times."""
    seen: Counter[object] = Counter()
    for process in {each for strand in strands for each in strand.processes}:
        process.namesakes.clear()
    for strand in strands:
        name = strand.process.host, strand.process.program_name(), strand.pid
        seen[name] += 1
        strand.set_namesake(seen[name])
