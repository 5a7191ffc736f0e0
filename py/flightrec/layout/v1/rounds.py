"""Cuts a window of several lanes into rounds, each wholly before the next in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flightrec.layout.v1.lanes import Lane

#: A jump wants a few records, and a dump wants them in bulk; so rounds grow.
_FIRST_ROUND_SLOTS = 16
_LARGEST_ROUND_SLOTS = 1 << 13
_FEWEST_SLOTS_IN_LANE = 64
#: More than the slots of one record, and than the notes that usually share its number.
_TIES = 512
#: A running process's lane is read at once up to this many slots.
_MOST_HELD = 1 << 21

Round = list[tuple[Lane, bytes]]


class _Span:
    """What is left to read of a lane."""

    def __init__(self, lane: Lane, first: int | None, last: int | None) -> None:
        self.lane = lane
        self.start = lane.first if first is None else lane.search(first, lane.first, lane.end)
        self.stop = lane.end if last is None else lane.search(last + 1, self.start, lane.end)


def rounds(
    lanes: Sequence[Lane], first: int | None, last: int | None, *, reverse: bool, running: bool
) -> Iterator[Round]:
    """The slots whose orders lie from `first` to `last`. Equal orders stay in one round."""
    spans = [_Span(lane, first, last) for lane in lanes]
    size = _FIRST_ROUND_SLOTS
    while spans := [span for span in spans if span.start < span.stop]:
        step = max(size // len(spans), min(size, _FEWEST_SLOTS_IN_LANE))
        if running and not reverse and size == 4 * _FIRST_ROUND_SLOTS:
            for span in spans:
                if span.lane.end - span.start <= _MOST_HELD:
                    span.lane.hold_from(span.start)
        yield _take_newest(spans, step) if reverse else _take_oldest(spans, step)
        size = min(4 * size, _LARGEST_ROUND_SLOTS * min(len(spans), 4))


def _take_oldest(spans: list[_Span], step: int) -> Round:
    """The lane that is behind gives `step` slots whatever its orders are, so damage cannot loop."""
    longer = [span for span in spans if span.stop - span.start > step]
    behind = min(longer, key=lambda span: span.lane.order_at(span.start + step - 1), default=None)
    bound = behind.lane.order_at(behind.start + step - 1) if behind else 1 << 64
    taken: Round = []
    for span in spans:
        low = span.start + step if span is behind else span.start
        cut = span.lane.search(bound + 1, low, min(span.start + step + _TIES, span.stop))
        if cut > span.start:
            taken.append((span.lane, span.lane.slots(span.start, cut)))
            span.start = cut
    return taken


def _take_newest(spans: list[_Span], step: int) -> Round:
    longer = [span for span in spans if span.stop - span.start > step]
    ahead = max(longer, key=lambda span: span.lane.order_at(span.stop - step), default=None)
    bound = ahead.lane.order_at(ahead.stop - step) if ahead else 0
    taken: Round = []
    for span in spans:
        high = span.stop - step if span is ahead else span.stop
        cut = span.lane.search(bound, max(span.stop - step - _TIES, span.start), high)
        if cut < span.stop:
            taken.append((span.lane, span.lane.slots(cut, span.stop)))
            span.stop = cut
    return taken
