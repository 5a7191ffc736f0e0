"""The records of all rings by order, with what only their sequence tells: depth and true time."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from flightrec.history.model import Key

_MARKS = {"": 0, ">": 1, "<": 2, "=": 3}
_UNKNOWN = -1


class Timeline:
    """Columns with one entry for each record. Times are in ticks.

    A stored timestamp may be stale: a fast record repeats that of the slot before it, and a
    thread may be delayed between reading the clock and taking its number. `times` rises all the
    same, except at `breaks`, and the truth is within `slack` of it (unknown if negative).
    """

    def __init__(self) -> None:
        self.orders = array("Q")
        self.rings = array("I")
        self.numbers = array("I")  # of the record in its ring
        self.times = array("q")
        self.slack = array("q")
        self.depths = array("I")
        self.breaks: list[int] = []
        self.repeats = False
        #: Records numbered 0 that were not the first, and so are half written; by ring.
        self.false_starts: Counter[int] = Counter()
        self._borrowed = array("B")  # the timestamp may be the previous slot's
        self._marks = array("B")
        self._ring_numbers: set[int] = set()

    def add(
        self,
        ring: int,
        starts: Sequence[int],
        orders: Sequence[int],
        stamps: Sequence[int],
        marks: Sequence[str],
        *,
        wrapped: bool,
    ) -> None:
        """Take a ring's records, which begin at the slots `starts`."""
        self._ring_numbers.add(ring)
        self.orders.extend(map(orders.__getitem__, starts))
        self.times.extend(map(stamps.__getitem__, starts))
        self.rings.extend([ring] * len(starts))
        self.numbers.extend(range(len(starts)))
        self._marks.extend([_MARKS[mark] for mark in marks])
        self._borrowed.extend(
            [stamps[s] == stamps[s - 1] if s else wrapped or not stamps[0] for s in starts]
        )

    def finish(self, ticks_a_second: int) -> None:
        places = array("I", sorted(range(len(self.orders)), key=self.orders.__getitem__))
        places = self._without_false_starts(places)
        columns = (self.orders, self.rings, self.numbers, self.times, self._borrowed, self._marks)
        for column in columns:
            column[:] = array(column.typecode, map(column.__getitem__, places))
        self.repeats = any(map(int.__eq__, self.orders, self.orders[1:]))
        self._settle_times(ticks_a_second)
        self._settle_depths()

    def key(self, place: int) -> Key:
        order = self.orders[place]
        return order, place - bisect_left(self.orders, order) if self.repeats else 0

    def places(
        self, rings: Iterable[int | None] | None, first: Key | None, last: Key | None
    ) -> Sequence[int]:
        """Where the records of those rings are, between two keys that are both included."""
        low, high = 0, len(self.orders)
        if first is not None:
            low = self._count_below(first[0], first[1])
        if last is not None:
            high = self._count_below(last[0], last[1] + 1)
        chosen = self._ring_numbers if rings is None else self._ring_numbers.intersection(rings)
        if chosen == self._ring_numbers:
            return range(low, high)
        columns = (self._places_by_ring[ring] for ring in chosen)
        parts = [each[bisect_left(each, low) : bisect_left(each, high)] for each in columns]
        return parts[0] if len(parts) == 1 else sorted(chain.from_iterable(parts))

    def _count_below(self, order: int, suborder: int) -> int:
        return min(bisect_left(self.orders, order) + suborder, bisect_right(self.orders, order))

    @cached_property
    def _places_by_ring(self) -> dict[int, array[int]]:
        places = {ring: array("I") for ring in self._ring_numbers}
        for place, ring in enumerate(self.rings):
            places[ring].append(place)
        return places

    def _without_false_starts(self, places: array[int]) -> array[int]:
        """The record numbered 0 starts the clock, so it is no later than any other."""
        zeros = places[: self.orders.count(0)]
        others = (self.times[p] for p in places if self.orders[p] and not self._borrowed[p])
        first = min(zeros, key=self.times.__getitem__, default=None)
        if first is not None and self.times[first] > next(others, self.times[first]):
            first = None
        self.false_starts.update(self.rings[place] for place in zeros if place != first)
        return array("I", [] if first is None else [first]) + places[len(zeros) :]

    def _settle_times(self, ticks_a_second: int) -> None:
        times, borrowed = self.times, self._borrowed
        self.slack = slack = array("q", bytes(8 * len(times)))
        latest = times[0] if times else 0
        for place, stamp in enumerate(times):
            if stamp >= latest:
                latest = stamp
            elif borrowed[place] or latest - stamp < ticks_a_second:
                times[place], slack[place] = latest, min(latest - stamp, 1 << 62)
            else:
                self.breaks.append(place)
                latest = stamp
        following = None  # the time of the next record that surely read the clock
        for place in reversed(range(len(times))):
            if not borrowed[place]:
                following = times[place]
            elif following is None or not 0 <= following - times[place] < 1 << 62:
                slack[place] = _UNKNOWN
            else:
                slack[place] = max(slack[place], following - times[place])

    def _settle_depths(self) -> None:
        """One level serves all threads, as in the original's own dump."""
        self.depths = array("I", bytes(4 * len(self._marks)))
        if not any(self._marks):
            return
        depth = 0
        for place, mark in enumerate(self._marks):
            if mark >= _MARKS["<"]:
                depth = max(depth - 1, 0) if mark == _MARKS["<"] else 0
            self.depths[place] = depth
            depth += mark == _MARKS[">"]
