"""Reads a debugger's target directly, where that is provably the same memory.

LLDB reads a live process thirty times slower than /proc does, and both debuggers fill what a core
lacks with zeros or with the bytes of a rebuilt binary. Symbols and writes stay the debugger's.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from flightrec.base.errors import FlightrecError
from flightrec.target import Fault, Memory, proc
from flightrec.target.core import CoreMemory
from flightrec.target.process import ProcessMemory


class _DebuggedCore(CoreMemory):
    def __init__(self, seen: Memory, path: str, exe: str | None, sysroot: str | None) -> None:
        super().__init__(path, exe, sysroot)
        self._seen = seen

    def anchor_hints(self) -> Sequence[int]:
        return self._seen.anchor_hints()

    def symbol(self, name: str) -> int | None:
        return self._seen.symbol(name) or super().symbol(name)


class _DebuggedProcess(ProcessMemory):
    def __init__(self, seen: Memory, pid: int) -> None:
        super().__init__(pid)
        self._seen = seen
        self.running = seen.running

    def anchor_hints(self) -> Sequence[int]:
        return self._seen.anchor_hints()

    def symbol(self, name: str) -> int | None:
        return self._seen.symbol(name) or super().symbol(name)

    def fault(self) -> Fault | None:
        return self._seen.fault()

    def write(self, address: int, data: bytes) -> None:
        if self.running:  # LLDB refuses then, and no debugger caches a running process
            super().write(address, data)
        else:
            self._seen.write(address, data)  # so that the debugger's caches stay right


def direct_if_possible(seen: Memory, exe: str | None, sysroot: str | None) -> Memory:
    """What the debugger shows as `seen`, read directly if that can be done."""
    try:
        if seen.live and seen.pid and _is_traced_by_us(seen.pid):
            return _DebuggedProcess(seen, seen.pid)
        if not seen.live and seen.path and os.path.isfile(seen.path):
            core = _DebuggedCore(seen, seen.path, exe, sysroot)
            # A later crash may have replaced the file since the debugger opened it.
            if core.pid in (None, seen.pid):
                return core
            core.close()
    except (FlightrecError, OSError):
        pass
    return seen


def _is_traced_by_us(pid: int) -> bool:
    """By this process, or by the lldb-server that it started; so the id is not a remote one."""
    tracer = proc.status(proc.status(pid).get("TracerPid", 0))
    us = str(os.getpid())
    is_our_server = tracer.get("PPid") == us and "lldb-server" in tracer["Name"]
    return tracer.get("Tgid") == us or is_our_server
