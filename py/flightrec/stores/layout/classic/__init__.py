"""Programs linked with the original c3d/recorder, releases 1.0 to 1.2."""

from __future__ import annotations

from flightrec.history.base import History
from flightrec.stores.layout.classic.discovery import discover
from flightrec.stores.layout.classic.history import ClassicHistory
from flightrec.target import Memory


def read_classic(memory: Memory) -> History | None:
    """The history in the original library's rings, or None if the program has none."""
    found = discover(memory)
    return None if found is None else ClassicHistory(found)
