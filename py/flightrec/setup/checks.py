"""What `flightrec doctor` looks at. Each check tries the real thing."""

from __future__ import annotations

import os
import resource
import tempfile
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from flightrec.base import installation
from flightrec.base.errors import FlightrecError
from flightrec.setup import compiler, cores, debuggers, init_files
from flightrec.setup.asking import version_of


class State(Enum):
    OK = "ok"
    NOTE = "note"  # something is absent or restricted, and the rest works
    BROKEN = "broken"


class Finding(NamedTuple):
    state: State
    subject: str
    text: str
    mend: str = ""


def _finding_of(state: State, subject: str, error: FlightrecError) -> Finding:
    cause, _, mend = str(error).rpartition(": ")
    return Finding(state, subject, cause, mend)


def check_compiler() -> Finding:
    try:
        command = compiler.find_compiler()
    except FlightrecError as error:
        return _finding_of(State.BROKEN if os.environ.get("CC") else State.NOTE, "compiler", error)
    try:
        with tempfile.TemporaryDirectory() as directory:
            compiler.build(installation.examples_directory() / "crash.c", Path(directory, "crash"))
    except FlightrecError as error:
        return _finding_of(State.BROKEN, "compiler", error)
    return Finding(State.OK, "compiler", f"{version_of(command)} builds against the library")


def check_debugger(name: str) -> Iterator[Finding]:
    """One finding for each program that `flightrec gdb` or `flightrec lldb` would try."""
    variable = f"FLIGHTREC_{name.upper()}"
    try:
        trials = debuggers.try_in_turn(name)
    except FlightrecError as error:
        yield _finding_of(State.BROKEN if os.environ.get(variable) else State.NOTE, name, error)
        return
    packages = "gdb" if name == "gdb" else "lldb python3-lldb"
    for program, fault, python in trials:
        if not fault:
            text = f"{program} ({version_of([program])}, {python}) loads the commands"
            yield Finding(State.OK, name, text)
            if len(trials) == 1:
                yield check_init_file(name)
        elif trials[-1].fault:
            mend = f"install another (`apt-get install {packages}`), or set {variable}"
            yield Finding(State.BROKEN, name, f"{program} {fault}", mend)
        else:
            mend = f"start it as `flightrec {name}`, which passes over this one"
            yield Finding(State.NOTE, name, f"{program} {fault}", mend)


def check_init_file(name: str) -> Finding:
    subject, path = f"{name} init", init_files.file_in_use(name)
    try:
        text = init_files.read(path)
    except FlightrecError as error:
        return _finding_of(State.NOTE, subject, error)
    if init_files.marked_line(name) in text.splitlines():
        return Finding(State.OK, subject, f"{path} loads the commands")
    if init_files.has_line(text):
        return Finding(
            State.NOTE, subject, f"{path} names another flightrec", "run `flightrec install`"
        )
    mend = f"run `flightrec install`, or start it as `flightrec {name}`"
    return Finding(State.NOTE, subject, f"a plain {name} does not load the commands", mend)


def check_core_size(soft: int, hard: int) -> Finding:
    if soft == resource.RLIM_INFINITY:
        return Finding(State.OK, "core size", "unlimited")
    text = (
        f"cores are cut at {soft} bytes" if soft else "the limit is 0, which turns core files off"
    )
    mend = "run `ulimit -c unlimited` in the shell that starts the program"
    if hard != resource.RLIM_INFINITY:
        mend = "add `* - core unlimited` to /etc/security/limits.conf, and log in again"
    return Finding(State.NOTE, "core size", text, mend)


def check_core_pattern(pattern: str | None) -> Finding:
    subject = "core files"
    here = "`sudo sysctl kernel.core_pattern=core` puts them in the working directory"
    if not pattern:
        return Finding(State.NOTE, subject, "the kernel has no name for cores", here)
    if pattern[0] not in "|@":
        where = "" if pattern[0] == "/" else " in the program's working directory"
        return Finding(State.OK, subject, f"written to {pattern}{where}")
    if "systemd-coredump" in pattern:
        fetch = "the SOURCE `last` is the newest, and `coredumpctl dump -o core` unpacks it"
        return Finding(State.OK, subject, f"kept by systemd: {fetch}")
    if "apport" in pattern:
        here = f"`flightrec crashes` lists /var/crash and /var/lib/apport/coredump; or {here}"
    return Finding(State.NOTE, subject, f"handed to {pattern[1:].strip().split(' ')[0]}", here)


def check_attaching(scope: str | None, is_root: bool) -> Finding:
    """Reading a running process takes the same permission as attaching a debugger."""
    if scope == "3":
        text = "kernel.yama.ptrace_scope is 3, which forbids it until the next boot"
        return Finding(State.NOTE, "attaching", text, "read cores, or ring files (FLIGHTREC_DIR)")
    if is_root or scope in (None, "0"):
        return Finding(State.OK, "attaching", "running processes can be read")
    text = f"kernel.yama.ptrace_scope is {scope}, so reading a running process needs root"
    mend = "use sudo, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`"
    return Finding(State.NOTE, "attaching", text, mend)


def check_all() -> Iterator[Finding]:
    yield check_compiler()
    for name in debuggers.DEBUGGERS:
        yield from check_debugger(name)
    yield check_core_size(*resource.getrlimit(resource.RLIMIT_CORE))
    yield check_core_pattern(cores.kernel_setting("core_pattern"))
    yield check_attaching(cores.kernel_setting("yama/ptrace_scope"), os.geteuid() == 0)
