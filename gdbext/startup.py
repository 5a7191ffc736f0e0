"""Reaches a program before its constructors, through GDB's events. It needs no breakpoint."""

from __future__ import annotations

from contextlib import suppress

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.tracing.startup import Startup
from flightrec.gdbext.memory import GdbMemory


class GdbStartup(Startup):
    def __init__(self) -> None:
        super().__init__()
        self._resumed: tuple[int, int] | None = None
        # GDB holds the program while it reads a new module's symbols. A static program may have
        # no module to announce, but it is resumed once from its first instruction.
        gdb.events.new_objfile.connect(lambda _: self.look())
        gdb.events.cont.connect(self._on_resume)

    def look(self) -> None:
        if self.specs and gdb.selected_inferior().pid:
            with suppress(FlightrecError, gdb.error):  # the process may be gone, or half made
                memory = GdbMemory(None, None)
                if memory.live:
                    self.deliver(memory, [r.start for r in memory.regions() if not r.file_offset])

    def _on_resume(self, _: object) -> None:
        inferior = gdb.selected_inferior()
        if self._resumed != (inferior.num, inferior.pid):
            self._resumed = inferior.num, inferior.pid
            self.look()


def create(host: Host) -> Startup:
    return GdbStartup()
