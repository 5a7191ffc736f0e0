"""Stop the program at each record of some recorders, in the frame of the record statement.

--thread, --level, --grep and --if narrow a break, and need no PATTERN. Records of other recorders,
threads and levels pass at nearly full speed. For --grep and --if the debugger looks at each
remaining record, which takes milliseconds. EXPR is evaluated in the statement's frame, without
calling into the program, and may use the record's $fr_arg1, $fr_order and so on.

A break also holds for recorders that appear later, and in later runs. Several can be in force.
Alone, the command lists them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.escaping import escape
from flightrec.base.levels import level_name
from flightrec.base.phrases import counted
from flightrec.commands.host import Host
from flightrec.commands.selecting import GREP_FLAG, LEVEL_FLAG, THREAD_FLAG, note_unknown_threads
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.control.execution.breaks import LONGEST_THREAD_NAME, Break
from flightrec.control.execution.control import find_control, takes_writes
from flightrec.control.execution.expressions import assigns, flaw_of
from flightrec.control.execution.hook import hook_of
from flightrec.control.execution.service import Execution, State
from flightrec.history.patterns import compile_pattern, select_recorders
from flightrec.history.selection import compile_grep


def run(host: Host, arguments: SimpleNamespace) -> None:
    hook = hook_of(host)
    asked = _described(arguments)
    is_narrowed = asked != Break(asked.patterns)
    if arguments.delete:
        if is_narrowed:
            raise UsageError("--delete takes only the numbers of breaks, or patterns")
        left = _without(host, hook.breaks, asked.patterns or ["all"])
        if hook.breaks:
            hook.break_at(left)
    elif asked.patterns or is_narrowed:
        with host.reading_target():
            _check(host, asked, arguments.pending)
        if asked not in hook.breaks:
            asked.number = hook.last_number + 1
            hook.break_at([*hook.breaks, asked])
            hook.last_number = asked.number
    host.write("".join(map(_line, hook.breaks)) or "No record stops the program.\n")


def _described(arguments: SimpleNamespace) -> Break:
    given, condition = arguments.operands, getattr(arguments, "if")
    # Also where the condition is quoted, or leaves no space before its parenthesis.
    if re.search(r"\sif(\s|\(|$)|^if\s+\S+\s", " ".join(given)):
        raise UsageError("a condition goes after --if, in quotes: --if 'size > 512'")
    if condition is not None:
        if any(re.match(r"[-=!<>&|+*/%]", word) for word in given):
            raise UsageError("quote a condition that has spaces: --if 'size > 512'")
        if flaw := flaw_of(condition):
            raise UsageError(f"--if: '{condition}' {flaw}")
        if assigns(condition):
            raise UsageError(f"--if: '{condition}' would change the program; to compare, write ==")
    for thread in arguments.thread:
        if not 0 < len(os.fsencode(thread)) <= LONGEST_THREAD_NAME:
            raise UsageError(
                f"--thread: no thread is called '{thread}', as the kernel keeps"
                f" 1 to {LONGEST_THREAD_NAME} bytes of a name"
            )
    return Break(
        tuple(dict.fromkeys(given)),
        tuple(dict.fromkeys(arguments.thread)),
        arguments.level or 0,
        None if arguments.grep is None else compile_grep(arguments.grep),
        condition,
    )


def _without(host: Host, breaks: Sequence[Break], words: Sequence[str]) -> list[Break]:
    """A pattern is taken out of each break that has it."""
    deleted = {word.lower() for word in words}
    known = {"all", *(name.lower() for b in breaks for name in (str(b.number), *b.patterns))}
    for word in words:
        if word.lower() not in known:
            raise FlightrecError(f"there is no break '{word}': `{host.spell('break')}` lists them")
    left = []
    for each in breaks:
        patterns = tuple(pattern for pattern in each.patterns if pattern.lower() not in deleted)
        if not deleted & {"all", str(each.number)} and (patterns or not each.patterns):
            left.append(replace(each, patterns=patterns))
    return left


def _line(which: Break) -> str:
    parts = [" ".join(which.patterns) or "any recorder"]
    if which.threads:
        parts.append(f"thread {' or '.join(which.threads)}")
    if which.level:
        parts.append(f"level {level_name(which.level)} and above")
    if which.grep:
        parts.append(f"matching '{which.grep.pattern}'")
    if which.condition:
        parts.append(f"if {which.condition}")
    stops = f" ({counted(which.stops, 'stop')})" if which.stops else ""
    return escape(f"{which.number}  Stopping at each record of: {', '.join(parts)}{stops}") + "\n"


def _check(host: Host, asked: Break, pending: bool) -> None:
    for pattern in asked.patterns:
        compile_pattern(pattern)
    execution = host.service(Execution)
    state = execution.state()
    if state is State.CORE:
        raise FlightrecError("a core cannot run: load the program alone to stop at its records")
    if state is State.NOT_STARTED:
        return
    if state is not State.RUNNING and not takes_writes(host.memory()):
        raise FlightrecError(
            "this target refuses writes to its memory, which a break needs:"
            f" use `{host.spell('goto')} N --run`"
        )
    if find_control(host.memory()):
        if not pending:
            select_recorders(host.history(), asked.patterns)
            note_unknown_threads(host, host.history(), asked.threads)
    elif not pending:
        host.history()
        raise FlightrecError("this needs a program that is linked with flightrec's library")


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        THREAD_FLAG,
        LEVEL_FLAG,
        GREP_FLAG,
        Flag(("--if",), "only where this expression is true in the statement's frame", "EXPR"),
        Flag(("--delete",), "remove the breaks with these numbers or patterns, or all"),
        Flag(("--pending",), "accept a pattern that no recorder matches yet"),
    ),
    examples=(
        ("'.*error'", "stop whenever an error is recorded"),
        ("--level warning --thread worker", "at that thread's warnings and errors"),
        ("net --grep timeout --if '$fr_arg1 > 512'", "by the message and the first argument"),
        ("", "list the breaks in force"),
        ("--delete 2", "remove the second"),
        ("--delete", "remove them all"),
    ),
    where=Where.DEBUGGERS,
)
