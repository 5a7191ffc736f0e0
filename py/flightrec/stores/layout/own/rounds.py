"""Cuts a window of several lanes into rounds, each wholly before the next in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush

from flightrec.history.model import Key
from flightrec.history.numbers import LAST_SUBORDER, key_after
from flightrec.stores.layout.own.lanes import Lane
from flightrec.stores.layout.own.slots import Slots

#: A jump wants a few records, and a dump wants them in bulk; so rounds grow.
_FIRST_ROUND_SLOTS = 16
_LARGEST_SHARE_SLOTS = 1 << 13
LARGEST_ROUND_SLOTS = 4 * _LARGEST_SHARE_SLOTS
_FEWEST_SLOTS_IN_LANE = 32
#: More than the slots of one record.
_TIES = 512
_ORDER_STEP = LAST_SUBORDER + 1

Pieces = list[tuple[Lane, Slots]]


class _Unread:
    """What is left to read of a lane. Its ranks are its keys, negated if it is read backwards."""

    def __init__(self, lane: Lane, first: Key | None, last: Key | None, reverse: bool) -> None:
        self.lane, self._reverse = lane, reverse
        low, high = lane.first, lane.end
        self.start = low if first is None else lane.search_key(first, low, high)
        self.stop = high if last is None else lane.search_key(key_after(last), self.start, high)

    def __len__(self) -> int:
        return max(self.stop - self.start, 0)

    def rank(self, ahead: int) -> int:
        index = self.stop - 1 - ahead if self._reverse else self.start + ahead
        rank = self.lane.order_at(index) * _ORDER_STEP + self.lane.suborder_at(index)
        return -rank if self._reverse else rank

    def take(self, bound: int, least: int, most: int) -> Slots:
        """The next slots up to that rank, within these counts."""
        lane, start, stop = self.lane, self.start, self.stop
        if self._reverse:
            key = divmod(-bound, _ORDER_STEP)
            start = self.stop = lane.search_key(key, max(stop - most, start), stop - least)
        else:
            key = divmod(bound + 1, _ORDER_STEP)
            stop = self.start = lane.search_key(key, start + least, min(start + most, stop))
        slots = lane.slots(start, stop)
        lane.was_lapped |= len(slots) < stop - start
        return slots


def rounds(
    lanes: Sequence[Lane],
    first: Key | None,
    last: Key | None,
    largest: int,
    *,
    reverse: bool,
) -> Iterator[Pieces]:
    """The slots whose keys lie from `first` to `last`. Equal keys stay in one round."""
    unread = [_Unread(lane, first, last, reverse) for lane in lanes]
    waiting = [(rest.rank(0), number, rest) for number, rest in enumerate(unread) if rest]
    heapify(waiting)
    size = _FIRST_ROUND_SLOTS
    while waiting:
        if not reverse and size == 4 * _FIRST_ROUND_SLOTS:
            for _, _, rest in waiting:
                rest.lane.hold_from(rest.start)
        pieces = _take(waiting, size)
        yield pieces
        size = min(4 * size, _LARGEST_SHARE_SLOTS * len(pieces), largest)


def _take(waiting: list[tuple[int, int, _Unread]], size: int) -> Pieces:
    """Touches only the lanes that have a part in the round, however many wait."""
    bound, behind = 1 << 96, None
    due: list[tuple[int, _Unread, int]] = []
    while waiting and waiting[0][0] <= bound:
        _, number, rest = heappop(waiting)
        step = max(size // (len(due) + 1), min(size, _FEWEST_SLOTS_IN_LANE))
        due.append((number, rest, step))
        if len(rest) > step and (reached := rest.rank(step - 1)) < bound:
            bound, behind = reached, rest
    pieces: Pieces = []
    for number, rest, step in due:
        # The one that is behind gives its step whatever its orders are, so damage cannot loop.
        slots = rest.take(bound, step if rest is behind else 0, step + _TIES)
        pieces.append((rest.lane, slots))
        if rest:
            heappush(waiting, (rest.rank(0), number, rest))
    return pieces
