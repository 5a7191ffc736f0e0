"""The record that --run is after, and whether the one that it reaches is the same."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from flightrec.base.escaping import escape
from flightrec.base.times.parse import quoted
from flightrec.base.values import Lost, Pointer, Value
from flightrec.commands.host import Host
from flightrec.control.cursor.landing import is_mark
from flightrec.control.cursor.lines import Line
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Process, Record
from flightrec.history.numbers import own_key, record_at
from flightrec.report.analysis.operations import belongs_to_thread_tracer

_PATH_COMPARED = 32


class Goal(NamedTuple):
    """Where to go, and what is known of that record from a history or from a pasted line."""

    key: Key
    record: Record | None = None
    line: Line | None = None

    @property
    def order(self) -> int:
        return self.key[0]


def saved_record(host: Host, history: History, key: Key, pid: int | None) -> Record | None:
    """In a timeline, by preference that of the pid, the loaded program and the cursor's process."""
    if not history.merged or not (first := record_at(history, key)):
        return record_at(history, key)
    cursor = host.session.cursor and history.newest(Window(last=host.session.cursor))
    program = os.path.basename(host.exe or "")

    def likeness(record: Record) -> tuple[bool, ...]:
        process = record.origin.process
        is_cursors = cursor and process is cursor.origin.process
        return record.pid == pid, process.program_name() == program, bool(is_cursors)

    return max(history.records(Window(first=key, last=key)), key=likeness, default=first)


class Expectation:
    """What is known of the goal before the program runs, which may overwrite that."""

    def __init__(self, host: Host, goal: Goal) -> None:
        self.goal = goal
        self._source = host.session.opened.label if host.session.opened else None
        self._path = _path_to(host.history(), goal.record) if goal.record else {}

    def notes(self, history: History, reached: Record, *, restarted: bool) -> Iterator[str]:
        goal = self.goal
        if self._source and goal.record and _is_another_build(goal.record.origin.process, history):
            yield f"the program is not the build that wrote the record in {self._source}"
        if difference := self._difference(reached) or self._detour(_path_to(history, reached)):
            yield escape(difference)
        elif goal.record or (goal.line and goal.line.recorder):
            return
        elif self._source:
            yield f"{self._source} has no record {goal.order}, so the runs were not compared"
        elif restarted:
            yield f"the earlier record {goal.order} was overwritten, so the runs were not compared"

    def _difference(self, reached: Record) -> str | None:
        order, asked, line = self.goal.order, self.goal.record, self.goal.line
        if reached.order != order:
            is_exact = reached.origin.process.exact_order
            why = "never came" if is_exact else "is a reading of the clock"
            return f"{order} {why}: stopped at the first record after it, {reached.order}"
        if line and line.doubtful and not line.recorder and not is_mark(reached):
            return (
                f"flightrec_order() did not give record {order}, so {quoted(line.read)}"
                " may be a number of the program's own"
            )
        is_saved = line and self._source and asked and not line.contradicts(asked)
        if line and not is_saved and line.contradicts(reached):
            before = f"`{line.recorder}: {line.message}`"
        elif asked and not self._is_same(asked, reached):
            before = f"`{_described(asked)}`" + (f" in {self._source}" if self._source else "")
        else:
            return None
        now = _described(reached)
        return f"this run went differently: record {order} was {before}, and now is `{now}`"

    def _is_same(self, asked: Record, reached: Record) -> bool:
        if _statement(asked) != _statement(reached):
            return False
        if self._source and belongs_to_thread_tracer(asked.origin):  # its arguments are addresses
            return asked.format == reached.format
        if self._source and asked.format == reached.format and len(asked.args) == len(reached.args):
            asked = asked._replace(args=tuple(map(_comparable, asked.args, reached.args)))
        return asked.message == reached.message

    def _detour(self, now: dict[int, str]) -> str | None:
        for order, place in self._path.items():
            if now.get(order, place) != place:
                return (
                    f"this run went differently: the record is the same, but on the way to it"
                    f" record {order} came from {now[order]}, not {place}"
                )
        return None


def _comparable(saved: Value, live: Value) -> Value:
    """Addresses differ in every run outside a debugger, and what was lost is unknown."""
    are_addresses = all(isinstance(each, Pointer) and each for each in (saved, live))
    return live if are_addresses or isinstance(saved, Lost) else saved


def _is_another_build(saved: Process, history: History) -> bool:
    ids = (
        next((each.build_id for each in process.modules if each.path == process.program), None)
        for process in (saved, history.process)
    )
    return len(set(filter(None, ids))) > 1


def _path_to(history: History, record: Record) -> dict[int, str]:
    """The statements of the last few records, whose values may well differ between runs."""
    window = Window(first=(max(record.order - _PATH_COMPARED, 1), 0), last=own_key(record))
    own = (r for r in history.records(window) if not history.merged or r.pid == record.pid)
    return {r.order: f"{r.file}:{r.line}" for r in own if not r.suborder}


def _statement(record: Record) -> object:
    return record.recorder, record.file, record.line


def _described(record: Record) -> str:
    return f"{record.recorder}: {record.message} ({record.file}:{record.line})"
