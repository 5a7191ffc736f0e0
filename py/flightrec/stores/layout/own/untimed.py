"""Places RECORD_FAST records between their timed neighbours, as native/self_dump/history.c does."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.lanes import Lane

#: The library times one fast record in this many.
_LONGEST_RUN = 256 + structs.MAX_PARTS


class Neighbours:
    """The timed records around some untimed ones, in all owned lanes."""

    def __init__(self, lanes: Sequence[Lane], orders: Sequence[int]) -> None:
        """`orders` is sorted."""
        ticks_by_order: dict[int, int] = {}
        for lane in lanes:
            for start, stop in _ranges_near(lane, orders):
                rows = zip(*map(lane.slots(start, stop).field, ("order", "ticks", "site")))
                ticks_by_order.update(
                    (order, ticks) for order, ticks, word in rows if not word & structs.SLOT_UNTIMED
                )
        ticks_by_order.pop(0, None)
        self._orders = sorted(ticks_by_order)
        self._ticks = [ticks_by_order[order] for order in self._orders]

    def place(self, orders: Sequence[int], floors: Sequence[int]) -> tuple[list[int], list[int]]:
        """Each record's ticks, and by how many they may be off: -1 if no timed record follows."""
        known, ticks = self._orders, self._ticks
        placed, doubts = [], []
        for order, floor in zip(orders, floors):
            after = bisect_left(known, order)
            low = max(floor, ticks[after - 1]) if after else floor
            room = max(ticks[after] - low, 0) if after < len(known) else -1
            ahead = 0
            if after and room > 0:
                before = known[after - 1]
                ahead = room // (known[after] - before) * (order - before)
            placed.append(low + ahead)
            doubts.append(max(ahead, room - ahead) if room >= 0 else -1)
        return placed, doubts


def _ranges_near(lane: Lane, orders: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Slots that include the lane's timed neighbours of each order, but not a whole busy lane."""
    start = lane.search(orders[0], lane.intact, lane.end)
    stop = lane.search(orders[-1], start, lane.end)
    if len(orders) == 1 or stop - start <= 4 * len(orders) + 2 * _LONGEST_RUN:
        if lane.intact < lane.end:
            yield max(start - _LONGEST_RUN, lane.intact), min(stop + _LONGEST_RUN, lane.end)
    else:
        yield from _ranges_near(lane, orders[: len(orders) // 2])
        yield from _ranges_near(lane, orders[len(orders) // 2 :])
