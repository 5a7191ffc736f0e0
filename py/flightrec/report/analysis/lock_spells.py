"""Waits and holds, from the thread tracer's records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flightrec.history.model import Record, Site
from flightrec.report.analysis.operations import ENDING_A_WAIT, Operation, number_in, operation_of

_TAKING = ("lock", "read-lock", "write-lock")
#: Each gives the waiter its mutex back.
_ENDING_A_CONDITION = ("wake", "timeout", "abandoned")


class Spell(NamedTuple):
    """A wait or a hold. Either of its records may lie outside those that were read."""

    is_wait: bool
    kind: str
    address: int
    thread: int | None
    begin: Record | None
    end: Record | None

    @property
    def duration_ns(self) -> int:
        """0 if a record is missing."""
        return self.end.elapsed_ns - self.begin.elapsed_ns if self.begin and self.end else 0


def caller_of(record: Record) -> int:
    """The return address of a lock operation."""
    return number_in(record, -1)


def change_of_hands(operation: Operation) -> str | None:
    """Whether it is a "take" or a "release" of a lock. A condition's are those of its mutex."""
    taking, releasing = (
        (_ENDING_A_CONDITION, "wait") if operation.has_mutex else (_TAKING, "unlock")
    )
    return (
        "take"
        if operation.action in taking
        else "release" * (operation.action == releasing) or None
    )


class Spells:
    """For one process."""

    def __init__(self) -> None:
        #: By address, the record with which a lock there was last made or destroyed.
        self.renewed: dict[int, Record] = {}
        self._operations: dict[Site, Operation | None] = {}
        self._waits: dict[int | None, Spell] = {}
        #: By address and thread; the count is that of recursive acquisitions.
        self._holds: dict[int, dict[int | None, tuple[Spell, int]]] = {}

    def finished(self, records: Iterable[Record]) -> Iterator[Spell]:
        """Each as it ends. A hold may lack its beginning."""
        for record in records:
            if operation := self.operation_of(record):
                yield from self._follow(record, operation)

    def operation_of(self, record: Record) -> Operation | None:
        if record.site not in self._operations:
            self._operations[record.site] = operation_of(record)
        return self._operations[record.site]

    def wait_of(self, thread: int | None) -> Spell | None:
        """Its present one."""
        return self._waits.get(thread)

    def holds_of(self, address: int) -> list[Spell]:
        """The present ones, as far as they began in these records."""
        return [hold for hold, _ in self._holds.get(address, {}).values()]

    def _follow(self, record: Record, operation: Operation) -> Iterator[Spell]:
        kind, action, thread = operation.kind, operation.action, record.thread
        address = number_in(record, 0)
        wait = self._waits.get(thread)
        if wait and wait.address == address and action in ENDING_A_WAIT:
            yield self._waits.pop(thread)._replace(end=record)
        if action == "wait":
            self._waits[thread] = Spell(True, kind, address, thread, record, None)
        if action in ("init", "destroy") and kind != "thread":
            self.renewed[address] = record
            self._holds.pop(address, None)
        elif change := change_of_hands(operation):
            if operation.has_mutex:
                kind, address = "mutex", number_in(record, 1)
            if change == "take":
                self._take(kind, address, record, shared=action == "read-lock")
            else:
                yield from self._release(kind, address, record)

    def _take(self, kind: str, address: int, record: Record, *, shared: bool) -> None:
        holders = self._holds.setdefault(address, {})
        new = Spell(False, kind, address, record.thread, record, None), 0
        hold, count = holders.get(record.thread, new)
        if not shared:  # another holder has died
            holders.clear()
        holders[record.thread] = hold, count + 1

    def _release(self, kind: str, address: int, record: Record) -> Iterator[Spell]:
        holders = self._holds.get(address, {})
        if record.thread not in holders:
            # It began before these records, unless somebody else has it and this is a mistake.
            if not holders or kind == "rwlock":
                yield Spell(False, kind, address, record.thread, None, record)
            return
        hold, count = holders.pop(record.thread)
        if count > 1:
            holders[record.thread] = hold, count - 1
            return
        if not holders:
            del self._holds[address]
        yield hold._replace(end=record)


class LongestSpells:
    """Each lock's longest finished wait and hold."""

    def __init__(self, records: Iterable[Record]) -> None:
        spells = Spells()
        longest: dict[tuple[bool, str, int], Spell] = {}
        for spell in spells.finished(records):
            known = longest.get(key := (spell.is_wait, spell.kind, spell.address))
            is_of_lock = spell.begin and spell.kind in ("mutex", "rwlock")
            if is_of_lock and (known is None or spell.duration_ns > known.duration_ns):
                longest[key] = spell
        ranked = sorted(longest.values(), key=lambda spell: -spell.duration_ns)
        self.waits = [spell for spell in ranked if spell.is_wait]
        self.holds = [spell for spell in ranked if not spell.is_wait]
        self.renewed = spells.renewed
