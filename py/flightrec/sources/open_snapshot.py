"""A snapshot that `save` wrote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.history.base import History

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    return head.startswith(b"\x89FRS")  # enough of the magic to know even a stump by


def open_history(path: str, options: Options) -> History:
    from flightrec.stores.snapshot import SnapshotHistory

    history = SnapshotHistory(path)
    if not history.is_timeline:
        return history
    from flightrec.stores.merging.timeline import MergedHistory

    return MergedHistory([(path, history)])  # order numbers alone do not order several processes
