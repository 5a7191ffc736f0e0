"""When each process started, on a clock that never steps: what durations and charts need.

Elapsed times already leave out the steps within a process. A step between the starts of two
processes shows against the counter that they share.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from flightrec.history.model import Record
from flightrec.merging.alignment import counter_of, wall_ns
from flightrec.merging.strands import Strand

#: Less is no step: the system may slew its clock by half of this share.
_LEAST_STEP_NS, _LEAST_STEP_SHARE = 1_000_000, 1e-3


def origins_of(offsets: Mapping[Strand, int]) -> dict[Strand, int]:
    """For each strand that has records, the time at which its elapsed time was 0."""
    boots: dict[object, list[tuple[Strand, Record, Record]]] = {}
    for strand, offset in offsets.items():
        if strand.oldest and strand.newest:
            ends = strand, strand.oldest, strand.newest
            boots.setdefault(counter_of(strand, offset), []).append(ends)
    origins = {}
    for members in boots.values():
        members.sort(key=lambda ends: ends[1].ticks or 0)
        corrections = _corrections([ends[1:] for ends in members])
        for (strand, oldest, _), correction in zip(members, corrections):
            origins[strand] = _origin(oldest) + correction + offsets[strand]
    return origins


def _origin(record: Record) -> int:
    return wall_ns(record) - record.elapsed_ns


def _ticks_between(early: Record, late: Record) -> int:
    return (late.ticks or 0) - (early.ticks or 0)


def _uncertainty(one: Record, other: Record) -> int:
    return (one.uncertainty_ns or 0) + (other.uncertainty_ns or 0)


def _corrections(ends: Sequence[tuple[Record, Record]]) -> Iterator[int]:
    """For each first and last record of one boot, what undoes the steps before the first."""
    first, last = max(ends, key=lambda pair: _ticks_between(*pair))
    span_ns = max(last.elapsed_ns - first.elapsed_ns, 1)
    rate = span_ns / max(_ticks_between(first, last), 1)
    doubt = _LEAST_STEP_SHARE + _uncertainty(first, last) / span_ns
    correction, before = 0, ends[0][0]
    witnessed: set[int] = set()  # exact, as a process ran through the step
    for oldest, newest in ends:
        passed = int(_ticks_between(before, oldest) * rate)
        step = wall_ns(oldest) - wall_ns(before) - passed
        slack = _LEAST_STEP_NS + passed * doubt + _uncertainty(before, oldest)
        if doubt < 1 and abs(step) > slack:
            estimate = correction - step
            correction = next((c for c in witnessed if abs(c - estimate) <= slack), estimate)
        yield correction
        witnessed.add(correction + _origin(oldest) - _origin(newest))
        before = oldest
