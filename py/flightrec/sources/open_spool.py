"""A directory that `spool` writes to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flightrec.history.base import History

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    if head:
        return False
    from flightrec.stores.spool.segments import is_spool

    return is_spool(path)


def open_history(path: str, options: Options) -> History:
    from flightrec.stores.spool.reader import open_spool

    runs = open_spool(path)
    if len(runs) == 1:
        return runs[0]
    from flightrec.stores.merging.timeline import MergedHistory

    return MergedHistory([(path, run) for run in runs])
