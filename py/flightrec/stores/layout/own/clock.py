"""Turns ticks into times. native/store/clock_lookup.c must choose the same segment."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.base.times.units import format_duration
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.tables import Tables

_WINDOW_NS = 10_000_000
_UNKNOWN_ERROR = (1 << 64) - 1
_MOST_SEGMENTS = 1 << 16
#: Outside what it was checked for, a segment may be off by this share of the distance.
_WANDER = 500
#: The kernel slews the clock by at most 500 ppm either way.
_MOST_DRIFT = 1000


class Segment(NamedTuple):
    """`struct frec_segment`."""

    ticks: int
    until: int
    wall_ns: int
    origin_ns: int
    rate: int
    error_ns: int

    @property
    def end(self) -> int:
        """Past the last tick that it was made for."""
        return self.until + ((_WINDOW_NS << 32) // self.rate if self.rate else 0) + 1

    def wall(self, ticks: int) -> int:
        distance = abs(ticks - self.ticks) * self.rate >> 32
        return self.wall_ns + distance if ticks >= self.ticks else self.wall_ns - distance

    def elapsed(self, ticks: Sequence[int]) -> list[int]:
        """For ticks from its own on."""
        start, rate, base = self.ticks, self.rate, self.wall_ns - self.origin_ns
        return [base + ((each - start) * rate >> 32) for each in ticks]


class Times(NamedTuple):
    """Columns for a column of ticks."""

    wall_ns: Sequence[int | None]
    elapsed_ns: Sequence[int]
    uncertainty_ns: Sequence[int | None]


class _Jump(NamedTuple):
    """The clock was set, or the machine slept, somewhere between two comparisons."""

    after: int  # ticks
    before: int
    size_ns: int


def _jump_between(one: Segment, other: Segment) -> _Jump | None:
    miss_ns = abs(one.wall(other.ticks) - other.wall_ns)
    silence_ns = max(other.ticks - one.until, 0) * one.rate >> 32
    drifted = miss_ns <= one.error_ns + other.error_ns + silence_ns // _MOST_DRIFT
    if not one.rate or (drifted and one.origin_ns == other.origin_ns):
        return None
    return _Jump(one.until, other.ticks, max(miss_ns, abs(other.origin_ns - one.origin_ns)))


class _Level(NamedTuple):
    segments: list[Segment]
    handovers: list[int]
    jumps: list[_Jump]
    whole: bool  # it reaches back to the start


def read_level(tables: Tables, address: int, depth: int) -> tuple[list[Segment], bool]:
    """Of the clock table at that address in a store."""
    level = tables.uncached(structs.CLOCK_LEVEL, address + depth * structs.CLOCK_LEVEL.size)
    if not 0 < level.capacity <= _MOST_SEGMENTS:
        return [], False
    size = min(level.count, level.capacity) * structs.SEGMENT.size
    data = tables.memory.read(level.segments, size)
    segments = [Segment(*row) for row in struct.iter_unpack(tables.abi.endian + "QQqqQQ", data)]
    if level.count < level.capacity:
        return segments, True
    next_written = level.count % level.capacity
    return segments[next_written + 1 :] + segments[:next_written], False


class Clock:
    """A clock table. Each level is read when it is first needed."""

    def __init__(
        self, read_level: Callable[[int], tuple[list[Segment], bool]], note: Callable[[str], None]
    ) -> None:
        """`read_level` gives the segments at a depth, and whether they reach back to the start."""
        self._read_level, self._note = read_level, note
        self._levels: dict[int, _Level] = {}

    def _level(self, depth: int) -> _Level:
        if depth not in self._levels:
            try:
                segments, whole = self._read_level(depth)
            except UnreadableError:
                segments, whole = [], False
            handovers = [min(one.end, other.ticks) for one, other in zip(segments, segments[1:])]
            jumps = list(filter(None, map(_jump_between, segments, segments[1:])))
            self._levels[depth] = _Level(segments, handovers, jumps, whole)
        return self._levels[depth]

    def _level_for(self, ticks: int) -> _Level | None:
        """The finest level that knows these ticks."""
        found = None
        for depth in range(structs.CLOCK_LEVELS):
            level = self._level(depth)
            if level.segments:
                found = level
                if level.whole or ticks >= level.segments[0].ticks:
                    break
        return found

    def segment(self, ticks: int, *, later_by: int = 0) -> Segment:
        """The finest segment that knows these ticks, or one that follows it."""
        level = self._level_for(ticks)
        if level is None:
            self._note("the clock table is unreadable, so times are unknown")
            return Segment(0, 1 << 64, 0, 0, 0, _UNKNOWN_ERROR)
        index = bisect_right(level.handovers, ticks) + later_by
        return level.segments[min(index, len(level.segments) - 1)]

    def covering(self, least: int, most: int) -> Segment | None:
        """The segment that all these ticks lie in, if there is one."""
        segment = self.segment(least)
        fits = segment.ticks <= least and most < segment.end and segment == self.segment(most)
        return segment if fits and segment.wall_ns >= segment.origin_ns else None

    def times(self, ticks: Sequence[int]) -> Times:
        least, most = min(ticks), max(ticks)
        segment = self.covering(least, most)
        if segment is None:
            if len(ticks) == 1:
                return self._widened(self._time_outside(least), ticks, least, most)
            half = len(ticks) // 2
            early, late = self.times(ticks[:half]), self.times(ticks[half:])
            return Times._make([*one, *other] for one, other in zip(early, late))
        elapsed = segment.elapsed(ticks)
        if not segment.wall_ns:
            return Times([None] * len(ticks), elapsed, [None] * len(ticks))
        error = None if segment.error_ns == _UNKNOWN_ERROR else segment.error_ns
        times = Times(list(map(segment.origin_ns.__add__, elapsed)), elapsed, [error] * len(ticks))
        return self._widened(times, ticks, least, most)

    def _widened(self, times: Times, ticks: Sequence[int], least: int, most: int) -> Times:
        """Nothing tells on which side of a jump the records just before a comparison lie."""
        level = self._level_for(least)
        jumps = level.jumps if level else []
        first = max(bisect_right(jumps, (least,)) - 1, 0)
        for after, before, size_ns in jumps[first : bisect_right(jumps, (most,))]:
            if least < before:
                errors = [
                    error + size_ns if error is not None and after < each < before else error
                    for each, error in zip(ticks, times.uncertainty_ns)
                ]
                if errors != times.uncertainty_ns:
                    self._note(
                        f"the system's clock jumped by {format_duration(size_ns)}, so the time of "
                        "day of the records around the jump may be off by that much"
                    )
                times = times._replace(uncertainty_ns=errors)
        return times

    def _time_outside(self, ticks: int) -> Times:
        segment = self.segment(ticks)
        wall_ns = segment.wall(ticks)
        distance_ns = max(segment.ticks - ticks, ticks - segment.end, 0) * segment.rate >> 32
        # Far before the oldest segment, steps of the clock are forgotten.
        forgotten = ticks < segment.ticks and distance_ns > 100 * _WINDOW_NS
        # And far after the newest comparison, they have not been looked for.
        unchecked = ticks > segment.end and distance_ns > _WINDOW_NS
        known = segment.error_ns != _UNKNOWN_ERROR and not (forgotten or unchecked)
        error = segment.error_ns + distance_ns // _WANDER + 1 if known else None
        return Times([wall_ns], [max(wall_ns - segment.origin_ns, 0)], [error])

    def steps(self) -> list[int]:
        """The ticks from which the wall clock had been set to another time."""
        found: set[int] = set()
        for depth in range(structs.CLOCK_LEVELS):
            segments, handovers, _, whole = self._level(depth)
            pairs = zip(segments, segments[1:], handovers)
            found.update(at for one, other, at in pairs if one.origin_ns != other.origin_ns)
            if whole:
                break
        return sorted(found)
