"""The copies of the library in a module, by the note that native/stop.c leaves."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import NamedTuple

from flightrec.errors import UnreadableError
from flightrec.memory import Memory, elf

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
    head = struct.pack(header.endian + "III12s", 11, 8, 1, b"flightstop")
    copies = []
    for segment in segments:
        if segment.type == elf.PT_NOTE:
            with suppress(UnreadableError):
                notes = memory.read(
                    bias + segment.address, min(segment.file_size, _MOST_NOTE_BYTES)
                )
                at = notes.find(head, 0, len(notes) - 8) + len(head)
                if at >= len(head):
                    hook, startup = struct.unpack_from(header.endian + "ii", notes, at)
                    here = bias + segment.address + at
                    memory.read(here + 4 + startup, 8)
                    copies.append(Copy(here + hook, here + 4 + startup, header.endian))
    return copies
