"""A core file, plain or compressed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.memory import Memory, elf

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    if head.startswith(elf.MAGIC):
        return elf.is_core(head) or len(head) < 18
    from flightrec.memory.compressed import codec_of

    return codec_of(head) is not None


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.memory.core import CoreMemory
    from flightrec.memory.files import PlainFile

    file = PlainFile(path)
    head = file.read_up_to(0, 16)
    if head.startswith(elf.MAGIC):
        return CoreMemory(path, options.exe, options.sysroot, file)
    file.close()

    from flightrec.memory.compressed import codec_of
    from flightrec.memory.compressed_core import CompressedCoreMemory

    codec = codec_of(head)
    if codec is None:
        return CoreMemory(path, options.exe, options.sysroot)
    return CompressedCoreMemory(path, codec, options.exe, options.sysroot, options.progress)
