"""Reads whole sections of an ELF file."""

from __future__ import annotations

import struct
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target.elf import Module

_SHT_NOBITS, _SHN_XINDEX = 8, 0xFFFF


class _Header(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int


class Section(NamedTuple):
    data: bytes
    linked_data: bytes


def read_section(file: Module, name: bytes) -> Section | None:
    """None if it is not there. Damage raises UnreadableError."""
    headers, index = _find(file, name)
    if index is None:
        return None
    link = headers[index].link
    return Section(_contents(file, headers, index), _contents(file, headers, link) if link else b"")


def has_section(file: Module, name: bytes) -> bool:
    try:
        return _find(file, name)[1] is not None
    except UnreadableError:
        return False


def _find(file: Module, name: bytes) -> tuple[list[_Header], int | None]:
    read, endian, wide = file.read, file.header.endian, file.header.word_size == 8
    start, count, names_index = struct.unpack_from(
        endian + ("40xQ12xHH" if wide else "32xI12xHH"), read(0, 64)
    )
    if not start:
        return [], None
    shape = struct.Struct(endian + ("II16xQQI20x" if wide else "II8xIII12x"))
    first = _Header(*shape.unpack(read(start, shape.size)))  # has the numbers that are too large
    table = read(start, (count or first.size) * shape.size)
    headers = [_Header(*row) for row in shape.iter_unpack(table)]
    names = _contents(file, headers, first.link if names_index == _SHN_XINDEX else names_index)
    for index, header in enumerate(headers):
        if header.type != _SHT_NOBITS and names.startswith(name + b"\0", header.name):
            return headers, index
    return headers, None


def _contents(file: Module, headers: list[_Header], index: int) -> bytes:
    if index >= len(headers):
        raise UnreadableError(f"it has no section {index}")
    return file.read(headers[index].offset, headers[index].size)
