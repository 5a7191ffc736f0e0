"""Memory as a debugger shows it: what the adapters for GDB and LLDB have in common."""

from __future__ import annotations

import signal
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import TypeVar

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import Loaded, Memory, Ranges, Region, proc
from flightrec.target.binaries import Binaries, loaded_modules

T = TypeVar("T")

ANCHOR_SYMBOL = "flightrec_anchor"
#: A live process that stopped with another signal has not faulted.
FAULT_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)

#: A wild size fails at its first piece, before room is made for all of it.
_PIECE = 1 << 22


class DebuggeeMemory(Memory):
    """`path` is the core's, and `pid` may be another machine's."""

    def __init__(self, exe: str | None, sysroot: str | None) -> None:
        self._exe = exe
        self._sysroot = sysroot

    @abstractmethod
    def read_piece(self, address: int, size: int) -> bytes | None:
        """All these bytes, or None."""

    @abstractmethod
    def list_regions(self) -> Iterable[Region]:
        """Ask the debugger, which is slow."""

    @abstractmethod
    def list_threads(self) -> Mapping[int, str]:
        """The names that the debugger has for threads, by the kernel's ids as it sees them."""

    def read(self, address: int, size: int) -> bytes:
        end = address + size
        if not 0 <= address <= end < 1 << 64 or not (self.live or size <= self._held.room(address)):
            raise self._unreadable(address)
        pieces = []
        for start in range(address, end, _PIECE):
            piece = self.read_piece(start, min(_PIECE, end - start))
            if piece is None:
                raise self._unreadable(start)
            pieces.append(piece)
        return b"".join(pieces)

    def read_constant(self, address: int, size: int) -> bytes:
        try:
            return self.read(address, size)
        except UnreadableError:
            if self.live:
                raise
            return self.binaries.read_constant(address, size)

    def regions(self) -> Sequence[Region]:
        return self._regions

    def anchor_hints(self) -> Sequence[int]:
        address = self.symbol(ANCHOR_SYMBOL)
        return [address] if address else []

    def expect_modules(self, modules: Iterable[Loaded]) -> None:
        if not self.live:
            self.binaries.learn(modules)

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        if self.path:
            return self._ask_core(self.path, lambda core: core.thread_names(own_pid))
        if not (self.live and self.pid):
            return {}
        if self.pid == own_pid:
            return self.list_threads()
        # The process is in a pid namespace that the debugger is outside of.
        return proc.thread_names(self.pid, own_pid)

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        if self.path:
            return self._ask_core(self.path, lambda core: core.host_ids(own_pid))
        return proc.host_ids(self.pid, own_pid) if self.pid and self.pid != own_pid else {}

    @staticmethod
    def _ask_core(path: str, ask: Callable[[Memory], Mapping[int, T]]) -> Mapping[int, T]:
        from flightrec.target.core import CoreMemory

        try:
            with closing(CoreMemory(path)) as core:
                return ask(core)
        except FlightrecError:  # it has been removed, or only the debugger can read it
            return {}

    def notes(self) -> Sequence[str]:
        return self.binaries.notes if "binaries" in vars(self) else ()

    @cached_property
    def binaries(self) -> Binaries:
        return Binaries(loaded_modules(self.read, self._regions), self._exe, self._sysroot)

    @cached_property
    def _regions(self) -> list[Region]:
        return sorted(set(self.list_regions()))

    @cached_property
    def _held(self) -> Ranges:
        """For what a core lacks, a debugger invents zeros or reads an unchecked binary."""
        return Ranges(self._regions)

    def _unreadable(self, address: int) -> UnreadableError:
        return UnreadableError(f"{self.label} has no memory at {address:#x}")
