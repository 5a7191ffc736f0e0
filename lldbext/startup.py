"""Reaches a program before its constructors in LLDB.

LLDB's only call to a script while it holds a program that has just loaded a module is to a
breakpoint's resolver. Ours never sets a location, and the breakpoint is not listed.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.control.tracing.startup import Startup
from flightrec.lldbext.callbacks import hidden_name, resolved_by
from flightrec.lldbext.memory import LldbMemory, is_core, module_starts
from flightrec.target import Memory
from flightrec.target.direct import direct_if_possible
from flightrec.target.process import ProcessMemory

if TYPE_CHECKING:
    from flightrec.lldbext.host import LldbHost

_NAME = "flightrec_startup"


class LldbStartup(Startup):
    def __init__(self, host: LldbHost) -> None:
        super().__init__()
        self._host = host
        self._watch: lldb.SBBreakpoint | None = None

    def look(self) -> None:
        target = self._host.target
        if self._watch and (not self.specs or self._watch.GetTarget() != target):
            self._watch.GetTarget().BreakpointDelete(self._watch.GetID())
            self._watch = None
        if self.specs and not self._watch:
            self._watch = self._watch_modules(target)
        self._on_module(target, None)

    def _on_module(self, target: lldb.SBTarget, module: lldb.SBModule | None) -> None:
        process = target.GetProcess()
        if not self.specs or not process.is_alive or is_core(process):
            return
        memory: Memory = LldbMemory(process, None, None)
        memory.running = False  # to the user it runs, but LLDB is holding it
        with suppress(FlightrecError):
            # While LLDB launches, it keeps scripts out of memory. A local process is reached
            # directly; a remote one when its next module comes.
            if direct_if_possible(memory, None, None) is memory:
                module = None
            elif module is not None:
                memory = ProcessMemory(process.GetProcessID())
            # On a second run, an executable that has not moved may not be announced.
            modules = (
                target.module_iter() if module is None else [module, target.GetModuleAtIndex(0)]
            )
            self.deliver(memory, module_starts(target, modules))

    def _watch_modules(self, target: lldb.SBTarget) -> lldb.SBBreakpoint:
        if not target.IsValid():
            raise FlightrecError("there is no program yet: use `target create PROGRAM`")

        def nowhere(module: lldb.SBModule) -> list[int]:
            self._on_module(target, module)
            return []

        watch = resolved_by(target, _NAME, nowhere)
        hidden_name(target, _NAME)
        watch.AddName(_NAME)
        return watch


def create(host: LldbHost) -> Startup:
    return LldbStartup(host)
