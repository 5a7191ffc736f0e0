"""A running process, named by its id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.memory import Memory

if TYPE_CHECKING:
    from flightrec.sources import Options


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.memory.process import ProcessMemory

    return ProcessMemory(int(path))
