"""What a thread waited for, and who kept it waiting."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from flightrec.history.base import Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import key_before
from flightrec.report.analysis.explaining.subject import Reading
from flightrec.report.analysis.lock_spells import Spell, Spells, change_of_hands
from flightrec.report.analysis.lock_tables import lock_tables
from flightrec.report.analysis.operations import (
    belongs_to_thread_tracer,
    lock_records,
    operation_of,
    overwritten_uses,
)
from flightrec.report.analysis.wakeups import Wakeups

#: So many records back, we look for where a lock was taken.
_FARTHEST_BACK = 65536


class Overlap(NamedTuple):
    """The part of a hold during which the thread waited for it."""

    length_ns: int
    start_ns: int
    hold: Spell
    wait: Spell


class Waited(NamedTuple):
    """The part of a wait that lies in the time to be explained."""

    length_ns: int
    start_ns: int
    wait: Spell


@dataclass
class Awaited:
    """One object, and the thread's waits for it."""

    kind: str
    address: int
    waits: list[Waited] = field(default_factory=list)
    held_ns: Counter[int | None] = field(default_factory=Counter)
    longest: dict[int | None, Overlap] = field(default_factory=dict)
    #: By the order of a wait, the record that ended it.
    wakers: dict[int, Record] = field(default_factory=dict)

    @property
    def total_ns(self) -> int:
        return sum(each.length_ns for each in self.waits)


class Waits:
    """Of one thread, between two of its records."""

    def __init__(
        self, reading: Reading, thread: int, first: Key, last: Key | None, times: tuple[int, int]
    ) -> None:
        self._reading, self._thread, self._first, self._last = reading, thread, first, last
        self._start_ns, self._end_ns = times
        self.recorders = list(filter(belongs_to_thread_tracer, reading.history.recorders))
        self.awaited: dict[tuple[str, int], Awaited] = {}
        self._spells = Spells()
        #: The holds that ended during the thread's present wait.
        self._released: defaultdict[int, list[Spell]] = defaultdict(list)
        self._wakers: dict[int, Record] = {}
        self._changed_hands: set[int] = set()
        if self.recorders:
            self._gather()

    def where_taken(self, hold: Spell) -> Record | None:
        return hold.begin or self._taken_earlier(hold.address, hold.thread)

    def _taken_earlier(self, address: int, thread: int | None = None) -> Record | None:
        """The record that took a lock, if that is the last to have changed hands before ours."""
        earlier = self._reading.records(self.recorders, None, key_before(self._first), back=True)
        for record in islice(earlier, _FARTHEST_BACK):
            if address in record.args[:2] and thread in (None, record.thread):
                operation = self._spells.operation_of(record)
                change = operation and change_of_hands(operation)
                if change:
                    return record if change == "take" else None
        return None

    def is_undestroyed(self, address: int, order: int) -> bool:
        """Whether the records show that a lock is still the one that it was then."""
        later = lock_records(self._reading.history, Window(first=(order, 0)))
        for count, record in enumerate(later):
            operation = operation_of(record) if record.args[:1] == (address,) else None
            if count > _FARTHEST_BACK or (operation and operation.action in ("init", "destroy")):
                return False
        return True

    def _gather(self) -> None:
        for spell in self._spells.finished(self._records()):
            wait = self._spells.wait_of(self._thread)
            if not spell.is_wait:
                self._changed_hands.add(spell.address)
            if spell.is_wait and spell.thread == self._thread:
                self._add(spell)
            elif wait and not spell.is_wait and spell.address == wait.address:
                self._released[spell.address].append(spell)
        if wait := self._spells.wait_of(self._thread):
            self._add(wait)

    def _records(self) -> Iterator[Record]:
        wakeups: Wakeups[Record] = Wakeups()
        yield from self._lasting()
        for record in self._reading.records(self.recorders, self._first, self._last):
            operation = self._spells.operation_of(record)
            waker = operation and wakeups.follow(record, operation, record)
            if waker and (wait := self._spells.wait_of(record.thread)) and wait.begin:
                self._wakers[wait.begin.order] = waker
            yield record

    def _lasting(self) -> list[Record]:
        """The holds and waits that still last, and began before the records that will be read."""
        history = self._reading.history
        locks = [each for each in self.recorders if each.name == "locks"]
        oldest = history.oldest(Window(locks, self._first))
        before = oldest.order if oldest else 1 << 64
        uses = overwritten_uses(lock_tables(history), locks[0], before) if locks else []
        return [each for each in uses if self._last is None or each.key <= self._last]

    def _add(self, wait: Spell) -> None:
        assert wait.begin
        start_ns = max(wait.begin.elapsed_ns, self._start_ns)
        end_ns = min(wait.end.elapsed_ns, self._end_ns) if wait.end else self._end_ns
        holds = [*self._released.pop(wait.address, ()), *self._spells.holds_of(wait.address)]
        key = wait.kind, wait.address
        # A wait that gave up has seen neither end of the hold.
        if not holds and wait.kind == "mutex" and key not in self.awaited:
            is_untouched = wait.address not in self._changed_hands
            taken = self._taken_earlier(wait.address) if is_untouched else None
            holds = [Spell(False, *key, taken.thread, taken, None)] if taken else []
        waker = self._wakers.pop(wait.begin.order, None)
        self._wakers.clear()
        if end_ns <= start_ns:
            return
        awaited = self.awaited.setdefault(key, Awaited(*key))
        awaited.waits.append(Waited(end_ns - start_ns, start_ns, wait))
        if waker:
            awaited.wakers[wait.begin.order] = waker
        for hold in holds:
            since_ns = max(hold.begin.elapsed_ns, start_ns) if hold.begin else start_ns
            until_ns = min(hold.end.elapsed_ns, end_ns) if hold.end else end_ns
            if until_ns > since_ns and not (wait.end and hold.thread == self._thread):
                awaited.held_ns[hold.thread] += until_ns - since_ns
                known = awaited.longest.get(hold.thread)
                if known is None or until_ns - since_ns > known.length_ns:
                    awaited.longest[hold.thread] = Overlap(
                        until_ns - since_ns, since_ns, hold, wait
                    )
