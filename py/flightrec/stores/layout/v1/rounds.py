"""Cuts a window of several lanes into rounds, each wholly before the next in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush

from flightrec.stores.layout.v1.lanes import Lane
from flightrec.stores.layout.v1.slots import Slots

#: A jump wants a few records, and a dump wants them in bulk; so rounds grow.
_FIRST_ROUND_SLOTS = 16
_LARGEST_SHARE_SLOTS = 1 << 13
LARGEST_ROUND_SLOTS = 4 * _LARGEST_SHARE_SLOTS
_FEWEST_SLOTS_IN_LANE = 32
#: More than the slots of one record, and than the asides that usually share its number.
_TIES = 512

Pieces = list[tuple[Lane, Slots]]


class _Span:
    """What is left to read of a lane. Its ranks are its orders, negated if it is read backwards."""

    def __init__(self, lane: Lane, first: int | None, last: int | None, reverse: bool) -> None:
        self.lane, self._reverse = lane, reverse
        self.start = lane.first if first is None else lane.search(first, lane.first, lane.end)
        self.stop = lane.end if last is None else lane.search(last + 1, self.start, lane.end)

    def __len__(self) -> int:
        return max(self.stop - self.start, 0)

    def rank(self, ahead: int) -> int:
        if self._reverse:
            return -self.lane.order_at(self.stop - 1 - ahead)
        return self.lane.order_at(self.start + ahead)

    def take(self, bound: int, least: int, most: int) -> Slots:
        """The next slots up to that rank, within these counts."""
        lane, start, stop = self.lane, self.start, self.stop
        if self._reverse:
            start = self.stop = lane.search(-bound, max(stop - most, start), stop - least)
        else:
            stop = self.start = lane.search(bound + 1, start + least, min(start + most, stop))
        slots = lane.slots(start, stop)
        lane.was_lapped |= len(slots) < stop - start
        return slots


def rounds(
    lanes: Sequence[Lane],
    first: int | None,
    last: int | None,
    largest: int,
    *,
    reverse: bool,
) -> Iterator[Pieces]:
    """The slots whose orders lie from `first` to `last`. Equal orders stay in one round."""
    spans = [_Span(lane, first, last, reverse) for lane in lanes]
    waiting = [(span.rank(0), number, span) for number, span in enumerate(spans) if span]
    heapify(waiting)
    size = _FIRST_ROUND_SLOTS
    while waiting:
        if not reverse and size == 4 * _FIRST_ROUND_SLOTS:
            for _, _, span in waiting:
                span.lane.hold_from(span.start)
        pieces = _take(waiting, size)
        yield pieces
        size = min(4 * size, _LARGEST_SHARE_SLOTS * len(pieces), largest)


def _take(waiting: list[tuple[int, int, _Span]], size: int) -> Pieces:
    """Touches only the lanes that have a part in the round, however many wait."""
    bound, behind = 1 << 64, None
    due: list[tuple[int, _Span, int]] = []
    while waiting and waiting[0][0] <= bound:
        _, number, span = heappop(waiting)
        step = max(size // (len(due) + 1), min(size, _FEWEST_SLOTS_IN_LANE))
        due.append((number, span, step))
        if len(span) > step and (reached := span.rank(step - 1)) < bound:
            bound, behind = reached, span
    pieces: Pieces = []
    for number, span, step in due:
        # The one that is behind gives its step whatever its orders are, so damage cannot loop.
        slots = span.take(bound, step if span is behind else 0, step + _TIES)
        pieces.append((span.lane, slots))
        if span:
            heappush(waiting, (span.rank(0), number, span))
    return pieces
