"""An ELF core file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.target import Memory, elf

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    is_stump = 0 < len(head) < 18 and head.startswith(elf.MAGIC[: len(head)])
    return is_stump or elf.is_core(head)


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.target.core import CoreMemory

    return CoreMemory(path, options.exe, options.sysroot)
