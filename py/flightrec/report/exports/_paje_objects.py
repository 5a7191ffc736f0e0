"""The states and variables of a process's mutexes, conditions, barriers and semaphores.

A lock is taken while it has a holder; the others, while a thread waits for them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flightrec.history.model import Record
from flightrec.report.analysis.operations import Operation
from flightrec.report.exports._paje_file import DESTROY, SET_STATE, SET_VARIABLE, PajeFile

_LOCKS = ("mutex", "rwlock")


class _Object:
    __slots__ = ("alias", "holders", "kind", "taken", "value", "waiters")

    def __init__(self, alias: str, kind: str) -> None:
        self.alias = alias
        self.kind = kind
        self.taken: bool | None = None
        self.holders: list[int | None] = []  # once for each acquisition
        self.waiters: set[int | None] = set()
        self.value: int | None = None  # a semaphore's, if its beginning was seen


class Objects:
    """Each public method follows one kind of operation."""

    def __init__(
        self, file: PajeFile, process: str, name_of: Callable[[Record, str, int], str]
    ) -> None:
        self._file = file
        self._process = process
        self._name_of = name_of
        self._objects: dict[Any, _Object] = {}

    def init(self, record: Record, kind: str, stamp: str) -> None:
        found = self._at(record, kind, stamp)
        found.holders.clear()
        self._show(found, stamp, False)
        if kind == "semaphore" and isinstance(record.args[1], int):
            found.value = record.args[1]
            self._add_to_value(found, stamp, 0)

    def destroy(self, record: Record, kind: str, stamp: str) -> None:
        if found := self._objects.pop(record.args[0], None):
            self._file.lines.append(f"{DESTROY} {stamp} {found.kind} {found.alias}")

    def wait(self, record: Record, kind: str, stamp: str) -> None:
        found = self._at(record, kind, stamp)
        found.waiters.add(record.thread)
        self._show_waiters(found, stamp)
        if found.taken is None:  # its holder's record has been overwritten
            self._show(found, stamp, True)
        if kind == "condition":
            self._release(self._at(record, "mutex", stamp, 1), record, stamp)

    def lock(self, record: Record, kind: str, stamp: str, argument: int = 0) -> None:
        found = self._at(record, kind, stamp, argument)
        if found.waiters:
            self._stop_waiting(found, record, stamp)
        if kind == "mutex" and found.holders and found.holders[0] != record.thread:
            found.holders.clear()  # its owner died
        found.holders.append(record.thread)
        self._show(found, stamp, True)

    def unlock(self, record: Record, kind: str, stamp: str) -> None:
        self._release(self._at(record, kind, stamp), record, stamp)

    def refuse(self, record: Record, kind: str, stamp: str) -> None:
        """The release that was recorded just before did not happen."""
        found = self._at(record, kind, stamp)
        self._add_to_value(found, stamp, -1)
        if found.holders:
            self._show(found, stamp, True)

    def leave(self, record: Record, kind: str, stamp: str) -> None:
        self._stop_waiting(self._at(record, kind, stamp), record, stamp)

    def wake(self, record: Record, kind: str, stamp: str) -> None:
        self.leave(record, kind, stamp)
        self.lock(record, "mutex", stamp, 1)

    def post(self, record: Record, kind: str, stamp: str) -> None:
        self._add_to_value(self._at(record, kind, stamp), stamp, 1)

    def take(self, record: Record, kind: str, stamp: str) -> None:
        self.leave(record, kind, stamp)
        self._add_to_value(self._at(record, kind, stamp), stamp, -1)

    def touch(self, record: Record, kind: str, stamp: str) -> None:
        self._at(record, kind, stamp)

    def _at(self, record: Record, kind: str, stamp: str, argument: int = 0) -> _Object:
        address: Any = record.args[argument]
        found = self._objects.get(address)
        if found is None or found.kind != kind:
            name = self._name_of(record, kind, address)
            found = _Object(self._file.create(stamp, kind, self._process, name), kind)
            self._objects[address] = found
            if kind not in _LOCKS:
                self._show(found, stamp, False)
        return found

    def _release(self, found: _Object, record: Record, stamp: str) -> None:
        if record.thread in found.holders:
            found.holders.remove(record.thread)
            self._show(found, stamp, bool(found.holders))
        else:  # another thread's mutex, or a reader whose record has been overwritten
            self._show(found, stamp, found.kind == "rwlock" and bool(found.holders))

    def _stop_waiting(self, found: _Object, record: Record, stamp: str) -> None:
        if record.thread in found.waiters:
            found.waiters.remove(record.thread)
            self._show_waiters(found, stamp)

    def _show_waiters(self, found: _Object, stamp: str) -> None:
        count = len(found.waiters)
        self._file.lines.append(f"{SET_VARIABLE} {stamp} {found.kind}.w {found.alias} {count}")
        if found.kind not in _LOCKS:
            self._show(found, stamp, count > 0)

    def _show(self, found: _Object, stamp: str, taken: bool) -> None:
        if taken is not found.taken:
            found.taken = taken
            state = "taken" if taken else "free"
            self._file.lines.append(f"{SET_STATE} {stamp} {found.kind}.s {found.alias} {state}")

    def _add_to_value(self, found: _Object, stamp: str, amount: int) -> None:
        if found.value is not None:
            found.value = max(found.value + amount, 0)
            self._file.lines.append(
                f"{SET_VARIABLE} {stamp} semaphore.v {found.alias} {found.value}"
            )


Change = Callable[[Objects, Record, str, str], None]

_CHANGES: dict[str, Change] = {
    **dict.fromkeys(("init", "open"), Objects.init),
    **dict.fromkeys(("lock", "read-lock", "write-lock"), Objects.lock),
    **dict.fromkeys(("pass", "timeout", "abandoned", "failed"), Objects.leave),
    "destroy": Objects.destroy,
    "wait": Objects.wait,
    "unlock": Objects.unlock,
    "refused": Objects.refuse,
    "post": Objects.post,
    "take": Objects.take,
}


def object_change(operation: Operation) -> Change:
    if operation.has_mutex and operation.action != "wait":
        return Objects.wake
    return _CHANGES.get(operation.action, Objects.touch)
