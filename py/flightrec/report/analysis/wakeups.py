"""Finds the record that ended each wait: the unlock, signal, post, arrival, exit or creation."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from flightrec.history.model import Record
from flightrec.report.analysis.operations import ACQUIRING, ENDING_A_WAIT, Operation

#: Whatever an exporter needs to draw an arrow from a record.
Mark = TypeVar("Mark")


@dataclass
class _Event(Generic[Mark]):
    order: int
    mark: Mark


class _Queue(Generic[Mark]):
    """The waiters for one object."""

    def __init__(self) -> None:
        self.since: dict[int | None, int] = {}  # by thread, the order of its wait
        self.chosen: dict[int | None, Mark | None] = {}
        self.latest: _Event[Mark] | None = None
        self.signals: deque[_Event[Mark]] = deque()

    def leave(self, thread: int | None, operation: Operation) -> Mark | None:
        if operation.action == "pass" and thread not in self.chosen and self.latest:
            # The last to arrive opened the barrier, for all but itself.
            for other, since in self.since.items():
                is_last = since == self.latest.order
                self.chosen.setdefault(other, None if is_last else self.latest.mark)
        since, chosen = self.since.pop(thread), self.chosen.pop(thread, None)
        if operation.action not in ACQUIRING:
            return None
        if operation.kind == "barrier":
            return chosen
        for index, signal in enumerate(self.signals):
            if signal.order > since:
                del self.signals[index]
                return signal.mark
        if chosen is None and self.latest and self.latest.order > since:
            return self.latest.mark
        return chosen


class Wakeups(Generic[Mark]):
    """For one process. It remembers only what some thread is waiting for."""

    def __init__(self) -> None:
        #: By address. While it is empty, only waits and thread operations need be passed in.
        self.queues: dict[Any, _Queue[Mark]] = {}
        self._creations: dict[Any, Mark] = {}
        self._cancellations: dict[Any, Mark] = {}

    def follow(self, record: Record, operation: Operation, mark: Mark) -> Mark | None:
        """Take in the next operation. Returns the mark of the record that woke its thread."""
        action, address = operation.action, record.args[0]
        queue = self.queues.get(address)
        if action == "wait":
            queue = queue or self.queues.setdefault(address, _Queue())
            queue.since[record.thread] = record.order
            if operation.kind == "barrier":
                queue.latest = _Event(record.order, mark)
            elif operation.has_mutex and (released := self.queues.get(record.args[1])):
                released.latest = _Event(record.order, mark)
        elif queue is None:
            pass
        elif action in ENDING_A_WAIT and record.thread in queue.since:
            waker = queue.leave(record.thread, operation)
            if not queue.since:
                del self.queues[address]
            return waker
        elif action in ("unlock", "ended", "cancelled"):
            queue.latest = _Event(record.order, mark)
        elif action == "broadcast":
            for thread in queue.since:
                queue.chosen.setdefault(thread, mark)
        elif action in ("signal", "post"):
            self._add_signal(queue, record.order, mark)
        return self._follow_life(record, action, mark) if operation.kind == "thread" else None

    @staticmethod
    def _add_signal(queue: _Queue[Mark], order: int, mark: Mark) -> None:
        oldest = min(queue.since.values())
        while queue.signals and queue.signals[0].order < oldest:
            queue.signals.popleft()
        if len(queue.signals) < len(queue.since) - len(queue.chosen):
            queue.signals.append(_Event(order, mark))

    def _follow_life(self, record: Record, action: str, mark: Mark) -> Mark | None:
        if action == "create":
            self._creations[record.args[0]] = mark
        elif action == "cancel":
            self._cancellations[record.args[0]] = mark
        elif action == "start":
            return self._creations.pop(record.args[1], None)
        elif action in ("cancelled", "ended"):
            request = self._cancellations.pop(record.args[0], None)
            return request if action == "cancelled" else None
        return None
