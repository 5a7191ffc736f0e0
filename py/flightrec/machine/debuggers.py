"""Starts GDB or LLDB with our commands loaded."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from flightrec import installation
from flightrec.errors import FlightrecError

DEBUGGERS = ("gdb", "lldb")


def load_command(debugger: str) -> str:
    """What to type in "gdb" or "lldb" to get our commands."""
    if debugger == "gdb":
        return f"source {installation.gdb_loader()}"
    escaped = re.sub(r'(["\\`$])', r"\\\1", str(installation.lldb_loader()))
    return f'command script import "{escaped}"'


def command_line(debugger: str) -> list[str]:
    """The debugger, with the options that load us before its other commands and the program."""
    options = ["-iex"] if debugger == "gdb" else ["-O"]
    return [installation.find_debugger(debugger), *options, load_command(debugger)]


def become(debugger: str, arguments: Sequence[str]) -> NoReturn:
    """Replaces this process, so that the terminal, signals and exit status are the debugger's."""
    command = [*command_line(debugger), *arguments]
    # Verbs that need a compiled package hand their work back to this Python.
    os.environ["FLIGHTREC_PYTHON"] = sys.executable
    # Python ignores these, and the debugged program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        raise FlightrecError(
            f"cannot start {command[0]} ({error.strerror}): "
            f"name another with FLIGHTREC_{debugger.upper()}"
        ) from None
