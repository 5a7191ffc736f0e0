"""Compressed cores, and which of their blocks are worth keeping from the one pass over them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from flightrec.base.errors import UnreadableError
from flightrec.target import elf
from flightrec.target.compressed import BLOCK, CompressedFile
from flightrec.target.core import CoreMemory
from flightrec.target.elf.core_tables import read_tables
from flightrec.target.image import CHUNK_CHECK, chunk_head

PAGE = 4096
#: Kept on speculation: both ends of every segment, up to this much in all.
_EDGE = 2 << 20
_EDGE_BUDGET = 128 << 20
#: Of a module, what its file initialises is kept, and this much of the zeroed data after it.
_BSS = 16 << 20
#: The library's control block follows the anchor that has a page of its own.
_AFTER_ANCHOR = 128 << 10


class CompressedCoreMemory(CoreMemory):
    """A core that is streamed once, and again only if a block that was passed over is needed."""

    def __init__(
        self, file: CompressedFile, exe: str | None = None, sysroot: str | None = None
    ) -> None:
        self.file = file
        file.survey(_Picker(*read_tables(file.read_up_to, file.path)).is_wanted)
        super().__init__(file.path, exe, sysroot, file)

    def notes(self) -> Sequence[str]:
        notes = [self.file.damage] if self.file.damage else []
        notes += super().notes()
        if self.file.gave_up:
            notes.append(f"some of {self.label} was passed over: unpack it to have all of it read")
        return notes


class _Picker:
    """Picks ELF notes, modules' data, and the library's chunks.

    A chunk is known by its head, even where the kernel has joined it to gigabytes of heap. A wrong
    guess costs time or disk, never truth.
    """

    def __init__(self, header: elf.Header, segments: Sequence[elf.Segment]) -> None:
        self._header = header
        stored = (each for each in segments if each.file_size)
        self._segments = sorted(stored, key=lambda each: each.offset)
        self._offsets = [each.offset for each in self._segments]
        self._chunk = chunk_head(header.word_size, header.endian)
        self._wanted = range(0)  # addresses
        self._edge_budget = _EDGE_BUDGET

    def is_wanted(self, offset: int, data: bytes) -> bool:
        wanted = at_edge = False
        index = max(0, bisect_right(self._offsets, offset) - 1)
        while index < len(self._segments) and self._offsets[index] < offset + len(data):
            segment = self._segments[index]
            index += 1
            start = max(offset, segment.offset) - segment.offset
            end = min(offset + len(data) - segment.offset, segment.file_size)
            if start >= end:
                continue
            if segment.type != elf.PT_LOAD:
                wanted = True
                continue
            piece = data[segment.offset + start - offset : segment.offset + end - offset]
            wanted |= self._look_at(segment.address + start, piece)
            at_edge |= start < _EDGE or end > segment.file_size - _EDGE
        if at_edge and not wanted and self._edge_budget > 0:
            self._edge_budget -= BLOCK
            return True
        return wanted

    def _look_at(self, address: int, data: bytes) -> bool:
        wanted = address < self._wanted.stop and self._wanted.start < address + len(data)
        for at in range(-address % PAGE, len(data) - self._chunk.size + 1, PAGE):
            own_address, size, check = self._chunk.unpack_from(data, at)
            if own_address != address + at or own_address ^ size ^ CHUNK_CHECK != check:
                size = _size_worth_keeping(data[at : at + PAGE]) if data[at] == 0x7F else 0
            if 0 < size < 1 << 40 and address + at + size > self._wanted.stop:
                self._wanted = range(address + at, address + at + size)
                wanted = True
        return wanted


def _size_worth_keeping(page: bytes) -> int:
    """From a page that starts with an anchor or with a module's ELF header."""
    if page.startswith(b"\x7fflightrec"):
        return _AFTER_ANCHOR

    def read(offset: int, size: int) -> bytes:
        if offset + size > len(page):
            raise UnreadableError("the program headers go beyond the first page")
        return page[offset : offset + size]

    module = elf.read_module(read)
    if module is None:
        return 0
    ends = (each.address + min(each.memory_size, each.file_size + _BSS) for each in module.loads)
    return max(ends) - module.loads[0].address
