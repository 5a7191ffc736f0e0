"""A group of slots as a batch of records."""

from __future__ import annotations

from collections.abc import Sequence

from flightrec.history.batches import Batch, Column, is_constant
from flightrec.history.model import RecorderInfo
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.arguments import Arguments
from flightrec.stores.layout.own.clock import Clock, Segment
from flightrec.stores.layout.own.groups import Group
from flightrec.stores.layout.own.untimed import Neighbours

_THREAD_ID = (1 << structs.THREAD_BITS) - 1


class StoredBatch(Batch):
    def __init__(
        self,
        origin: RecorderInfo,
        group: Group,
        clock: Clock,
        arguments: Arguments,
        neighbours: Neighbours | None,
    ) -> None:
        super().__init__(origin, group.stored.site, group.count)
        self.kinds = group.stored.kinds
        self._group, self._clock = group, clock
        self._arguments, self._neighbours = arguments, neighbours
        #: By how many ticks each untimed record may be off.
        self._doubts: Sequence[int] = ()
        self._stretch: tuple[int, int, Segment | None] | None = None

    def read(self, field: str) -> Column:
        group = self._group
        if field == "order":
            return group.orders
        if field == "args":
            return self._arguments.columns(group)
        if field == "suborder":
            return group.suborders or [0] * self.count
        if field == "error":
            return group.errors or [0] * self.count
        if field == "extras":
            return self._arguments.extras(group) if group.has_extras else [None] * self.count
        if field == "ticks":
            ticks = group.field("ticks")
            if group.untimed and self._neighbours:
                ticks, self._doubts = self._neighbours.place(group.orders, ticks)
            return ticks
        if field == "elapsed_ns" and (segment := self._covered()[2]):
            return segment.elapsed(self.column("ticks"))
        self._columns.update(self._tags() if field in ("thread", "depth") else self._times())
        return self._columns[field]

    def _tags(self) -> dict[str, Column]:
        tags, shift = self._group.tags, structs.THREAD_BITS
        if is_constant(tags):
            thread, depth = tags[0] & _THREAD_ID, tags[0] >> shift
            return {"thread": [thread] * self.count, "depth": [depth] * self.count}
        if not max(tags) >> shift:
            return {"thread": tags, "depth": [0] * self.count}
        return {"thread": [t & _THREAD_ID for t in tags], "depth": [t >> shift for t in tags]}

    def _times(self) -> dict[str, Column]:
        ticks = self.column("ticks")
        wall_ns, elapsed_ns, uncertainty_ns = self._clock.times(ticks)
        if self._doubts:
            covering = self._covered()[2]
            rates = [(covering or self._clock.segment(each)).rate for each in ticks]
            uncertainty_ns = [
                None if doubt < 0 or error is None else error + (doubt * rate >> 32) + 1
                for doubt, rate, error in zip(self._doubts, rates, uncertainty_ns)
            ]
        return {"time_ns": wall_ns, "elapsed_ns": elapsed_ns, "uncertainty_ns": uncertainty_ns}

    def _covered(self) -> tuple[int, int, Segment | None]:
        """The least and the most ticks, and the segment that they all lie in."""
        if self._stretch is None:
            ticks = sorted(self.column("ticks"))  # sooner than min and max, as they mostly rise
            self._stretch = ticks[0], ticks[-1], self._clock.covering(ticks[0], ticks[-1])
        return self._stretch

    def elapsed_range(self) -> tuple[int, int]:
        least, most, segment = self._covered()
        if segment is None:
            return super().elapsed_range()
        return segment.wall(least) - segment.origin_ns, segment.wall(most) - segment.origin_ns

    def elapsed_in(self, unit_ns: int, plus: int) -> Sequence[int]:
        least, most, segment = self._covered()
        if segment is None:
            return super().elapsed_in(unit_ns, plus)
        # Dividing by multiplying, with so many bits that the rounding never reaches the result.
        divisor = unit_ns << 32
        shift = (divisor * (most - least + 2)).bit_length() if unit_ns > 1 else 32
        start = (segment.wall_ns - segment.origin_ns << 32) + (least - segment.ticks) * segment.rate
        factor = -(-(segment.rate << shift) // divisor)
        base = -(-(start << shift) // divisor) - least * factor + (plus << shift)
        return [each * factor + base >> shift for each in self.column("ticks")]

    def picked(self, rows: Sequence[int]) -> Batch:
        group = self._group.picked(rows)
        return StoredBatch(self.origin, group, self._clock, self._arguments, self._neighbours)
