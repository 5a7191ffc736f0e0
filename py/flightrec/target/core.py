"""ELF cores of any word size and byte order: the kernel's, gcore's and qemu's."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from flightrec.base.errors import UnreadableError
from flightrec.target import Fault, Region, elf
from flightrec.target.binaries import Binaries, loaded_modules
from flightrec.target.elf.core_tables import read_facts, read_tables
from flightrec.target.extents import Extent, Extents
from flightrec.target.file_memory import FileMemory
from flightrec.target.thread_ids import match_threads

_MOST_NAMED = 3


class CoreMemory(FileMemory):
    """A core file. Opening it reads its tables and nothing else."""

    def _read_tables(self) -> None:
        self.header, segments = read_tables(self._content.read_up_to, self.label)
        self._facts = read_facts(self._content.read_up_to, self.header, segments)
        self.pid = self._facts.pid
        self._loads = [segment for segment in segments if segment.type == elf.PT_LOAD]
        self._extents = Extents(self._content, map(_extent, self._loads), self.label)
        self._files = sorted(self._facts.files)
        self._file_starts = [file.start for file in self._files]
        self._notes = list(self._truncation(segments))
        self.is_cut = bool(self._notes)

    def read(self, address: int, size: int) -> bytes:
        return self._extents.read(address, size)

    def read_constant(self, address: int, size: int) -> bytes:
        try:
            return self.read(address, size)
        except UnreadableError:
            return self.binaries.read_constant(address, size)

    def regions(self) -> Sequence[Region]:
        return self._regions

    def mappings(self) -> Sequence[Region]:
        """The process's whole memory map, with what the core leaves out."""
        found = {file.start: file for file in self._files}
        for load in self._loads:
            end = load.address + load.memory_size
            found[load.address] = self._region(load.address, end, bool(load.flags & elf.PF_W))
        return sorted(found.values())

    def symbol(self, name: str) -> int | None:
        return self.binaries.symbol(name)

    def shows_faults(self) -> bool:
        return self._facts.has_status

    def fault(self) -> Fault | None:
        return self._facts.fault

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        return {own_pid: self._facts.name} if self._facts.name else {}

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        """The kernel writes the process's own ids, and a debugger those that it sees."""
        if self.pid is None or self.pid == own_pid:
            return {}
        descriptors = self._facts.descriptors
        return match_threads(self.read, self.header.endian, descriptors, self.pid, own_pid)

    def notes(self) -> Sequence[str]:
        return self._notes + self._binaries.notes

    @cached_property
    def binaries(self) -> Binaries:
        """The modules and their files, looked for at first need."""
        candidates = [region for region in self._regions if region.path or not self._files]
        self._binaries.modules = loaded_modules(self.read, candidates)
        self._binaries.entry = self._facts.entry
        self._binaries.place_executable()
        return self._binaries

    @cached_property
    def _regions(self) -> list[Region]:
        return [self._region(each.start, each.end, each.writable) for each in self._extents.held]

    def _region(self, start: int, end: int, writable: bool) -> Region:
        index = bisect_right(self._file_starts, start) - 1
        if index < 0 or start >= self._files[index].end:
            return Region(start, end, writable)
        file = self._files[index]
        return Region(start, end, writable, file.path, file.file_offset + start - file.start)

    def _truncation(self, segments: Sequence[elf.Segment]) -> Iterable[str]:
        size = self._content.size
        cut = [each for each in segments if each.file_size and each.offset + each.file_size > size]
        if not cut:
            return
        expected = max(each.offset + each.file_size for each in cut)
        missing = []
        lost = [each for each in cut if each.type == elf.PT_LOAD]
        if lost:
            first = min(each.address + max(0, size - each.offset) for each in lost)
            missing.append(f"memory from {first:#x} on{self._landmarks(lost)}")
        if len(lost) < len(cut):
            missing.append("its ELF notes on threads and files")
        yield (
            f"{self.label} is truncated: it has {size:,} of {expected:,} bytes, "
            f"and lacks {' and '.join(missing)}"
        )

    def _landmarks(self, lost: Sequence[elf.Segment]) -> str:
        """What a debugger will miss."""
        written = (each.address for each in lost if each.flags & elf.PF_W)
        paths = {self._region(address, address, True).path for address in written} - {""}
        names = sorted(os.path.basename(path) for path in paths)
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1:,} more files"]
        parts = [f"the variables of {', '.join(names)}"] if names else []
        stack = self._facts.stack or -1
        if any(0 <= stack - each.address < each.memory_size for each in lost):
            parts.insert(0, "the main stack, which its backtrace needs")
        return f" ({'; '.join(parts)})" if parts else ""


def _extent(load: elf.Segment) -> Extent:
    end = load.address + min(load.file_size, load.memory_size)
    return Extent(load.address, end, load.offset, bool(load.flags & elf.PF_W))
