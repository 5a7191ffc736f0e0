"""What GDB's own commands print. Under an editor, GDB 18 also captures the records of GDB/MI."""

from __future__ import annotations

import re

import gdb


def answer_to(command: str) -> str:
    """The plain text of a command that does not run the program."""
    if _captures_records():
        quoted = re.sub(r'["\\]', r"\\\g<0>", command)
        command = f'interpreter-exec console "{quoted}"'
    return gdb.execute(command, to_string=True)


def run_quietly(command: str) -> str:
    """What it would have printed. It prints where an editor would else never learn of the run."""
    return gdb.execute(command, to_string=not _captures_records()) or ""


def _captures_records() -> bool:
    return '~"' in gdb.execute("echo x", to_string=True)
