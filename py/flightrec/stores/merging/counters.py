"""Which strands read one counter, so that their ticks can be compared.

A boot usually has one. But a time namespace shifts the monotonic clock, and the cycle counter may
start again after a suspend. Either shows as ticks that disagree with the wall clock; so does a step
of the wall clock, but then the ticks still agree with the time since the boot.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from flightrec.history.model import Record
from flightrec.stores.merging.strands import Strand

#: Less is no step: the system may slew its clock by half of this share.
LEAST_STEP_NS, _LEAST_STEP_SHARE = 1_000_000, 1e-3


class Counters(NamedTuple):
    #: Each is in the order of its strands' first ticks.
    groups: list[list[Strand]]
    #: Whether some boot has more than one.
    are_split: bool


class Rate(NamedTuple):
    """Nanoseconds for each tick, and by what share that may be off."""

    ns: float
    doubt: float

    @classmethod
    def of(cls, strands: Iterable[Strand]) -> Rate:
        first, last = max((each.ends for each in strands), key=lambda ends: ticks_between(*ends))
        if _counts_nanoseconds(first):
            return cls(1.0, _LEAST_STEP_SHARE)
        span_ns = max(last.elapsed_ns - first.elapsed_ns, 1)
        doubt = _LEAST_STEP_SHARE + uncertainty(first, last) / span_ns
        return cls(span_ns / max(ticks_between(first, last), 1), doubt)

    def allows(self, one: Record, other: Record, between_ns: int) -> bool:
        """Whether so much time may have passed between these records' ticks."""
        passed = ticks_between(one, other) * self.ns
        ahead = between_ns if passed >= 0 else -between_ns
        most = abs(passed) * (1 + self.doubt) if self.doubt < 1 else math.inf
        slack = LEAST_STEP_NS + uncertainty(one, other)
        return abs(passed) * max(1 - self.doubt, 0) - slack <= ahead <= most + slack


def wall_ns(record: Record) -> int:
    if record.time_ns is not None:
        return record.time_ns
    return (record.origin.process.start_ns or 0) + record.elapsed_ns


def ticks_between(early: Record, late: Record) -> int:
    return (late.ticks or 0) - (early.ticks or 0)


def uncertainty(one: Record, other: Record) -> int:
    return (one.uncertainty_ns or 0) + (other.uncertainty_ns or 0)


def has_ticks(strand: Strand) -> bool:
    """Those of a process that lived through a reset are of no use."""
    oldest, newest = strand.ends
    went_back = ticks_between(oldest, newest) < 0 and wall_ns(newest) > wall_ns(oldest)
    return oldest.ticks is not None and not went_back


def counters_of(offsets: Mapping[Strand, int]) -> Counters:
    """For the strands that have records. `offsets` are added to wall clocks."""
    boots: dict[object, list[Strand]] = {}
    for strand, offset in offsets.items():
        if strand.oldest:
            boots.setdefault(_boot_of(strand, offset), []).append(strand)
    groups = [group for members in boots.values() for group in _split(members)]
    return Counters(groups, len(groups) > len(boots))


def _boot_of(strand: Strand, offset: int) -> object:
    process = strand.process
    # A program's own clock comes with no uncertainty, and is common to nobody.
    is_checked = any(each.uncertainty_ns is not None for each in strand.ends)
    if process.boot_id and is_checked and has_ticks(strand):
        return process.boot_id, _counts_nanoseconds(strand.ends.oldest), offset
    return strand


def _counts_nanoseconds(record: Record) -> bool:
    return record.origin.process.clock.startswith("monotonic")


def _split(strands: Sequence[Strand]) -> list[list[Strand]]:
    rate = Rate.of(strands)
    groups: list[list[Strand]] = []
    latest: list[Strand] = []  # of each group: it may have run through a step of the wall clock
    for strand in sorted(strands, key=lambda each: each.ends.oldest.ticks or 0):
        for index, group in enumerate(groups):
            if any(_agree(each, strand, rate) for each in (group[-1], latest[index])):
                group.append(strand)
                latest[index] = max(
                    latest[index], strand, key=lambda each: each.ends.newest.ticks or 0
                )
                break
        else:
            groups.append([strand])
            latest.append(strand)
    return groups


def _agree(earlier: Strand, later: Strand, rate: Rate) -> bool:
    pairs = product(earlier.ends, later.ends)
    if any(rate.allows(one, other, wall_ns(other) - wall_ns(one)) for one, other in pairs):
        return True
    one, other = earlier.ends.oldest, later.ends.oldest
    then, now = _since_boot(one), _since_boot(other)
    if then is not None and now is not None:
        return rate.allows(one, other, now - then)
    if _counts_nanoseconds(one):
        return False
    # The first release stored no uptime. After a reset, tick 0 lies after the other's record.
    return wall_ns(one) - (one.ticks or 0) * rate.ns < wall_ns(other)


def _since_boot(record: Record) -> int | None:
    process = record.origin.process
    may_have_moved = process.ancestors and _counts_nanoseconds(record)  # to a new namespace
    if process.uptime_ns is None or may_have_moved:
        return None
    return process.uptime_ns + record.elapsed_ns
