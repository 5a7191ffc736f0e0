"""The copies of the library in a module, by the note that native/record/stop.c leaves."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target import Memory, elf

_MOST_NOTE_BYTES = 1 << 16


class Copy(NamedTuple):
    hook: int
    startup: int
    endian: str

    def request_at_start(self, memory: Memory, stop_at: int) -> None:
        """Set frec_startup.stop_at, which the copy reads once, before its first record."""
        data = struct.pack(self.endian + "Q", stop_at)
        if memory.read(self.startup, len(data)) != data:
            memory.write(self.startup, data)


def copies_in(memory: Memory, start: int) -> list[Copy]:
    """Empty if no module starts there, or it is not wholly mapped yet."""
    tables = elf.module_tables(memory.read, start)
    if tables is None:
        return []
    header, segments = tables
    first = next(segment for segment in segments if segment.type == elf.PT_LOAD)
    bias = start - (first.address - first.offset)
    copies = []
    for segment in segments:
        if segment.type == elf.PT_NOTE:
            address = bias + segment.address
            with suppress(UnreadableError):
                notes = memory.read(address, min(segment.file_size, _MOST_NOTE_BYTES))
                if copy := copy_in_notes(notes, address, header.endian):
                    memory.read(copy.startup, 8)
                    copies.append(copy)
    return copies


def copy_in_notes(notes: bytes, address: int, endian: str) -> Copy | None:
    """The copy that ELF notes at this address tell of."""
    head = struct.pack(endian + "III12s", 11, 8, 1, b"flightstop")
    at = notes.find(head, 0, len(notes) - 8) + len(head)
    if at < len(head):
        return None
    hook, startup = struct.unpack_from(endian + "ii", notes, at)
    return Copy(address + at + hook, address + at + 4 + startup, endian)
