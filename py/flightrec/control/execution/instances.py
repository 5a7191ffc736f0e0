"""The instances of the library in a module, by the ELF note that native/store/anchor.c leaves."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target import Memory, elf


class Instance(NamedTuple):
    hook: int
    startup: int
    endian: str

    def request_at_start(self, memory: Memory, stop_at: int) -> None:
        """Set frec_startup.stop_at, which the instance reads once, before its first record."""
        data = struct.pack(self.endian + "Q", stop_at)
        if memory.read(self.startup, len(data)) != data:
            memory.write(self.startup, data)


def instances_in(memory: Memory, start: int) -> list[Instance]:
    """Empty if no module starts there, or it is not wholly mapped yet."""
    module = elf.read_module(memory.read, start)
    if module is None:
        return []
    instances = []
    for note in module.instance_notes(elf.STOP_HOOK_OWNER):
        with suppress(UnreadableError):
            memory.read(note.startup, 8)
            instances.append(Instance(note.subject, note.startup, module.header.endian))
    return instances
