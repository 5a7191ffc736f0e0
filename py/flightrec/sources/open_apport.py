"""A report that Ubuntu's apport wrote, with the core in it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.target import Memory, apport

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    return apport.is_report(head)


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.sources.open_compressed import memory_in
    from flightrec.target.compressed import CompressedFile

    return memory_in(CompressedFile(path, options.progress, apport.packed_core), options)
