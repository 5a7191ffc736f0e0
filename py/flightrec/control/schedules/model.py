"""A schedule, whatever it was read from. native/tracers/schedule/stored.h has the numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

NO_THREAD = 0xFFFFFFFF
#: A turn as it is stored, and the fields of a run's word.
TURN_SHAPE = "QQIBBBBBBB5x8Q"
RUN_LONGEST, RUN_THREAD_SHIFT, RUN_ORDER_SHIFT = 0xFF, 16, 32


class Why(IntEnum):
    """How a turn ended."""

    RUNNING = 0  # it did not
    PREEMPTED = 1
    BLOCKED = 2
    YIELDED = 3
    ENDED = 4
    OUTSIDE = 5  # in a system call, or in a long stretch without a point


class Verdict(IntEnum):
    NONE = 0
    DEADLOCK = 1
    DIVERGED = 2
    OUTRUN = 3  # the run went on past the end of the schedule that it followed


class Turn(NamedTuple):
    """A stretch in which one thread ran."""

    thread: int
    steps: int  # points passed; in a schedule that is not serial, records
    order: int = 0  # the next order number when it began
    timed_out: bool = False  # it began with the end of a sleep or a timeout
    why: Why = Why.RUNNING
    what: str = ""  # the point at which it ended, in words
    #: The return addresses there. Only the first is certain, unless they were `unwound`, as they
    #: are in a run that follows a schedule.
    frames: tuple[int, ...] = ()
    unwound: bool = False


class Thread(NamedTuple):
    """Threads of two runs are the same if their creators are, and made them in the same turn."""

    parent: int | None
    tid: int | None


@dataclass(frozen=True)
class Schedule:
    """Serial if the threads ran one at a time; else it only says who took each order number."""

    serial: bool
    threads: tuple[Thread, ...]  # by number; the main thread is 0
    serial_turns: tuple[Turn, ...] = field(default=(), repr=False)
    #: The stored words of a schedule that is not serial, by rising order. There may be millions.
    runs: Sequence[int] = field(default=(), repr=False)
    first_order: int = 1
    exit_order: int = 0  # of a serial one: the next order number when the program exited
    lineage: int = 0  # tells a forked child from its parent and its siblings
    full: bool = False
    seed: int = 0
    verdict: Verdict = Verdict.NONE
    message: str = ""
    program: str | None = None
    arguments: tuple[str, ...] | None = None

    @property
    def turns(self) -> Sequence[Turn]:
        if self.serial:
            return self.serial_turns
        return [
            Turn(run >> RUN_THREAD_SHIFT & 0xFFFF, run & RUN_LONGEST, run >> RUN_ORDER_SHIFT)
            for run in self.runs
        ]

    def with_turns(self, turns: Iterable[Turn]) -> Schedule:
        """A serial schedule with other turns, to be followed leniently."""
        return replace(self, serial_turns=tuple(turns), verdict=Verdict.NONE, message="")
