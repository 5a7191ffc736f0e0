"""What `install` and `uninstall` share."""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.verb import Flag

FLAGS = (Flag(("--gdb",), "only GDB's init file"), Flag(("--lldb",), "only LLDB's init file"))


def chosen_debuggers(arguments: SimpleNamespace) -> list[str]:
    both = ["gdb", "lldb"]
    return [name for name in both if getattr(arguments, name)] or both
