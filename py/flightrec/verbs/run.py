"""Run a program, even one never linked with flightrec, with tracers or the kernel's events.

The program takes this command's place: it has the same process id, terminal and signals, and its
exit status is the command's. Read its history while it runs, from its core, or from --keep's
files. The programs that it starts are traced too.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.installation import preloaded_tracer
from flightrec.commands.host import Host
from flightrec.commands.selecting import count
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

_MOST_SLOTS = 1 << 26


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.report.symbols.preloading import inspect_program, is_static_with_flightrec

    command = arguments.operands
    path = _find(command[0])
    tracers = [name for name in ("threads", "functions", "kernel") if getattr(arguments, name)]
    environment = _own_environment()
    if arguments.size is not None:
        if not 0 < arguments.size <= _MOST_SLOTS:
            raise UsageError(f"--size takes from 1 to {_MOST_SLOTS} records")
        environment["FLIGHTREC_TRACER_SIZE"] = str(arguments.size)
    if arguments.kernel:
        environment["FLIGHTREC_KERNEL"] = "1"
    if tracers and not (tracers == ["kernel"] and is_static_with_flightrec(path)):
        libraries = [preloaded_tracer(name) for name in tracers]
        program = inspect_program(path, str(libraries[0]))
        if arguments.threads and program.contains_thread_sanitizer:
            raise FlightrecError(
                f"{command[0]} has ThreadSanitizer linked in, which starts its threads ahead of "
                "the tracer: build it with gcc, or with clang's -shared-libsan"
            )
        if arguments.functions and program.is_instrumented is False:
            host.note(
                f"{command[0]} was not built with -finstrument-functions, so only the calls in "
                "libraries that were will be recorded"
            )
        _preload(environment, libraries, program.has_address_sanitizer)
    elif not tracers and arguments.keep is None:
        host.note(
            "nothing is added to the program: give --threads, --functions, --kernel or --keep DIR"
        )
    if arguments.keep is not None:
        environment["FLIGHTREC_DIR"] = _prepare_directory(arguments.keep)
    if tracers and sys.stderr and sys.stderr.isatty():
        reader = host.spell({"threads": "locks", "functions": "calls"}.get(tracers[0], "status"))
        host.note(f"tracing process {os.getpid()}: read it with `{reader} {os.getpid()}`")
    _become(path, command, environment)


def _find(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        if "/" in name and os.path.exists(name):
            raise FlightrecError(f"{name} is not an executable file")
        hint = f": did you mean ./{name}?" if os.path.isfile(name) else ""
        raise FlightrecError(f"there is no program {name}{hint}")
    return path


def _own_environment() -> dict[str, str]:
    """As it was given to us: in the C locale, Python has set LC_CTYPE for itself."""
    environment = dict(os.environ)
    try:
        given = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return environment
    environment.pop("LC_CTYPE", None)
    for entry in given:
        if entry.startswith(b"LC_CTYPE="):
            environment["LC_CTYPE"] = os.fsdecode(entry.partition(b"=")[2])
    return environment


def _preload(environment: dict[str, str], libraries: list[Path], sanitized: bool) -> None:
    def prepend(variable: str, *items: str) -> None:
        environment[variable] = ":".join(filter(None, (*items, environment.get(variable))))

    directory = str(libraries[0].parent)
    if ":" in directory:
        raise FlightrecError(f"the loader cannot take {directory}: install in a path with no colon")
    if " " in directory:  # a space separates the names in LD_PRELOAD
        prepend("LD_LIBRARY_PATH", *dict.fromkeys(str(each.parent) for each in libraries))
    prepend("LD_PRELOAD", *(each.name if " " in directory else str(each) for each in libraries))
    if sanitized:
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0")


def _prepare_directory(path: str) -> str:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise FlightrecError(f"cannot keep ring files in {path}: {error.strerror}") from None
    if not os.access(path, os.W_OK | os.X_OK):
        raise FlightrecError(f"cannot keep ring files in {path}: it is not writable")
    return os.path.abspath(path)


def _become(path: str, command: list[str], environment: dict[str, str]) -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(path, command, environment)
    except OSError as error:
        raise FlightrecError(f"cannot run {command[0]}: {error.strerror}") from None


VERB = Verb(
    run,
    Operands("-- PROGRAM [ARGS...]", 1, None, Completes.FILES, passed_on=True),
    (
        Flag(("--threads",), "record threads, locks, conditions, barriers and semaphores"),
        Flag(("--functions",), "record calls in code built with -finstrument-functions"),
        Flag(("--kernel",), "record every thread's context switches and page faults"),
        Flag(
            ("--keep",), "leave each process's ring file in DIR", "DIR", completes=Completes.FILES
        ),
        Flag(("--size",), "records in each of the tracers' rings", "N", count),
    ),
    examples=(
        ("--threads -- ./server --port 8080", "then `flightrec locks PID` explains a hang"),
        ("--threads --keep rings -- xz -T2 big.tar", "read rings/* when it has ended"),
        ("--functions --keep rings -- ./prog", "then `flightrec calls` and `flightrec stats`"),
        ("--kernel --keep rings -- ./prog", "then `flightrec dump rings kernel`"),
    ),
    where=Where.SHELL,
)
