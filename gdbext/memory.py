"""The selected inferior's memory, through GDB."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Mapping
from contextlib import suppress

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.gdbext.capturing import answer_to
from flightrec.target import Fault, Region
from flightrec.target.debuggee import FAULT_SIGNALS, DebuggeeMemory

_PAGE_SIZE = 4096

# GDB has no Python interface to these three.
_CORE_FILE = re.compile(r"^Local core dump file:\n\s*`(.*)',\s+file type", re.MULTILINE)
_MAPPING = re.compile(
    r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+)(?: +([-r][-w][-x][ps]))? *(.*?) *$", re.MULTILINE
)
_SECTION = re.compile(r"(0x\w+)->(0x\w+) at 0x\w+: (\S+) (.*\bALLOC\b.*)")


class GdbMemory(DebuggeeMemory):
    def __init__(self, exe: str | None, sysroot: str | None) -> None:
        super().__init__(exe, sysroot)
        self._inferior = gdb.selected_inferior()
        self.pid = self._inferior.pid
        self.path = _core_file(self._inferior)
        self.live = self.path is None
        self.running = any(thread.is_running() for thread in self._inferior.threads())
        self.label = self.path or f"process {self.pid}"

    def read_piece(self, address: int, size: int) -> bytes | None:
        try:
            return bytes(self._inferior.read_memory(address, size))
        except gdb.MemoryError:
            return None

    def write(self, address: int, data: bytes) -> None:
        if not self.live:
            super().write(address, data)
        try:
            self._inferior.write_memory(address, data, len(data))
        except gdb.error as error:
            raise FlightrecError(f"cannot write to {self.label}: {error}") from None

    def list_regions(self) -> Iterable[Region]:
        if not self.live:
            return _sections(_ask("maint info sections").partition("Core file:")[2])
        # qemu's stub has no memory map, but the modules' headers and data lead to the anchors.
        return _mappings() or _modules(_ask("maint info sections -all-objects"))

    def list_threads(self) -> Mapping[int, str]:
        names = {}
        for thread in self._inferior.threads():
            with suppress(UnicodeError):  # the kernel may have cut it inside a character
                if name := thread.name:
                    names[thread.ptid[1]] = name
        return names

    def symbol(self, name: str) -> int | None:
        try:
            return int(gdb.parse_and_eval("&" + name)) if name.isidentifier() else None
        except gdb.error:
            return None

    def fault(self) -> Fault | None:
        try:
            thread = gdb.selected_thread()
            info = gdb.parse_and_eval("$_siginfo")
            number = int(info["si_signo"])
            if thread is None or (self.live and number not in FAULT_SIGNALS):
                return None
            by_hardware = int(info["si_code"]) > 0 and number != signal.SIGABRT
            address = int(info["_sifields"]["_sigfault"]["si_addr"]) if by_hardware else None
        except gdb.error:
            return None
        return Fault(thread.ptid[1], number, address)


def _ask(command: str) -> str:
    try:
        return answer_to(command)
    except (gdb.error, UnicodeError):
        return ""


def _core_file(inferior: gdb.Inferior) -> str | None:
    connection = getattr(inferior, "connection", None)
    if connection is not None and connection.type != "core":
        return None
    found = _CORE_FILE.search(_ask("info target"))
    if found:
        return found[1]
    return None if connection is None else "the core"


def _mappings() -> list[Region]:
    return [
        Region(int(start, 16), int(end, 16), "w" in (access or "w"), path, int(offset, 16))
        for start, end, offset, access, path in _MAPPING.findall(_ask("info proc mappings"))
        if not access.startswith("-") and not path.startswith(("[vvar", "[vsyscall"))
    ]


def _sections(listing: str) -> list[Region]:
    return [
        Region(int(start, 16), int(end, 16), "READONLY" not in flags)
        for start, end, name, flags in _SECTION.findall(listing)
        if ("HAS_CONTENTS" in flags or name == ".bss") and name != ".tdata"
    ]


def _modules(listing: str) -> list[Region]:
    """Each module's sections, and its ELF header, which shares a page with the first of them."""
    regions = []
    for sections in map(_sections, re.split(r"(?m)^\s*(?:Exec|Object) file:", listing)):
        if sections:
            first = min(sections).start
            regions += [Region(first - first % _PAGE_SIZE, first, False), *sections]
    return regions
