"""A process's memory, through LLDB."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.target import Fault, Region, elf
from flightrec.target.core import CoreMemory
from flightrec.target.debuggee import ANCHOR_SYMBOL, FAULT_SIGNALS, DebuggeeMemory
from flightrec.target.process import ProcessMemory

_PAGE_SIZE = 4096
_DATA_SECTIONS = (".data", ".bss")


def is_core(process: lldb.SBProcess) -> bool:
    return process.GetPluginName() in ("elf-core", "minidump")


def module_starts(target: lldb.SBTarget, modules: Iterable[lldb.SBModule]) -> list[int]:
    """Of those that are loaded."""
    starts = (each.GetObjectFileHeaderAddress().GetLoadAddress(target) for each in modules)
    return [start for start in dict.fromkeys(starts) if start != lldb.LLDB_INVALID_ADDRESS]


def endian_of(subject: lldb.SBTarget | lldb.SBModule | lldb.SBData) -> str:
    """As `struct` spells it."""
    return "<" if subject.GetByteOrder() == lldb.eByteOrderLittle else ">"


def _core_path(process: lldb.SBProcess) -> str | None:
    if hasattr(process, "GetCoreFile"):
        return process.GetCoreFile().fullpath  # type: ignore[no-any-return]
    # An older LLDB does not tell, but it has the file mapped.
    with closing(ProcessMemory(os.getpid())) as debugger:
        mapped = {region.path for region in debugger.mappings() if os.path.isfile(region.path)}
    cores = [path for path in mapped if _is_core_of(path, process.GetProcessID())]
    return cores[0] if len(cores) == 1 else None


def _is_core_of(path: str, pid: int) -> bool:
    with suppress(FlightrecError, OSError), open(path, "rb") as file:
        if elf.is_core(file.read(64)):
            with closing(CoreMemory(path, None, None)) as core:
                return core.pid in (None, pid)
    return False


class LldbMemory(DebuggeeMemory):
    def __init__(self, process: lldb.SBProcess, exe: str | None, sysroot: str | None) -> None:
        super().__init__(exe, sysroot)
        self._process = process
        self._target = process.GetTarget()
        self.pid = process.GetProcessID()
        self.live = not is_core(process)
        self.running = process.GetState() in (lldb.eStateRunning, lldb.eStateStepping)
        if not self.live:
            self.path = _core_path(process)
        self.label = f"process {self.pid}" if self.live else self.path or "the core"

    def read_piece(self, address: int, size: int) -> bytes | None:
        if self.running:
            raise FlightrecError("LLDB cannot read this process while it runs: `process interrupt`")
        data = b""
        while len(data) < size:  # a read from a core ends where its segment does
            more = self._process.ReadMemory(address + len(data), size - len(data), lldb.SBError())
            if not more:
                return None
            data += more
        return data

    def write(self, address: int, data: bytes) -> None:
        if not self.live:
            super().write(address, data)
        error = lldb.SBError()
        if self._process.WriteMemory(address, data, error) != len(data):
            raise FlightrecError(f"cannot write to {self.label}: {error.GetCString()}")

    def list_regions(self) -> Iterable[Region]:
        return list(self._mapped()) or list(self._headers_and_data())

    def list_threads(self) -> Mapping[int, str]:
        return {each.GetThreadID(): name for each in self._process if (name := each.GetName())}

    def anchor_hints(self) -> Sequence[int]:
        return self._addresses(ANCHOR_SYMBOL)

    def symbol(self, name: str) -> int | None:
        return next(iter(self._addresses(name)), None)

    def fault(self) -> Fault | None:
        for thread in self._process:
            if thread.GetStopReason() == lldb.eStopReasonSignal:
                number = thread.GetStopReasonDataAtIndex(0)
                if number in FAULT_SIGNALS:
                    said = re.search(r"address[:=] ?(0x\w+)", thread.GetStopDescription(256) or "")
                    return Fault(thread.GetThreadID(), number, int(said[1], 16) if said else None)
        return None

    def _addresses(self, name: str) -> list[int]:
        found = (
            context.GetSymbol().GetStartAddress().GetLoadAddress(self._target)
            for context in self._target.FindSymbols(name)
        )
        return [address for address in found if address != lldb.LLDB_INVALID_ADDRESS]

    def _mapped(self) -> Iterator[Region]:
        regions, info = self._process.GetMemoryRegions(), lldb.SBMemoryRegionInfo()
        for index in range(regions.GetSize()):
            if regions.GetMemoryRegionAtIndex(index, info) and info.IsReadable():
                name = info.GetName() or ""
                yield Region(info.GetRegionBase(), info.GetRegionEnd(), info.IsWritable(), name)

    def _headers_and_data(self) -> Iterator[Region]:
        """What leads to the anchors, for a stub that has no memory map."""
        for module in self._target.module_iter():
            for header in module_starts(self._target, [module]):
                yield Region(header, header + _PAGE_SIZE, False)
            for section in map(module.FindSection, _DATA_SECTIONS):
                start = section.GetLoadAddress(self._target)
                if start != lldb.LLDB_INVALID_ADDRESS:
                    yield Region(start, start + section.GetByteSize(), True)
