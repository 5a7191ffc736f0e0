"""What tests need to build programs, crash them and read them. Start at `support.lab`."""

from support.debuggers import DEBUGGERS, FRONT_ENDS, Transcript, spell
from support.lab import Lab
from support.library import Library, Toolchain, build_library
from support.processes import ROOT, Result, Running, environment, tool, wait_until

__all__ = [
    "DEBUGGERS",
    "FRONT_ENDS",
    "ROOT",
    "Lab",
    "Library",
    "Result",
    "Running",
    "Toolchain",
    "Transcript",
    "build_library",
    "environment",
    "spell",
    "tool",
    "wait_until",
]
