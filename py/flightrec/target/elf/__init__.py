"""ELF in a file or in memory, from bytes that may be cut or damaged. No other code unpacks it.

pyelftools serves only for DWARF, because it
- cannot read a module in memory or in a core, where the section headers are missing;
- takes 800 ms for a core's 65,000 segments (60 ms here), and 1,900 ms for the 46,000 symbols of
  libLLVM (45 ms here);
- takes 50 ms to import, and is missing in a debugger that loads flightrec from a checkout.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flightrec.base.errors import UnreadableError

MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN, ET_CORE = 2, 3, 4
PT_LOAD, PT_INTERP, PT_NOTE = 1, 3, 4
PF_W = 2
PN_XNUM = 0xFFFF
NT_GNU_BUILD_ID = 3
#: The owners of the two ELF notes that native/store/anchor.c leaves.
ANCHOR_OWNER, STOP_HOOK_OWNER = b"flightrec", b"flightstop"

_MOST_MODULE_SEGMENTS = 256
_MOST_MODULE_NOTE_BYTES = 1 << 16

#: Returns exactly `size` bytes from a position, or raises UnreadableError.
Reader = Callable[[int, int], bytes]


class Segment(NamedTuple):
    """A program header."""

    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class ElfNote(NamedTuple):
    owner: bytes
    type: int
    data: bytes


class Header(NamedTuple):
    """An ELF header."""

    word_size: int
    endian: str  # "<" or ">"
    type: int
    machine: int
    entry: int
    table_offset: int
    segment_size: int
    segment_count: int

    @property
    def word(self) -> str:
        """The `struct` code of an address."""
        return "Q" if self.word_size == 8 else "I"

    def segments(self, table: bytes) -> list[Segment]:
        """Unpack the whole program headers in `table`."""
        table = table[: len(table) - len(table) % self.segment_size]
        if self.word_size == 8:
            return [Segment(*row) for row in struct.iter_unpack(self.endian + "IIQQ8xQQQ", table)]
        rows = struct.iter_unpack(self.endian + "III4xIIII", table)
        return [
            Segment(kind, flags, offset, address, stored, size, align)
            for kind, offset, address, stored, size, flags, align in rows
        ]

    def notes(self, data: bytes, alignment: int = 4) -> Iterator[ElfNote]:
        """Unpack the whole notes in `data`."""
        mask = 7 if alignment == 8 else 3
        at = 0
        while at + 12 <= len(data):
            name_size, size, kind = struct.unpack_from(self.endian + "III", data, at)
            start = (at + 12 + name_size + mask) & ~mask
            if start + size > len(data) or name_size == size == kind == 0:
                return
            owner = data[at + 12 : at + 12 + name_size].rstrip(b"\0")
            yield ElfNote(owner, kind, data[start : start + size])
            at = (start + size + mask) & ~mask

    def build_id(self, notes: bytes, alignment: int = 4) -> str | None:
        for note in self.notes(notes, alignment):
            if note.owner == b"GNU" and note.type == NT_GNU_BUILD_ID:
                return note.data.hex()
        return None


def parse_header(data: bytes) -> Header | None:
    """The header that `data` starts with, or None if it has no whole and sound one."""
    if len(data) < 52 or data[:4] != MAGIC or data[4] not in (1, 2) or data[5] not in (1, 2):
        return None
    wide = data[4] == 2
    endian = "<" if data[5] == 1 else ">"
    shape = struct.Struct(endian + ("16xHH4xQQ14xHH6x" if wide else "16xHH4xII10xHH6x"))
    if len(data) < shape.size:
        return None
    header = Header(8 if wide else 4, endian, *shape.unpack_from(data))
    return header if header.segment_size == (56 if wide else 32) else None


def is_core(head: bytes) -> bool:
    """Whether a file that starts with these bytes is an ELF core, however early it ends."""
    return head[:4] == MAGIC and head[16:18] == (b"\0\4" if head[5:6] == b"\2" else b"\4\0")


def machine_of(head: bytes) -> bytes:
    """Bytes that are equal in the headers of files for one kind of processor."""
    return head[4:6] + head[18:20]


class InstanceNote(NamedTuple):
    """The addresses in an ELF note of the library's, which hold before any relocation."""

    subject: int  # the anchor or the stop hook, by the note's owner
    startup: int


def instance_note(notes: bytes, address: int, endian: str, owner: bytes) -> InstanceNote | None:
    """The one among the ELF notes at `address`. It holds distances from where they stand."""
    type_and_owner = struct.pack(endian + "I12s", 1, owner)
    at = notes.find(type_and_owner, 0, len(notes) - 8) + len(type_and_owner)
    if at < len(type_and_owner):
        return None
    to_subject, to_startup = struct.unpack_from(endian + "ii", notes, at)
    return InstanceNote(address + at + to_subject, address + at + 4 + to_startup)


class Module:
    """An executable or shared object: in memory from `start` on, or else in its file."""

    def __init__(
        self, read: Reader, start: int | None, header: Header, segments: list[Segment]
    ) -> None:
        self.read, self.header, self.segments = read, header, segments
        self._is_file = start is None
        self.loads = [segment for segment in segments if segment.type == PT_LOAD]
        first = self.loads[0]
        #: What the loader has added to the file's addresses.
        self.bias = 0 if start is None else start - (first.address - first.offset)
        self.end = self.bias + max(load.address + load.memory_size for load in self.loads)

    def build_id(self) -> str | None:
        found = (self.header.build_id(data, each.alignment) for each, data in self._note_segments())
        return next(filter(None, found), None)

    def instance_notes(self, owner: bytes) -> Iterator[InstanceNote]:
        for segment, data in self._note_segments():
            if note := instance_note(data, self.bias + segment.address, self.header.endian, owner):
                yield note

    def _note_segments(self) -> Iterator[tuple[Segment, bytes]]:
        for segment in self.segments:
            if segment.type == PT_NOTE:
                at = segment.offset if self._is_file else self.bias + segment.address
                try:
                    data = self.read(at, min(segment.file_size, _MOST_MODULE_NOTE_BYTES))
                except UnreadableError:
                    continue
                yield segment, bytes(data)


def read_module(read: Reader, start: int | None = None) -> Module | None:
    """The one in memory at `start`, or without that the one in a file. None if there is none."""
    origin = start or 0
    try:
        header = parse_header(read(origin, 64))
        if header is None or header.type not in (ET_EXEC, ET_DYN):
            return None
        if header.segment_count > _MOST_MODULE_SEGMENTS:
            return None
        table = read(origin + header.table_offset, header.segment_count * header.segment_size)
    except UnreadableError:
        return None
    segments = header.segments(table)
    is_loadable = any(segment.type == PT_LOAD for segment in segments)
    return Module(read, start, header, segments) if is_loadable else None
