"""The longest times in which a history, or one thread, recorded nothing."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import islice
from operator import sub
from typing import NamedTuple

from flightrec.history.batches import Round
from flightrec.history.model import Record

_KEPT = 5


class Times(NamedTuple):
    """Elapsed times in the order of their records, and the differences between them."""

    each_ns: Sequence[int]
    gaps_ns: list[int]
    longest_gap_ns: int

    @classmethod
    def of(cls, each_ns: Sequence[int]) -> Times:
        gaps = list(map(sub, islice(each_ns, 1, None), each_ns))
        return cls(each_ns, gaps, max(gaps, default=0))


class Silences:
    """Between threads, time may lag behind order. So a silence begins with the latest in time."""

    def __init__(self) -> None:
        #: The record before and the record after each, the longest first.
        self.longest: list[tuple[Record, Record]] = []
        self.first: Record | None = None
        self.latest: Record | None = None

    def add(self, taken: Round, times: Times) -> None:
        if self.latest is None:
            self.first = self.latest = taken.record(0)
        earlier, each_ns = self.latest, times.each_ns
        shortest = _length(self.longest[-1]) if len(self.longest) == _KEPT else 0
        # No silence is longer than the gap that it ends with.
        ends = [0]
        if times.longest_gap_ns > shortest:
            ends += [end for end, gap in enumerate(times.gaps_ns, 1) if gap > shortest]
        latest_ns, latest, seen = earlier.elapsed_ns, -1, 0
        found = []
        for end in (*ends, taken.count):
            if passed := each_ns[seen:end]:
                most = sorted(passed)[-1]  # sooner than max, as they mostly rise
                if most >= latest_ns:
                    is_last = passed[-1] == most
                    latest_ns, latest = most, end - 1 - (0 if is_last else passed[::-1].index(most))
            seen = end
            if end < taken.count and each_ns[end] - latest_ns > shortest:
                found.append((latest_ns - each_ns[end], end, latest))

        def record(place: int) -> Record:
            return earlier if place < 0 else taken.record(place)

        self.longest += [(record(a), record(b)) for _, b, a in heapq.nsmallest(_KEPT, found)]
        self.longest = heapq.nlargest(_KEPT, self.longest, key=_length)
        self.latest = record(latest)


def _length(silence: tuple[Record, Record]) -> int:
    before, after = silence
    return after.elapsed_ns - before.elapsed_ns
