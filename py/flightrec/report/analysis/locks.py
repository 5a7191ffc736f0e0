"""Who holds and who waits for each lock, and the cycles among them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from flightrec.report.analysis.lock_tables import Contention, LockTable, Use

_MOST_TABLES = 4095


@dataclass
class Lock:
    """Anything that is held or waited for. Only mutexes and read-write locks have holders."""

    kind: str
    address: int
    holders: list[Use] = field(default_factory=list)
    waiters: list[Use] = field(default_factory=list)


class Step(NamedTuple):
    """One thread's wait, and the thread without which it cannot end."""

    wait: Use
    blocker: int
    #: The blocker's hold, or the wait of a writer that goes first. None for a join.
    cause: Use | None = None
    queued: bool = False


class LockState:
    """What the tables of a process say together."""

    def __init__(self, tables: Sequence[LockTable]) -> None:
        self.tables = {table.thread: table for table in tables}
        self._all_tables = tables
        self._locks: dict[tuple[str, int], Lock] = {}
        for table in tables:
            for hold in table.holds:
                if not _is_released_for_wait(hold, table.wait):
                    self._lock(hold).holders.append(hold)
            if table.wait:
                self._lock(table.wait).waiters.append(table.wait)
        for lock in self._locks.values():
            lock.waiters.sort(key=_since)
            lock.holders = _present_holders(lock.holders)

    @property
    def locks(self) -> list[Lock]:
        """Those with a holder and waiters first, then the oldest."""
        return sorted(
            self._locks.values(),
            key=lambda lock: (
                not (lock.holders and lock.waiters),
                min(map(_since, lock.holders + lock.waiters)),
            ),
        )

    def life_of(self, thread: int) -> str:
        return self.tables[thread].life if thread in self.tables else "exited"

    def thread_with_handle(self, handle: int) -> int | None:
        """The thread that a pthread_t means. Ended ones may have had the same."""
        owners = [table for table in self._all_tables if table.handle == handle]
        living = [table for table in owners if table.life == "running" or table.wait]
        return next((table.thread for table in living or owners), None)

    def deadlocks(self) -> list[list[Step]]:
        """Cycles of waits: enough of them to show every thread that is in one."""
        waits = sorted((table.wait for table in self.tables.values() if table.wait), key=_since)
        steps = {wait.thread: list(self._steps(wait)) for wait in waits}
        cycles: list[list[Step]] = []
        shown: set[int] = set()
        for thread in steps:
            if thread not in shown and (cycle := _shortest_cycle(thread, steps)):
                cycles.append(cycle)
                shown.update(step.blocker for step in cycle)
        return cycles

    def contention(self) -> list[Contention]:
        """Finished waits of all threads, by lock, the longest total first."""
        totals: dict[tuple[str, int], Contention] = {}
        for each in (each for table in self._all_tables for each in table.contended):
            known = totals.get((each.kind, each.address))
            if known:
                longer = max(known, each, key=lambda entry: entry.longest_ns)
                waits, total_ns = known.waits + each.waits, known.total_ns + each.total_ns
                totals[each.kind, each.address] = longer._replace(waits=waits, total_ns=total_ns)
            else:
                totals[each.kind, each.address] = each
        return sorted(totals.values(), key=lambda entry: -entry.total_ns)

    def notes(self) -> Iterator[str]:
        """What did not fit in the tables."""
        for table in self._all_tables:
            if table.untracked:
                yield (
                    f"thread {table.thread} holds {table.untracked} more locks than its table has "
                    "room for: they show no holder, and a deadlock through them is not found"
                )
        if len(self._all_tables) >= _MOST_TABLES:
            yield f"only {_MOST_TABLES:,} threads have tables, so the locks of any more are missing"
        if evicted := sum(table.evicted_contention for table in self._all_tables):
            yield f"{evicted:,} waits for the less contended locks are not counted"

    def _lock(self, use: Use) -> Lock:
        return self._locks.setdefault((use.kind, use.address), Lock(use.kind, use.address))

    def _steps(self, wait: Use) -> Iterator[Step]:
        if wait.kind == "thread":
            if (joined := self.thread_with_handle(wait.address)) is not None:
                yield Step(wait, joined)
        elif wait.kind == "condition":
            # Signalled or not, it cannot return until it has its mutex back.
            mutex = self._locks.get(("mutex", wait.partner))
            for hold in mutex.holders if mutex else ():
                if hold.thread != wait.thread:
                    yield Step(wait._replace(timed=False), hold.thread, hold)
        else:
            lock = self._lock(wait)
            holds = [hold for hold in lock.holders if not wait.mode == hold.mode == "read"]
            yield from (Step(wait, hold.thread, hold) for hold in holds)
            if wait.mode == "read" and wait.partner and lock.holders and not holds:
                writers = (other for other in lock.waiters if other.mode == "write")
                yield from (Step(wait, other.thread, other, queued=True) for other in writers)


def _since(use: Use) -> tuple[int, int]:
    return use.order or 0, use.elapsed_ns


def _is_released_for_wait(hold: Use, wait: Use | None) -> bool:
    """A condition's waiter keeps its mutex in the table, to have it there when it is cancelled."""
    if wait is None or wait.kind != "condition":
        return False
    return (wait.partner, wait.thread) == (hold.address, hold.thread) and hold.depth <= 1


def _present_holders(holds: list[Use]) -> list[Use]:
    """A running process is not read in an instant, so an exclusive lock may seem to have two."""
    present: list[Use] = []
    for hold in sorted(holds, key=_since):
        shares = hold.mode == "read" and all(other.mode == "read" for other in present)
        present = [*present, hold] if shares else [hold]
    return present


def _shortest_cycle(start: int, steps: dict[int, list[Step]]) -> list[Step] | None:
    reached_by: dict[int, Step] = {}
    pending = deque([start])
    while pending and start not in reached_by:
        for step in steps.get(pending.popleft(), ()):
            if step.blocker not in reached_by:
                reached_by[step.blocker] = step
                pending.append(step.blocker)
    if start not in reached_by:
        return None
    cycle = [reached_by[start]]
    while cycle[-1].wait.thread != start:
        cycle.append(reached_by[cycle[-1].wait.thread])
    return cycle[::-1]
