"""Finds a GDB or an LLDB that can load our commands, and starts it with them."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from flightrec.base import installation
from flightrec.base.errors import FlightrecError, UsageError
from flightrec.setup.asking import complaint, output_of

DEBUGGERS = ("gdb", "lldb")
_PID_FLAG = r"-p|--?pid|--attach-pid"
_LARGEST_PID = (1 << 31) - 1
_OLDEST_PYTHON = (3, 9)


def load_command(debugger: str) -> str:
    """What to type in "gdb" or "lldb" to get our commands."""
    if debugger == "gdb":
        return f"source {installation.gdb_loader()}"
    escaped = re.sub(r'(["\\`$])', r"\\\1", str(installation.lldb_loader()))
    return f'command script import "{escaped}"'


class Trial(NamedTuple):
    """What came of loading the commands in a debugger, and running one."""

    program: str
    #: Why it cannot be used, to follow the program's name. Empty if it can.
    fault: str
    python: str = ""


def _load_options(debugger: str) -> list[str]:
    """They load us before the debugger's other commands and the program."""
    return ["-iex" if debugger == "gdb" else "-O", load_command(debugger)]


def _environment(debugger: str, program: str) -> dict[str, str]:
    # Verbs that need a compiled package hand their work back to this Python.
    environment = {**os.environ, "FLIGHTREC_PYTHON": sys.executable}
    if debugger == "lldb" and (bindings := installation.misplaced_lldb_bindings(program)):
        users = os.environ.get("PYTHONPATH", "")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, (*bindings, users)))
        environment["FLIGHTREC_USERS_PYTHONPATH"] = users  # the loader puts it back
    return environment


def try_loading(debugger: str, program: str) -> Trial:
    """Judged by what a verb prints: LLDB reports success for much that has failed."""
    batch, option, python, verb = {
        "gdb": (["-nx", "-batch"], "-iex", "python", "fr-dump"),
        "lldb": (["-x", "-b"], "-O", "script", "fr dump"),
    }[debugger]
    ask = f"{python} import sys; print('Python %d.%d' % sys.version_info[:2])"
    words = [program, *batch, *_load_options(debugger), option, ask, option, f"{verb} --help"]
    done = output_of(words, _environment(debugger, program))
    version = re.search(r"(?m)^Python (\d+)\.(\d+)$", done.stdout)
    if version and (int(version[1]), int(version[2])) < _OLDEST_PYTHON:
        return Trial(program, f"has {version[0]}, and the commands need 3.9")
    if not version or f"usage: {verb}" not in done.stdout:
        return Trial(program, f"cannot load the commands ({complaint(done)})")
    return Trial(program, "", version[0])


def try_in_turn(debugger: str) -> list[Trial]:
    """The programs of that kind by preference, up to the first that loads the commands."""
    trials = []
    for program in installation.find_debuggers(debugger):
        trials.append(try_loading(debugger, program))
        if not trials[-1].fault:
            break
    return trials


def _check_process_ids(debugger: str, arguments: Sequence[str]) -> None:
    """A debugger keeps the low bits of a number, and would stop whatever process has those."""
    for before, word in zip(["", *arguments], arguments):
        if word in ("--", "--args", "-args"):
            return
        match = re.fullmatch(rf"((?:{_PID_FLAG})=?)?[-+]?(0[xX][0-9a-fA-F]+|[0-9]+)", word)
        if not match:
            continue
        # GDB also takes a process id in place of a core.
        is_operand = debugger == "gdb" and not os.path.exists(word)
        digits, base = match[2], 10 if match[2].isdigit() else 16
        if (match[1] or re.fullmatch(_PID_FLAG, before) or is_operand) and (
            len(digits) > 20 or int(digits, base) > _LARGEST_PID
        ):
            raise UsageError(f"{digits[:30]} is too large for a process id: `ps` shows the ids")


def exec_debugger(debugger: str, arguments: Sequence[str], note: Callable[[str], None]) -> NoReturn:
    """Replaces this process, so that the terminal, signals and exit status are the debugger's."""
    _check_process_ids(debugger, arguments)
    *passed_over, chosen = trials = try_in_turn(debugger)
    if chosen.fault:
        chosen = trials[0]
        command = [chosen.program, *arguments]
        environment = dict(os.environ)
        note(
            f"{chosen.program} {chosen.fault}, so it starts as a plain debugger: use the shell's "
            f"`flightrec dump CORE`, or name another with FLIGHTREC_{debugger.upper()}"
        )
    else:
        command = [chosen.program, *_load_options(debugger), *arguments]
        environment = _environment(debugger, chosen.program)
        for trial in passed_over:
            note(f"{trial.program} {trial.fault}: starting {chosen.program} instead")
    # Python ignores these, and the debugged program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(chosen.program, command, environment)
    except OSError as error:
        raise FlightrecError(
            f"cannot start {chosen.program} ({error.strerror}): "
            f"name another with FLIGHTREC_{debugger.upper()}"
        ) from None
