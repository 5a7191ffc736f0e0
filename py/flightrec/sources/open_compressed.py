"""A core or ring file that is compressed with zstd, lz4, xz, gzip or bzip2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.target import Memory
from flightrec.target.codecs import codec_of

if TYPE_CHECKING:
    from flightrec.sources import Options
    from flightrec.target.compressed import CompressedFile


def recognises(path: str, head: bytes) -> bool:
    if not codec_of(head):
        return False
    from flightrec.sources import open_text_log

    return not open_text_log.recognises(path, head)


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.target.compressed import CompressedFile

    return memory_in(CompressedFile(path, options.progress), options)


def memory_in(file: CompressedFile, options: Options) -> Memory:
    from flightrec.target import elf, image
    from flightrec.target.compressed_core import CompressedCoreMemory

    path = file.path
    try:
        head = file.read_up_to(0, 64)
        if elf.is_core(head):
            return CompressedCoreMemory(file, options.exe, options.sysroot)
        if head.startswith(image.MAGIC):
            file.survey(lambda offset, data: True)
            return image.ImageMemory(path, options.exe, options.sysroot, file)
        if file.damage and len(head) < 64:
            raise FlightrecError(f"{file.damage}: nothing survives")
        raise FlightrecError(f"{path} holds no core or ring file: unpack it to see what it is")
    except BaseException:
        file.close()
        raise
