"""Stop the program at each record of some recorders, in the frame of the record statement.

The records of other recorders pass at nearly full speed. A PATTERN also holds for recorders that
appear later, and in later runs. Without one, the patterns in force are listed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.control.execution.control import find_control, takes_writes
from flightrec.control.execution.hook import hook_of
from flightrec.control.execution.service import Execution, State
from flightrec.history.patterns import compile_pattern, select_recorders


def run(host: Host, arguments: SimpleNamespace) -> None:
    hook = hook_of(host)
    given = arguments.operands
    # Also where the condition is quoted, or leaves no space before its parenthesis.
    if re.search(r"\sif(\s|\(|$)|^if\s+\S+\s", " ".join(given)):
        raise UsageError(
            "conditions are not taken: give only patterns, and put `if` on the debugger's own"
            " breakpoint at the statement's line"
        )
    if arguments.delete:
        for pattern in given:
            if pattern.lower() not in ("all", *map(str.lower, hook.patterns)):
                raise FlightrecError(
                    f"no break is set at '{pattern}': `{host.spell('break')}` lists them"
                )
        deleted = {pattern.lower() for pattern in given or ["all"]}
        if hook.patterns:
            hook.break_at([p for p in hook.patterns if not deleted & {"all", p.lower()}])
    elif given:
        with host.reading_target():
            _check(host, given, arguments.pending)
        hook.break_at(list(dict.fromkeys([*hook.patterns, *given])))
    if hook.patterns:
        host.write(f"Stopping at each record of: {' '.join(hook.patterns)}\n")
    else:
        host.write("No record stops the program.\n")


def _check(host: Host, patterns: Sequence[str], pending: bool) -> None:
    for pattern in patterns:
        compile_pattern(pattern)
    execution = host.service(Execution)  # type: ignore[type-abstract]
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
            select_recorders(host.history(), patterns)
    elif not pending:
        host.history()
        raise FlightrecError("this needs a program that is linked with flightrec's library")


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        Flag(("--delete",), "stop no more at these patterns, or without one at any"),
        Flag(("--pending",), "accept a pattern that no recorder matches yet"),
    ),
    examples=(
        ("'.*error'", "stop whenever an error is recorded"),
        ("", "list the patterns in force"),
        ("--delete", "remove them all"),
    ),
    where=Where.DEBUGGERS,
)
