"""What `trace` does: to a process, to one that is yet to start, and to a core."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.control.tracing import builtins, live, report
from flightrec.control.tracing.plan import (
    Action,
    Names,
    Step,
    plan,
    refuse_all_but_exports,
    unknown_name,
)
from flightrec.control.tracing.program_names import program_names
from flightrec.control.tracing.startup import Startup
from flightrec.history.patterns import near_names
from flightrec.report.output.columns import aligned

if TYPE_CHECKING:
    from flightrec.commands.host import Host
    from flightrec.target import Memory

_LATER = " (for a recorder that is not loaded yet, add --later)"


def apply(host: Host, spec: str, *, later: bool = False) -> None:
    """Apply a specification whole, or raise and change nothing."""
    startup = _startup_if_due(host)
    if startup:
        _apply_at_start(host, startup, spec, later)
        return

    history = host.history()
    memory = _process_memory(host)
    names = Names(
        {recorder.name for recorder in history.recorders if recorder.loaded or not memory},
        {tweak.name for tweak in history.tweaks if tweak.value_address or not memory},
    )
    steps = plan(spec, names, history.process.word_size)
    for step in steps:
        if step.action is Action.UNKNOWN and not (later and memory):
            raise unknown_name(step, names, _LATER if memory else "")
    if memory:
        try:
            outcome = live.apply(memory, history, steps)
        finally:
            host.forget()
        host.write(report.of_outcome(outcome, history, memory))
    else:
        way_back = f", after `{host.spell('open')} --close`" if host.session.opened else ""
        only_names = "here `trace` only names arguments, as in RECORDER=NAME,NAME"
        refuse_all_but_exports(steps, f"a live process{way_back}; {only_names}")
        host.write(report.of_names(steps))
        if host.name == "shell":
            host.note("names last only in a debugger: here, give --names to the verb that reads")
    _remember_names(host, steps)


def show(host: Host) -> None:
    startup = host.find_service(Startup)
    rows = []
    if not _startup_if_due(host):
        history, memory = host.history(), _process_memory(host)
        rows += report.in_force(history, host.session.names)
        rows += [("pending", text) for text in live.pending(memory)] if memory else []
    rows += [("at each start", spec) for spec in (startup.specs if startup else ())]
    host.write(aligned(rows) or "Nothing is traced, suspended or pending.\n")


def forget_startup(host: Host) -> None:
    specs = host.service(Startup).forget_specs()
    rows = [("no longer at each start", spec) for spec in specs]
    host.write(aligned(rows) or "Nothing was given before `run`.\n")


def _process_memory(host: Host) -> Memory | None:
    """None for a core, a snapshot or a ring file."""
    if host.session.opened:
        return None
    try:
        memory = host.memory()
    except FlightrecError:
        return None
    return memory if memory.live else None


def _startup_if_due(host: Host) -> Startup | None:
    """The debugger's start-up service, if the library has yet to start."""
    startup = host.find_service(Startup)
    if startup is None or host.session.opened:
        return None
    try:
        memory = host.memory()
    except FlightrecError:
        return startup
    if not memory.live or (memory.running and not memory.regions()):
        return None
    try:
        host.history()
    except FlightrecError as error:
        host.note(str(error))
        return startup
    return None


def _apply_at_start(host: Host, startup: Startup, spec: str, later: bool) -> None:
    program = program_names(host.exe)
    if program.has_original_library:
        raise FlightrecError(
            "the original library takes no request before it runs: stop in main, then trace"
        )
    names = Names({*program.names, *builtins.RECORDERS}, builtins.tweak_defaults())
    steps = plan(spec, names)
    unknown = [step for step in steps if step.action is Action.UNKNOWN and not later]
    # A library may bring the name; but one that is so like a known name is taken for a slip.
    for step in unknown if program.names else ():
        if near_names(step.item.word, names.words):
            raise unknown_name(step, names, _LATER)
    request = ":".join(step.request for step in steps)
    startup.add_spec(request)
    host.write(aligned([("at each start", request)]) + report.how_to_watch(steps))
    for step in unknown if program.names else ():
        host.note(f"nothing in the executable matches '{step.item.word}'; a library's names may")


def _remember_names(host: Host, steps: list[Step]) -> None:
    for step in steps:
        for recorder in step.recorders if step.action is Action.EXPORT else ():
            if step.item.names:
                host.session.names[recorder] = step.item.names
            else:
                host.session.names.pop(recorder, None)
