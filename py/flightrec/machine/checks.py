"""What `flightrec doctor` looks at. Each check tries the real thing."""

from __future__ import annotations

import os
import re
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from flightrec import installation
from flightrec.errors import FlightrecError
from flightrec.machine import compiler, cores, debuggers, init_files

_OLDEST_PYTHON = (3, 9)
_PATIENCE = 60


class State(Enum):
    OK = "ok"
    NOTE = "note"  # something is absent or restricted, and the rest works
    BROKEN = "broken"


class Finding(NamedTuple):
    state: State
    subject: str
    text: str
    mend: str = ""


def _output(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {_PATIENCE} s")
    except OSError as error:
        return subprocess.CompletedProcess(command, 1, "", str(error.strerror))


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    return _first_line(done.stderr) or f"status {done.returncode}"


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
    version = _first_line(_output([*command, "--version"]).stdout)
    return Finding(State.OK, "compiler", f"{version} builds against the library")


def check_debugger(name: str) -> Finding:
    variable = f"FLIGHTREC_{name.upper()}"
    try:
        program, *load = debuggers.command_line(name)
    except FlightrecError as error:
        return _finding_of(State.BROKEN if os.environ.get(variable) else State.NOTE, name, error)
    batch, option, python, verb = {
        "gdb": ([program, "-nx", "-batch"], "-ex", "python", "fr-dump"),
        "lldb": ([program, "-x", "-b"], "-o", "script", "fr dump"),
    }[name]
    packages = "gdb" if name == "gdb" else "lldb python3-lldb"
    other = f"install another (`apt-get install {packages}`), or set {variable}"

    asked = _output([*batch, option, f"{python} import sys; print(sys.version_info[:2])"])
    version = re.search(r"(?m)^\((\d+), (\d+)\)$", asked.stdout)
    if not version:
        return Finding(State.BROKEN, name, f"{program} runs no Python ({_complaint(asked)})", other)
    has = f"Python {version[1]}.{version[2]}"
    if (int(version[1]), int(version[2])) < _OLDEST_PYTHON:
        return Finding(State.BROKEN, name, f"{program} has {has}, and 3.9 is needed", other)

    loaded = _output([*batch, *load, option, f"help {verb}"])
    if loaded.returncode:
        text = f"{program} cannot load the commands ({_complaint(loaded)})"
        return Finding(State.BROKEN, name, text, f"install flightrec again, {other}")
    release = _first_line(_output([program, "--version"]).stdout)
    return Finding(State.OK, name, f"{program} ({release}, {has}) loads the commands")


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
        fetch = "`coredumpctl dump -o core` fetches the newest"
        return Finding(State.OK, subject, f"kept by systemd: {fetch}")
    if "apport" in pattern:
        here = f"look in /var/lib/apport/coredump; or {here}"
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
        finding = check_debugger(name)
        yield finding
        if finding.state is State.OK:
            yield check_init_file(name)
    yield check_core_size(*resource.getrlimit(resource.RLIMIT_CORE))
    yield check_core_pattern(cores.kernel_setting("core_pattern"))
    yield check_attaching(cores.kernel_setting("yama/ptrace_scope"), os.geteuid() == 0)
