"""Output that is longer than the terminal goes through the user's pager, as git's does."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress

_COLOURS = re.compile(rb"\x1b\[[\d;]*m")
_SHELL_SYNTAX = re.compile(r"""[|&;<>()$`\\"'*?\[#~=%]""")
#: Leave at once if it fits after all, pass colours through, and keep the last screen.
_DEFAULTS = {"LESS": "FRX", "LV": "-c"}


def pager_command() -> str | None:
    """None if the user wants none, or has named none and there is no `less`."""
    named = os.environ.get("FLIGHTREC_PAGER", os.environ.get("PAGER"))
    if os.environ.get("TERM") == "dumb" or (named is not None and named.strip() in ("", "cat")):
        return None
    return named or ("less" if shutil.which("less") else None)


class Pager:
    """Holds output until it has outgrown the screen. Notes come after it, never among it."""

    def __init__(
        self,
        command: str,
        write: Callable[[bytes], None],
        note: Callable[[str], None],
        before_start: Callable[[], None] = lambda: None,
    ) -> None:
        self._command, self._before_start = command, before_start
        self._write, self._note = write, note
        size = os.get_terminal_size(1)
        self._columns, self._rows_left = size.columns or 80, (size.lines or 24) - 1
        self._held: list[bytes] = []
        self._notes: list[str] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._is_bypassed = False

    @property
    def has_output(self) -> bool:
        """Whether anything else on the terminal would now be out of turn."""
        return bool(self._held) or self.is_running

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def write(self, data: bytes) -> None:
        if self._is_bypassed:
            self._write(data)
        elif self._process:
            assert self._process.stdin
            self._process.stdin.write(data)
            self._process.stdin.flush()
        else:
            self._held.append(data)
            self._rows_left -= self._rows_of(data)
            if self._rows_left < 0:
                self.start()

    def note_later(self, text: str) -> None:
        self._notes.append(text)

    def start(self) -> None:
        """Show what is held, without waiting for more."""
        held, self._held = b"".join(self._held), []
        if not held:
            return
        program = self._command.split()[0]
        if _SHELL_SYNTAX.search(program) or shutil.which(program):
            self._before_start()
            self._process = subprocess.Popen(
                self._command, shell=True, stdin=subprocess.PIPE, env={**_DEFAULTS, **os.environ}
            )
        else:
            self._is_bypassed = True
            self.note_later(f"there is no pager '{program}': set PAGER, or give --no-pager")
        self.write(held)

    def close(self) -> None:
        """Wait until the user has left the pager, to which Ctrl-C belongs meanwhile."""
        # The signal's handler stays: Python could not put LLDB's back.
        while self._process and self._process.returncode is None:
            with suppress(BrokenPipeError, KeyboardInterrupt), self._process:
                pass  # leaving it ends its input, and waits
        self._write(b"".join(self._held))
        for text in self._notes:
            self._note(text)

    def _rows_of(self, data: bytes) -> int:
        lines = data.split(b"\n", self._rows_left + 1)
        if len(lines) > self._rows_left + 1:
            return len(lines)
        widths = (len(_COLOURS.sub(b"", line).decode(errors="replace")) for line in lines)
        return len(lines) - 1 + sum(max(width - 1, 0) // self._columns for width in widths)
