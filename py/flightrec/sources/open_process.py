"""A running process, named by its id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.target import Memory

if TYPE_CHECKING:
    from flightrec.sources import Options


def open_memory(path: str, options: Options) -> Memory:
    from flightrec.target.process import ProcessMemory

    if len(path) > 20:
        raise FlightrecError(f"{path[:20]}... is too large for a process id: `ps` shows the ids")
    return ProcessMemory(int(path))
