"""A directory of ring files, as FLIGHTREC_DIR and `run --keep` leave it. It merges itself."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.base.permissions import cannot_read
from flightrec.history.base import History
from flightrec.sources import open_image

if TYPE_CHECKING:
    from flightrec.sources import Options


def ring_files_in(directory: str) -> list[str]:
    """By content; or by name, so that a damaged one is reported and not passed over."""
    try:
        paths = [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
    except OSError as error:
        raise cannot_read(directory, error) from None
    return [p for p in paths if os.path.isfile(p) and (p.endswith(".ring") or _is_image(p))]


def _is_image(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return open_image.recognises(path, file.read(16))
    except OSError:
        return False


def recognises(path: str, head: bytes) -> bool:
    return not head and bool(ring_files_in(path))


def open_history(path: str, options: Options) -> History:
    from flightrec.sources._gathering import Gatherer
    from flightrec.stores.merging.timeline import MergedHistory

    complaints: list[str] = []
    found = Gatherer(complaints.append, options.exe, options.sysroot).gather([path])
    if not found:
        raise FlightrecError(f"no ring file in {path} can be read: {complaints[0]}")
    # One process needs no labels, and keeps what only one can have, such as its lock tables.
    history = found[0][1] if len(found) == 1 else MergedHistory(found)
    history.notes[:0] = complaints
    return history
