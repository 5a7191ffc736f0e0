"""The records of all rings by order, with what only their sequence tells: depth and true time."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import heapify, heappop, heappush
from itertools import chain, compress, count, islice
from operator import eq, gt

from flightrec.history.model import Key

#: How `add` takes a record's indentation mark.
MARKS = {"": 0, ">": 1, "<": 2, "=": 3}
#: After searching for this many rings' records, one pass sorts out those of all.
_MOST_SEARCHES = 2


class Timeline:
    """Columns with one entry for each record. Times are in ticks.

    A stored timestamp may be stale: a fast record repeats that of the slot before it, and a
    thread may be delayed between reading the clock and taking its number. `times` rises all the
    same, except at `breaks`, and the truth is within `slack` of it.
    """

    def __init__(self) -> None:
        self.orders = array("Q")
        self.rings = array("I")
        self.numbers = array("I")  # of the record in its ring
        self.stamps = array("q")
        self.times = array("q")
        self.depths = array("I")
        self.breaks: list[int] = []
        self.repeats = False
        #: Records numbered 0 that were not the first, and so are half written; by ring.
        self.false_starts: Counter[int] = Counter()
        self._borrowed = bytearray()  # the timestamp may be the previous slot's
        self._marks = bytearray()
        self._borrowing = range(0)  # the last run of such records that was looked at
        self._ring_numbers: set[int] = set()
        self._places_by_ring: dict[int, array[int]] = {}

    def add(
        self, ring: int, orders: array[int], stamps: array[int], borrowed: bytes, marks: bytes
    ) -> None:
        """Take a ring's records."""
        self._ring_numbers.add(ring)
        self.orders += orders if orders.typecode == "Q" else array("Q", orders)
        self.stamps += stamps
        self.rings += array("I", [ring]) * len(orders)
        self.numbers.extend(range(len(orders)))
        self._borrowed += borrowed
        self._marks += marks

    def finish(self, ticks_a_second: int) -> None:
        self._sort()
        self._drop_false_starts()
        self.repeats = any(map(eq, self.orders, islice(self.orders, 1, None)))
        self._settle_times(ticks_a_second)
        self._settle_depths()

    def slack(self, place: int) -> int | None:
        """None where no later record has surely read the clock."""
        slack = min(self.times[place] - self.stamps[place], 1 << 62)
        if not self._borrowed[place]:
            return slack
        if place not in self._borrowing:
            end = self._borrowed.find(0, place)
            start = self._borrowed.rfind(0, 0, place) + 1
            self._borrowing = range(start, len(self.times) if end < 0 else end)
        following = self._borrowing.stop
        ahead = self.times[following] - self.times[place] if following < len(self.times) else -1
        return max(slack, ahead) if 0 <= ahead < 1 << 62 else None

    def key(self, place: int) -> Key:
        order = self.orders[place]
        return order, place - bisect_left(self.orders, order) if self.repeats else 0

    def places(
        self, rings: Iterable[int | None] | None, first: Key | None, last: Key | None
    ) -> Sequence[int]:
        """Where the records of those rings are, between two keys that are both included."""
        low, high = 0, len(self.orders)
        if first is not None:
            low = self._count_below(*first)
        if last is not None:
            high = self._count_below(last[0], last[1] + 1)
        chosen = self._ring_numbers if rings is None else self._ring_numbers.intersection(rings)
        if chosen == self._ring_numbers:
            return range(low, high)
        columns = map(self._places_of, chosen)
        parts = [each[bisect_left(each, low) : bisect_left(each, high)] for each in columns]
        return parts[0] if len(parts) == 1 else sorted(chain.from_iterable(parts))

    def _count_below(self, order: int, suborder: int) -> int:
        return min(bisect_left(self.orders, order) + suborder, bisect_right(self.orders, order))

    def _places_of(self, ring: int) -> array[int]:
        if ring not in self._places_by_ring and len(self._places_by_ring) < _MOST_SEARCHES:
            found = compress(count(), map(ring.__eq__, self.rings))
            self._places_by_ring[ring] = array("I", found)
        elif ring not in self._places_by_ring:
            self._places_by_ring = {each: array("I") for each in self._ring_numbers}
            for place, each in enumerate(self.rings):
                self._places_by_ring[each].append(place)
        return self._places_by_ring[ring]

    def _sort(self) -> None:
        runs = _sorted_runs(self.orders)
        if runs is not None:
            self._keep(runs)
            return
        places = array("I", sorted(range(len(self.orders)), key=self.orders.__getitem__))
        for column in (self.orders, self.rings, self.numbers, self.stamps):
            column[:] = array(column.typecode, map(column.__getitem__, places))
        for flags in (self._borrowed, self._marks):
            flags[:] = bytes(map(flags.__getitem__, places))

    def _keep(self, runs: Sequence[slice]) -> None:
        """Rearrange all columns."""
        for column in (self.orders, self.rings, self.numbers, self.stamps):
            old = column[:]
            del column[:]
            for run in runs:
                column.extend(old[run])
        for flags in (self._borrowed, self._marks):
            flags[:] = b"".join([flags[run] for run in runs])

    def _drop_false_starts(self) -> None:
        """The record numbered 0 starts the clock, so it is no later than any other."""
        zeros, stamps = bisect_right(self.orders, 0), self.stamps
        first = min(range(zeros), key=stamps.__getitem__, default=None)
        timed = self._borrowed.find(0, zeros)
        if first is not None and timed >= 0 and stamps[first] > stamps[timed]:
            first = None
        self.false_starts.update(self.rings[place] for place in range(zeros) if place != first)
        if self.false_starts:
            self._keep(([] if first is None else [slice(first, first + 1)]) + [slice(zeros, None)])

    def _settle_times(self, ticks_a_second: int) -> None:
        self.times = times = self.stamps[:]
        done = 0
        for fall in list(_falls(times)):
            place = max(fall, done)
            while place < len(times) and times[place] < times[place - 1]:
                if not self._borrowed[place] and times[place - 1] - times[place] >= ticks_a_second:
                    self.breaks.append(place)
                else:
                    times[place] = times[place - 1]
                place += 1
            done = place

    def _settle_depths(self) -> None:
        """One level serves all threads, as in the original's own dump."""
        self.depths = depths = array("I")
        depth = 0
        for place in compress(count(), self._marks):
            mark = self._marks[place]
            depths += array("I", [depth]) * (place - len(depths))
            if mark >= MARKS["<"]:
                depth = max(depth - 1, 0) if mark == MARKS["<"] else 0
            depths.append(depth)
            depth += mark == MARKS[">"]
        depths += array("I", [depth]) * (len(self._marks) - len(depths))


def _falls(values: Sequence[int]) -> Iterable[int]:
    """The places whose value is below the one before."""
    return compress(count(1), map(gt, values, islice(values, 1, None)))


def _sorted_runs(orders: array[int]) -> list[slice] | None:
    """Slices that, one after another, put the orders in order; None if it takes too many."""
    most = 64 + len(orders) // 32
    edges = [0, *islice(_falls(orders), most), len(orders)]
    if len(edges) > most:
        return None
    heap = [(orders[start], start, end) for start, end in zip(edges, edges[1:]) if start < end]
    heapify(heap)
    runs: list[slice] = []
    while heap:
        if len(runs) > most:
            return None
        _, start, end = heappop(heap)
        stop = max(bisect_left(orders, heap[0][0], start, end), start + 1) if heap else end
        runs.append(slice(start, stop))
        if stop < end:
            heappush(heap, (orders[stop], stop, end))
    return runs
