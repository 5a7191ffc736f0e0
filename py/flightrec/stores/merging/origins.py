"""When each process started, on a clock that never steps: what durations and charts need.

Elapsed times already leave out the steps within a process. A step between the starts of two
processes shows against the counter that they share.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from flightrec.history.model import Record
from flightrec.stores.merging.counters import (
    LEAST_STEP_NS,
    Rate,
    ticks_between,
    uncertainty,
    wall_ns,
)
from flightrec.stores.merging.strands import Strand


def origins_of(
    groups: Sequence[Sequence[Strand]], offsets: Mapping[Strand, int]
) -> dict[Strand, int]:
    """The time at which each strand's elapsed time was 0. Each group reads one counter."""
    return {
        strand: _origin(strand.ends.oldest) + correction + offsets[strand]
        for members in groups
        for strand, correction in zip(members, _corrections(members))
    }


def _origin(record: Record) -> int:
    return wall_ns(record) - record.elapsed_ns


def _corrections(strands: Sequence[Strand]) -> Iterator[int]:
    """For each strand of one counter, what undoes the steps before its first record."""
    rate, doubt = Rate.of(strands)
    correction, before = 0, strands[0].ends.oldest
    witnessed: set[int] = set()  # exact, as a process ran through the step
    for oldest, newest in (each.ends for each in strands):
        passed = int(ticks_between(before, oldest) * rate)
        step = wall_ns(oldest) - wall_ns(before) - passed
        slack = LEAST_STEP_NS + passed * doubt + uncertainty(before, oldest)
        if doubt < 1 and abs(step) > slack:
            estimate = correction - step
            correction = next((c for c in witnessed if abs(c - estimate) <= slack), estimate)
        yield correction
        witnessed.add(correction + _origin(oldest) - _origin(newest))
        before = oldest
