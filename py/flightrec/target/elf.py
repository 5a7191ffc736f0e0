"""The tables that lead into an ELF file or image, read from bytes that may be cut or damaged.

pyelftools wants a whole file and takes seconds over the 65,535 segments of a large core, so the
header, program headers and notes are unpacked here. `symbol_tables` uses it for sections.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flightrec.base.errors import UnreadableError

MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN, ET_CORE = 2, 3, 4
PT_LOAD, PT_NOTE = 1, 4
PF_X, PF_W = 1, 2
PN_XNUM = 0xFFFF
NT_GNU_BUILD_ID = 3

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


class Note(NamedTuple):
    owner: bytes
    type: int
    data: bytes


class Header(NamedTuple):
    """An ELF header."""

    word_size: int
    endian: str  # "<" or ">"
    type: int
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
        return [Segment(row[0], row[5], row[1], row[2], row[3], row[4], row[6]) for row in rows]

    def notes(self, data: bytes, alignment: int = 4) -> Iterator[Note]:
        """Unpack the whole notes in `data`."""
        mask = 7 if alignment == 8 else 3
        at = 0
        while at + 12 <= len(data):
            name_size, size, kind = struct.unpack_from(self.endian + "III", data, at)
            start = (at + 12 + name_size + mask) & ~mask
            if start + size > len(data) or name_size == size == kind == 0:
                return
            owner = data[at + 12 : at + 12 + name_size].rstrip(b"\0")
            yield Note(owner, kind, data[start : start + size])
            at = (start + size + mask) & ~mask


def parse_header(data: bytes) -> Header | None:
    """The header that `data` starts with, or None if it has no whole and sound one."""
    if len(data) < 52 or data[:4] != MAGIC or data[4] not in (1, 2) or data[5] not in (1, 2):
        return None
    wide = data[4] == 2
    endian = "<" if data[5] == 1 else ">"
    shape = struct.Struct(endian + ("16xH6xQQ14xHH6x" if wide else "16xH6xII10xHH6x"))
    if len(data) < shape.size:
        return None
    header = Header(8 if wide else 4, endian, *shape.unpack_from(data))
    return header if header.segment_size == (56 if wide else 32) else None


def is_core(head: bytes) -> bool:
    """Whether a file that starts with these bytes is an ELF core, however early it ends."""
    return head[:4] == MAGIC and head[16:18] == (b"\0\4" if head[5:6] == b"\2" else b"\4\0")


def module_tables(read: Reader, start: int) -> tuple[Header, list[Segment]] | None:
    """The header and segments of the executable or shared object at `start`, if one is there."""
    try:
        header = parse_header(read(start, 64))
        if header is None or header.type not in (ET_EXEC, ET_DYN):
            return None
        if header.segment_count > _MOST_MODULE_SEGMENTS:
            return None
        table = read(start + header.table_offset, header.segment_count * header.segment_size)
    except UnreadableError:
        return None
    segments = header.segments(table)
    return (header, segments) if any(each.type == PT_LOAD for each in segments) else None


def build_id(
    read: Reader, header: Header, segments: Sequence[Segment], bias: int | None
) -> str | None:
    """A module's build id: in memory if its `bias` is given, else in its file."""
    for segment in segments:
        if segment.type != PT_NOTE:
            continue
        at = segment.offset if bias is None else segment.address + bias
        try:
            data = read(at, min(segment.file_size, _MOST_MODULE_NOTE_BYTES))
        except UnreadableError:
            continue
        for note in header.notes(data, segment.alignment):
            if note.owner == b"GNU" and note.type == NT_GNU_BUILD_ID:
                return note.data.hex()
    return None
