"""Which records a `break` stops at.

The library itself lets those pass that are of another recorder, thread or level. Messages and
conditions are judged here, at the hook, and so is everything for the first release's library.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.levels import reaches
from flightrec.commands.host import Host
from flightrec.control.cursor.companion import Companion, variables_of
from flightrec.control.execution import control as words
from flightrec.control.execution.control import Arrival, Control, Rule
from flightrec.control.execution.frames import depth_for, statement_depth
from flightrec.control.execution.service import Execution
from flightrec.history.base import Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import LAST_SUBORDER
from flightrec.history.patterns import covers
from flightrec.history.selection import Selection
from flightrec.stores.layout.own.structs import THREAD_BITS

#: The kernel cuts a thread's name at this many bytes.
LONGEST_THREAD_NAME = 15
#: A signal handler's records are newer than the one that it interrupted.
_MOST_NESTED = 8


@dataclass
class Break:
    """Its parts intersect. Two that ask for the same are equal."""

    #: Empty for all of the program's statements, without the library's asides.
    patterns: tuple[str, ...]
    threads: tuple[str, ...] = ()
    level: int = 0
    grep: re.Pattern[str] | None = None
    condition: str | None = None
    number: int = field(default=0, compare=False)
    stops: int = field(default=0, compare=False)
    #: The statements at which the condition has had no value.
    failed_at: set[object] = field(default_factory=set, compare=False)

    def covers(self, recorder: str) -> bool:
        return covers(self.patterns, recorder)

    def rules(self, control: Control) -> list[Rule]:
        """In a container, a thread is known by either of its ids."""
        rules = [] if self.threads else [Rule(self.level)]
        for thread in self.threads:
            if thread.isdecimal() and 0 < int(thread) < 1 << THREAD_BITS:
                ids = {int(thread), control.own_thread_id(int(thread))}
                rules += [Rule(self.level, thread=each) for each in sorted(ids)]
            else:
                rules.append(Rule(self.level, name=thread))
        return rules


class Match(NamedTuple):
    """A record at which the program is to stop."""

    #: None if it was overwritten before the process had stopped.
    record: Record | None
    breaks: Sequence[Break]
    notes: Sequence[str]


class _OverwrittenError(Exception):
    pass


class Breaks:
    """A session's breaks. They stay from run to run."""

    def __init__(self, host: Host, execution: Execution) -> None:
        self._host = host
        self._execution = execution
        self.all: Sequence[Break] = ()
        self._judged: dict[int, deque[Key]] = {}
        #: Records before this one were taken under other breaks, or none.
        self._since = 0

    def __bool__(self) -> bool:
        return bool(self.all)

    def forget_records(self) -> None:
        self._judged.clear()
        self._since = 0

    # ------------------------------------------------------------ telling the library

    def begin(self, control: Control) -> None:
        """After the breaks have changed, and in a process that does not know them."""
        self._since = control.next_order
        control.set_rules([], {})
        control.set_stopping(False)
        control.watch_breaks(bool(self))
        if self:
            self.instruct(control)

    def instruct(self, control: Control, asker: int | None = None) -> None:
        """Decide the recorders that are new, and the one that this thread is asking about."""
        rules = [(each, rule) for each in self.all for rule in each.rules(control)]
        held_by, due = {}, []
        for entry, verdict in control.verdicts():
            if verdict != words.PASS:
                name = control.name_of(entry)
                if bits := sum(each.covers(name) << at for at, (each, _) in enumerate(rules)):
                    held_by[entry] = bits
            if verdict == words.UNDECIDED or (asker and verdict == words.ASKED_BY_THREAD | asker):
                due.append(entry)
        control.set_rules([rule for _, rule in rules], held_by)
        for entry in due:
            control.decide(entry, words.STOP if entry in held_by else words.PASS)

    # ------------------------------------------------------------ at the hook

    def match(self, control: Control, thread: int) -> Match | None:
        """Judge the record with which this thread has come to the hook."""
        own_id = control.own_thread_id(thread)
        rules = [(b, [r for r in b.rules(control) if r.thread in (0, own_id)]) for b in self.all]
        if not any(its for _, its in rules):
            return None

        def fitting(record: Record) -> list[Break]:
            return [each for each, its in rules if _fits(each, its, record)]

        try:
            record = self._arrived(control.arrival, own_id, fitting)
        except _OverwrittenError:
            return Match(None, [], ["the record was overwritten at once, so it may not match"])
        if record is None:
            return None
        notes: list[str] = []
        found = (b for b in fitting(record) if b.grep is None or b.grep.search(record.message))
        met = [each for each in found if self._holds(each, record, thread, notes)]
        return Match(record, met, notes) if met else None

    def _arrived(
        self, arrival: Arrival, own_id: int, fits: Callable[[Record], object]
    ) -> Record | None:
        """None if it has been judged before, and _OverwrittenError if it is gone."""
        self._host.forget()  # a stop that is not shown is no new moment for GDB
        history = self._host.history()
        wanted = [r for r in history.recorders if any(each.covers(r.name) for each in self.all)]
        if arrival.thread == own_id:
            numbered = Window(wanted, (arrival.order, 0), (arrival.order, LAST_SUBORDER))
            own = [each for each in history.records(numbered) if each.thread == own_id]
            if self._is_new(own_id, own[-1].key if own else (arrival.order, 0)):
                if not own:
                    raise _OverwrittenError
                return own[-1]
        # Another thread, or a signal handler, has come to the hook since.
        own_only = Selection(threads=[str(own_id)])
        own = list(islice(own_only.matching(history, Window(wanted), back=True), _MOST_NESTED))
        if not own:
            raise _OverwrittenError
        due = [own[0], *(each for each in own[1:] if each.order >= self._since)]
        return next((each for each in due if fits(each) and self._is_new(own_id, each.key)), None)

    def _is_new(self, own_id: int, key: Key) -> bool:
        """True once. After a signal handler, a debugger may report the hook a second time."""
        judged = self._judged.setdefault(own_id, deque(maxlen=2 * _MOST_NESTED))
        if key in judged:
            return False
        judged.append(key)
        return True

    def _holds(self, which: Break, record: Record, thread: int, notes: list[str]) -> bool:
        """One that has no value stops once at each statement, since it may be meant for another."""
        if which.condition is None:
            return True
        host, execution = self._host, self._execution
        if "$fr_" in which.condition:
            host.service(Companion).publish(variables_of(record))
        depth = statement_depth(execution, host.memory(), thread)
        try:
            depth = depth_for(execution, thread, depth, record)
            return execution.is_true(thread, depth, which.condition)
        except FlightrecError as error:
            place = f"{os.path.basename(record.file or '?')}:{record.line}"
            if (record.file, record.line) in which.failed_at:
                return False
            which.failed_at.add((record.file, record.line))
            notes.append(
                f"break {which.number} cannot evaluate `{which.condition}` at {place}: {error};"
                " that statement's records pass from now on whenever it fails"
            )
            return True


def _fits(which: Break, rules: Sequence[Rule], record: Record) -> bool:
    return (
        which.covers(record.recorder)
        and bool(which.patterns or not record.suborder)
        and reaches(record.site.level, which.level)
        and any(rule.name in ("", record.thread_name) for rule in rules)
    )
