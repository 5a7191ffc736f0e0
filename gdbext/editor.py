"""For an editor that speaks GDB/MI, which answers a command as soon as the program runs."""

from __future__ import annotations

import os

import gdb

from flightrec.gdbext.capturing import run_quietly


def execute(command: str, report: str) -> None:
    """`report`.running exists while the command does; then `report` has what could be captured."""
    with open(f"{report}.running", "w", encoding="utf-8", errors="replace") as file:
        try:
            file.write(run_quietly(command))
        except (gdb.error, KeyboardInterrupt) as error:
            file.write(str(error) or "interrupted")
    os.rename(file.name, report)
