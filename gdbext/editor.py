"""For an editor that speaks GDB/MI, which answers a command as soon as the program runs."""

from __future__ import annotations

import os

import gdb


def execute(command: str, report: str) -> None:
    """`report`.running exists while the command does; then `report` has all that it printed."""
    with open(f"{report}.running", "w", encoding="utf-8", errors="replace") as file:
        try:
            file.write(gdb.execute(command, to_string=True) or "")
        except (gdb.error, KeyboardInterrupt) as error:
            file.write(str(error) or "interrupted")
    os.rename(file.name, report)
