"""Gives every record a position on one scale, which rises with true time as far as that is known.

Where processes read one counter, one rising function of it places them all, whatever their
wall clocks did. That function follows the wall clock, which is all that hosts share.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence

from flightrec.history.base import Window
from flightrec.history.model import TEXT_LOG, Record
from flightrec.history.numbers import key_before
from flightrec.stores.merging.counters import has_ticks, wall_ns
from flightrec.stores.merging.strands import Strand

#: Positions lie above this, and order numbers below it.
FIRST_POSITION = 1 << 63
#: Positions are finer than nanoseconds, so that each tick has its own even where time stands still.
_FINEST_SHIFT = 10
_SAMPLES_IN_BOOT = 64

Placer = Callable[[Record], int]


def placers(
    groups: Sequence[Sequence[Strand]], offsets: Mapping[Strand, int]
) -> dict[Strand, Placer]:
    """Each group reads one counter. `offsets` are added to wall clocks."""
    boots = dict(enumerate(groups))
    points = {
        boot: sorted(
            (record.ticks or 0, wall_ns(record) + offsets[strand])
            for strand in members
            for record in _landmarks(strand, _SAMPLES_IN_BOOT // len(members) * (len(boots) > 1))
        )
        for boot, members in boots.items()
    }
    times = [time for pairs in points.values() for _, time in pairs] or [0]
    start = min(times)
    shift = min(max(60 - (max(times) - start).bit_length(), 0), _FINEST_SHIFT)
    base = FIRST_POSITION + (1 << 60) - (start << shift)
    found: dict[Strand, Placer] = {}
    for boot, members in boots.items():
        if members[0].process.layout == TEXT_LOG:
            placer = _by_latest_time(base + (offsets[members[0]] << shift), shift)
        elif has_ticks(members[0]):
            placer = _by_ticks([(ticks, base + (time << shift)) for ticks, time in points[boot]])
        else:
            placer = _by_wall_clock(base + (offsets[members[0]] << shift), shift)
        found.update(dict.fromkeys(members, placer))
    return found


def _landmarks(strand: Strand, samples: int) -> Iterator[Record]:
    """Its ends, both sides of each step of its clock, and some records between, for drift."""
    assert strand.oldest and strand.newest
    yield from (strand.oldest, strand.newest)
    low, high = strand.oldest.order, strand.newest.order
    breaks = strand.time_breaks()
    spread = {(low + (high - low) * n // (samples + 1), 0) for n in range(1, samples + 1)}
    streams = (
        *(strand.records(Window(first=key)) for key in (*breaks, *spread)),
        *(strand.records(Window(last=key_before(key)), reverse=True) for key in breaks),
    )
    for stream in streams:
        if record := next(stream, None):
            yield record


def _by_wall_clock(base: int, shift: int) -> Placer:
    return lambda record: base + (wall_ns(record) << shift)


def _by_latest_time(base: int, shift: int) -> Placer:
    """A log's ticks are the latest time that it has shown so far."""
    return lambda record: base + ((record.ticks or wall_ns(record)) << shift)


def _by_ticks(points: list[tuple[int, int]]) -> Placer:
    """Straight lines between the points. Where the clock went back, it all but stands still."""
    ticks, positions = ([first] for first in points[0])
    for at, position in points:
        if at > ticks[-1]:
            positions.append(max(position, positions[-1] + at - ticks[-1]))
            ticks.append(at)
    lines = [(ticks[0], positions[0], 1, 1)]
    for index in range(1, len(ticks)):
        rise, run = positions[index] - positions[index - 1], ticks[index] - ticks[index - 1]
        lines.append((ticks[index - 1], positions[index - 1], rise, run))
    lines.append((ticks[-1], positions[-1], 1, 1))

    def place(record: Record) -> int:
        at = record.ticks or 0
        start, position, rise, run = lines[bisect_right(ticks, at)]
        return position + (at - start) * rise // run

    return place
