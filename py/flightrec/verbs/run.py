"""Run a program, even one never linked with flightrec, with tracers or the kernel's events.

The program takes this command's place: it has the same process id, terminal and signals, and its
exit status is the command's. Read its history while it runs, from its core, or from --keep's
files. The programs that it starts are traced too.
"""

from __future__ import annotations

import os
import sys
from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.commands.converters import count, size
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

_MOST_SLOTS = 1 << 26
_LARGEST_SCHEDULE = 1 << 30


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control import preloading
    from flightrec.control.program_file import is_static_with_flightrec

    command = arguments.operands
    path = preloading.find_program(command[0])
    tracers = [name for name in ("threads", "functions", "kernel") if getattr(arguments, name)]
    environment = preloading.own_environment()
    if arguments.size is not None:
        environment["FLIGHTREC_TRACER_SIZE"] = str(arguments.size)
    if arguments.kernel:
        environment["FLIGHTREC_KERNEL"] = "1"
    if arguments.schedule or arguments.schedule_size is not None:
        _ask_for_schedule(environment, arguments.schedule_size)
        tracers = ["schedule", *(name for name in tracers if name != "threads")]
    if tracers and not (tracers == ["kernel"] and is_static_with_flightrec(path)):
        program = preloading.preload_tracers(environment, path, tracers)
        if arguments.functions and program.is_instrumented is False:
            host.note(
                f"{command[0]} was not built with -finstrument-functions, so only the calls in "
                "libraries that were will be recorded"
            )
    elif not tracers and arguments.keep is None:
        host.note(
            "nothing is added to the program: give --threads, --functions, --kernel, --schedule"
            " or --keep DIR"
        )
    if arguments.keep is not None:
        environment["FLIGHTREC_DIR"] = preloading.prepare_directory(arguments.keep)
    if tracers and sys.stderr and sys.stderr.isatty():
        readers = {"threads": "locks", "schedule": "locks", "functions": "calls"}
        reader = host.spell(readers.get(tracers[0], "status"))
        host.note(f"tracing process {os.getpid()}: read it with `{reader} {os.getpid()}`")
    preloading.become(path, command, environment)


def _ask_for_schedule(environment: dict[str, str], room: int | None) -> None:
    from flightrec.control.schedules import launching

    if environment.get("FLIGHTREC_ORDER") == "clock":
        raise UsageError("a schedule is made of exact order numbers: unset FLIGHTREC_ORDER")
    environment[launching.VARIABLE] = launching.keep(room)


def _ring_size(text: str) -> int:
    if not 0 < count(text) <= _MOST_SLOTS:
        raise ValueError(f"give from 1 to {_MOST_SLOTS} records")
    return count(text)


def _schedule_size(text: str) -> int:
    if size(text) > _LARGEST_SCHEDULE:
        raise ValueError(f"'{text}' is too large: give at most 1G")
    return size(text)


VERB = Verb(
    run,
    Operands("-- PROGRAM [ARGS...]", 1, None, Completes.FILES, passed_on=True),
    (
        Flag(("--threads",), "record threads, locks, conditions, barriers and semaphores"),
        Flag(("--functions",), "record calls in code built with -finstrument-functions"),
        Flag(("--kernel",), "record every thread's context switches and page faults"),
        Flag(("--schedule",), "as --threads, and keep the threads' order for `flightrec replay`"),
        Flag(
            ("--schedule-size",),
            "memory for that (16M, at 8 bytes a switch); a full schedule keeps the run's beginning",
            "SIZE",
            _schedule_size,
        ),
        Flag(
            ("--keep",), "leave each process's ring file in DIR", "DIR", completes=Completes.FILES
        ),
        Flag(("--size",), "records in each of the tracers' rings", "N", _ring_size),
    ),
    examples=(
        ("--threads -- ./server --port 8080", "then `flightrec locks PID` explains a hang"),
        ("--threads --keep rings -- xz -T2 big.tar", "read rings/* when it has ended"),
        ("--schedule --keep rings -- ./prog", "then `flightrec replay rings -- ./prog`"),
        ("--functions --keep rings -- ./prog", "then `flightrec calls` and `flightrec stats`"),
        ("--kernel --keep rings -- ./prog", "then `flightrec dump rings kernel`"),
    ),
    where=Where.SHELL,
)
