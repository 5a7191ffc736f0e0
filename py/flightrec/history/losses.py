"""Accounts for the records that a history no longer has."""

from __future__ import annotations

from collections.abc import Iterable

from flightrec.history.base import History, Window
from flightrec.history.model import RecorderInfo

_MOST_NAMED = 3


def describe_losses(history: History, recorders: Iterable[RecorderInfo]) -> str | None:
    """One line on what these recorders lost, if they lost anything."""
    tallies = [(recorder.name, history.tally(recorder)) for recorder in recorders]
    parts = []
    for fate in ("overwritten", "dropped", "unfinished"):
        counts = [(getattr(tally, fate), name) for name, tally in tallies]
        losers = sorted(((count, name) for count, name in counts if count > 0), reverse=True)
        if losers:
            total = sum(count for count, _ in losers)
            names = ", ".join(name for _, name in losers[:_MOST_NAMED])
            more = f" and {len(losers) - _MOST_NAMED} more" if len(losers) > _MOST_NAMED else ""
            parts.append(
                f"{total:,} {'record' if total == 1 else 'records'} {fate} ({names}{more})"
            )
    return "; ".join(parts) or None


def complete_from(history: History) -> int | None:
    """The order number from which no recorder has overwritten anything; None without records."""
    starts = []
    for recorder in history.recorders:
        if history.tally(recorder).overwritten > 0:
            starts.append(_unbroken_from(history, recorder))
    if starts:
        return max(starts)
    oldest = history.oldest()
    return None if oldest is None else oldest.order


def _unbroken_from(history: History, recorder: RecorderInfo) -> int:
    oldest = history.oldest(Window([recorder]))
    if oldest is None:
        newest = history.newest()
        return 1 if newest is None else newest.order + 1
    if recorder.scheme != "per-thread":
        return oldest.order
    # Each thread keeps its own last records, so a quiet one reaches back past a busy one's loss.
    firsts: dict[int | None, int] = {}
    for record in history.records(Window([recorder])):
        firsts.setdefault(record.thread, record.order)
    return max(firsts.values())
