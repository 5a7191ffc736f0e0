"""Recognises the thread tracer's records: native/tracers/threads/records.c and lifetimes.c."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from flightrec.base.values import Pointer
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Record, RecorderInfo, Site
from flightrec.history.spans import is_function_tracer
from flightrec.history.thread_ends import THREAD_LIVES
from flightrec.report.analysis.lock_tables import LockTable, Use

_DESCRIPTIONS = {
    "threads": THREAD_LIVES,
    "locks": "Mutexes, conditions, barriers and semaphores",
}
_FORMAT = re.compile(r"(mutex|rwlock|condition|barrier|semaphore|thread) \S+ ([a-z-]+)")

#: Actions with which a wait ends well, and the others with which it may end.
ACQUIRING = frozenset({"lock", "read-lock", "write-lock", "wake", "pass", "take", "join"})
ENDING_A_WAIT = ACQUIRING | {"timeout", "abandoned", "failed"}


class Operation(NamedTuple):
    """What a site's records say. Their first argument is the object."""

    kind: str  # mutex, rwlock, condition, barrier, semaphore or thread
    action: str
    words: str  # the action in full: "wait to read"
    has_caller: bool  # as its last argument
    has_mutex: bool  # as its second


def belongs_to_thread_tracer(recorder: RecorderInfo) -> bool:
    """A program may have a recorder of the same name."""
    return _DESCRIPTIONS.get(recorder.name) == recorder.description


def lock_records(history: History, window: Window = EVERYTHING) -> Iterator[Record]:
    """The thread tracer's records between the window's keys."""
    recorders = list(filter(belongs_to_thread_tracer, history.recorders))
    return history.records(window._replace(recorders=recorders)) if recorders else iter(())


def operation_of(record: Record) -> Operation | None:
    text = record.site.format
    match = _FORMAT.match(text) if belongs_to_thread_tracer(record.origin) else None
    if match is None or len(record.args) != text.count("%"):
        return None
    words = re.split(
        r" (?:from|with|as|for|to|at) (?=%|#|mutex|error)| with", text[match.start(2) :]
    )[0]
    return Operation(match[1], match[2], words, text.endswith(" from %p"), " mutex %p" in text[5:])


def overwritten_uses(tables: list[LockTable], origin: RecorderInfo, before: int) -> list[Record]:
    """The records of present holds and waits that the ring has lost, made again from the tables."""
    sites: dict[str, Site] = {}
    records = []
    for use, words in (each for table in tables for each in _uses(table)):
        if use.order and use.order < before and use.kind != "thread":
            args = (use.address, *([use.partner] * (use.kind == "condition")), (*use.frames, 0)[0])
            text = f"{use.kind} %p {words} from %p"
            site = sites.setdefault(text, Site(text))
            times = use.time_ns, use.elapsed_ns, None
            records.append(
                Record(use.order, 0, *times, origin, site, use.thread, tuple(map(Pointer, args)))
            )
    return sorted(records, key=lambda record: record.order)


def _uses(table: LockTable) -> Iterator[tuple[Use, str]]:
    for hold in table.holds:
        yield hold, f"{hold.mode}-lock" if hold.mode else "lock"
    if wait := table.wait:
        with_mutex = " with mutex %p" if wait.kind == "condition" else ""
        yield wait, f"wait to {wait.mode}" if wait.mode else "wait" + with_mutex


def number_in(record: Record, index: int) -> int:
    """An argument of a tracer's record; 0 where damage has left something else."""
    value = record.args[index] if -len(record.args) <= index < len(record.args) else 0
    return int(value) if isinstance(value, int) else 0


def traced_caller(record: Record) -> int | None:
    """Where the call returns to that a record of the thread tracer tells of."""
    operation = operation_of(record)
    caller = record.args[-1] if operation and operation.has_caller else None
    return int(caller) if isinstance(caller, int) else None


def is_statement(recorder: RecorderInfo) -> bool:
    """Whether the program's author wrote its records."""
    is_traced = is_function_tracer(recorder) or belongs_to_thread_tracer(recorder)
    return not (is_traced or recorder.builtin)
