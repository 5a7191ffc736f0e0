"""GDB as a front end."""

from __future__ import annotations

import os
import re
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.commands.debugger_host import DebuggerHost
from flightrec.commands.host import colour_allowed, terminal_columns
from flightrec.commands.runner import one_line, run_verb
from flightrec.commands.words import split_unfinished, split_words

if TYPE_CHECKING:
    from flightrec.target import Memory


class GdbHost(DebuggerHost):
    name = "gdb"

    def __init__(self) -> None:
        super().__init__()
        self._resumes = 0
        for event in (gdb.events.cont, gdb.events.stop, gdb.events.exited):
            event.connect(self._count_resume)
        gdb.events.memory_changed.connect(lambda _: self.forget())
        gdb.events.new_objfile.connect(lambda _: self.forget_memory())
        gdb.events.clear_objfiles.connect(lambda _: self.forget_memory())

    def invoke(self, verb: str, text: str, from_tty: bool) -> None:
        outer = self.terminal, self.colour  # a breakpoint's commands may run inside ours
        self.terminal = os.isatty(1) and not _output_is_captured(from_tty)
        self.colour = self.terminal and colour_allowed() and bool(gdb.parameter("style enabled"))
        width = gdb.parameter("width")
        self.columns = width if isinstance(width, int) and width else terminal_columns()
        try:
            run_verb(self, verb, split_words(text))
        except FlightrecError as error:
            raise gdb.GdbError(f"{self.spell(verb)}: {error}") from None
        except BrokenPipeError:
            pass
        except KeyboardInterrupt:
            raise gdb.GdbError("Quit") from None
        finally:
            self.terminal, self.colour = outer

    def complete(self, verb: str, text: str, word: str | None) -> list[str] | int:
        """GDB first asks, with no `word`, where words end; then for what may replace `word`."""
        from flightrec.commands.completion import complete

        if word is None:
            return gdb.COMPLETE_COMMAND  # the only kind whose words go on past a hyphen
        self.begin(None, None, None)
        before, typed = split_unfinished(text)
        found = complete(self, verb, before, typed)
        if len(found) == 1 and found[0].endswith("/"):
            # GDB would end a sole candidate with a space, but a path goes on.
            found += complete(self, verb, before, found[0]) or [found[0] + "."]
        kept = max(0, len(typed) - len(word))
        return [candidate[kept:] for candidate in found]

    def write(self, text: str) -> None:
        self.clear_progress()
        gdb.write(text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\x00"))

    def note(self, text: str) -> None:
        self.clear_progress()
        gdb.flush()
        gdb.write(f"flightrec: {one_line(text)}\n", gdb.STDERR)

    def paging(self, *, declined: bool) -> AbstractContextManager[None]:
        """GDB pages by itself."""
        if not declined:
            return nullcontext()
        from .execution import setting

        return setting("pagination", "off")

    def is_own_error(self, error: Exception) -> bool:
        return isinstance(error, (gdb.error, gdb.GdbError))

    def moment(self) -> object:
        inferior = gdb.selected_inferior()
        # `record goto` moves the program without any event.
        replay = gdb.execute("info record", to_string=True) if gdb.current_recording() else None
        connection = getattr(inferior, "connection_num", None)
        return inferior.num, inferior.pid, connection, self._resumes, replay

    def may_change_unseen(self) -> bool:
        return any(thread.is_running() for thread in gdb.selected_inferior().threads())

    def own_paths(self) -> tuple[str | None, str | None]:
        program = gdb.selected_inferior().progspace.filename
        return program, str(gdb.parameter("sysroot") or "").removeprefix("target:")

    def open_memory(self) -> Memory:
        from flightrec.target.direct import direct_if_possible

        from .memory import GdbMemory

        if not gdb.selected_inferior().pid:
            raise FlightrecError(
                "there is no process or core to read: use `run`, `attach PID` or `core-file CORE`"
            )
        seen = GdbMemory(self.exe, self.sysroot)
        return seen if gdb.current_recording() else direct_if_possible(seen, self.exe, self.sysroot)

    def _count_resume(self, _: object) -> None:
        self._resumes += 1


def _output_is_captured(from_tty: bool) -> bool:
    """GDB does not tell, but it lifts the width while `pipe` or a script captures output."""
    if gdb.parameter("width"):
        return False
    typed = gdb.execute("show commands", to_string=True).splitlines() if from_tty else []
    return not from_tty or bool(typed and re.match(r"\s*\d+\s+(\||pip)", typed[-1]))
