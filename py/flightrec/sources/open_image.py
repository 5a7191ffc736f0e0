"""A ring file, or a snapshot that the program wrote itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.target import Memory

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    return head.startswith(b"\x7fflightri")  # enough of the magic to know even a stump by


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.target.image import ImageMemory

    return ImageMemory(path, options.exe, options.sysroot)
