"""Finds out whether a recorder's room for strings, and not its size, limits what it keeps."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from flightrec.base.values import OVERWRITTEN
from flightrec.history.base import History, Window
from flightrec.history.batches import Round
from flightrec.history.model import RecorderInfo

#: A larger recorder is read whole only if one of the samples shows a loss.
_ALWAYS_READ, _SAMPLES = 4096, 16


def records_lacking_strings(history: History, recorder: RecorderInfo) -> int:
    """How many of the records that it keeps have had a string or blob overwritten."""
    kept = history.tally(recorder).kept
    if not kept or (kept > _ALWAYS_READ and not _samples_show_loss(history, recorder)):
        return 0
    return _count_lacking(history.rounds(Window([recorder])))


def _samples_show_loss(history: History, recorder: RecorderInfo) -> bool:
    """Each lane loses its oldest strings first, and those may lie anywhere among the others'."""
    oldest, newest = history.oldest(Window([recorder])), history.newest(Window([recorder]))
    if oldest is None or newest is None:
        return False
    starts = range(oldest.order, newest.order + 1, (newest.order - oldest.order) // _SAMPLES + 1)
    windows = (Window([recorder], (order, 0)) for order in starts)
    return any(_count_lacking(islice(history.rounds(window), 2)) for window in windows)


def _count_lacking(rounds: Iterable[Round]) -> int:
    batches = (batch for each in rounds for batch in each.batches)
    return sum(
        sum(OVERWRITTEN in row for row in zip(*batch.args))
        for batch in batches
        if any(OVERWRITTEN in column for column in batch.args)
    )
