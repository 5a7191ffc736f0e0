"""Starts a program with our libraries preloaded."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from pathlib import Path

from flightrec.base.errors import FlightrecError
from flightrec.base.installation import preloaded_tracer
from flightrec.control.program_file import Program, inspect_program

_ONLY_ASK, _ADDR_NO_RANDOMIZE = -1, 0x40000


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        if "/" in name and os.path.exists(name):
            raise FlightrecError(f"{name} is not an executable file")
        hint = f": did you mean ./{name}?" if os.path.isfile(name) else ""
        raise FlightrecError(f"there is no program {name}{hint}")
    return path


def own_environment() -> dict[str, str]:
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


def preload_tracers(environment: dict[str, str], path: str, tracers: list[str]) -> Program:
    """Raises FlightrecError if the program at `path` cannot take them."""
    libraries = [preloaded_tracer(name) for name in tracers]
    program = inspect_program(path, str(libraries[0]))
    if program.contains_thread_sanitizer and {"threads", "schedule"} & set(tracers):
        raise FlightrecError(
            f"{path} has ThreadSanitizer linked in, which starts its threads ahead of "
            "the tracer: build it with gcc, or with clang's -shared-libsan"
        )
    if program.contains_thread_tracer and "schedule" in tracers:
        raise FlightrecError(
            f"{path} has the thread tracer linked in, ahead of the scheduler, which brings its "
            "own: link it without libflightrec-threads.a"
        )
    _preload(environment, libraries, program.has_address_sanitizer)
    return program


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


def prepare_directory(path: str) -> str:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise FlightrecError(f"cannot keep ring files in {path}: {error.strerror}") from None
    if not os.access(path, os.W_OK | os.X_OK):
        raise FlightrecError(f"cannot keep ring files in {path}: it is not writable")
    return os.path.abspath(path)


def fix_addresses() -> None:
    """As debuggers do for what they start: a program that sorts or hashes pointers then repeats.

    A container may forbid it, and most programs do not need it.
    """
    import ctypes

    personality = ctypes.CDLL(None).personality
    personality(personality(_ONLY_ASK) | _ADDR_NO_RANDOMIZE)


def become(path: str, command: list[str], environment: dict[str, str]) -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(path, command, environment)
    except OSError as error:
        raise FlightrecError(f"cannot run {command[0]}: {error.strerror}") from None
