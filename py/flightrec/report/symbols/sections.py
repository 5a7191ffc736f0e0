"""Reads whole sections of an ELF file, with nothing that a debugger's Python may lack."""

from __future__ import annotations

import struct
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target.binaries import Binary

_SHT_NOBITS, _SHN_XINDEX = 8, 0xFFFF


class _Header(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int


def read_section(binary: Binary, name: bytes) -> tuple[bytes, bytes] | None:
    """A section and the one that it links to, if it is there. Damage raises UnreadableError."""
    read, endian, wide = binary.file.read, binary.header.endian, binary.header.word_size == 8
    start, count, names_index = struct.unpack_from(
        endian + ("40xQ12xHH" if wide else "32xI12xHH"), read(0, 64)
    )
    if not start:
        return None
    shape = struct.Struct(endian + ("II16xQQI20x" if wide else "II8xIII12x"))
    first = _Header(*shape.unpack(read(start, shape.size)))  # has the numbers that are too large
    table = read(start, (count or first.size) * shape.size)
    headers = [_Header(*row) for row in shape.iter_unpack(table)]

    def contents(index: int) -> bytes:
        if index >= len(headers):
            raise UnreadableError(f"{binary.path} has no section {index}")
        return read(headers[index].offset, headers[index].size)

    names = contents(first.link if names_index == _SHN_XINDEX else names_index)
    for index, header in enumerate(headers):
        if header.type != _SHT_NOBITS and names.startswith(name + b"\0", header.name):
            return contents(index), contents(header.link) if header.link else b""
    return None
