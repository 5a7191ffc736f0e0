"""Accounts for the records that a history no longer has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from flightrec.base.phrases import counted
from flightrec.history.base import History, Window
from flightrec.history.model import TEXT_LOG, RecorderInfo
from flightrec.history.numbers import LAST_SUBORDER
from flightrec.history.stand_ins import DESTROYED, is_stand_in

_MOST_NAMED = 3


def records_text(count: int) -> str:
    return counted(count, "record")


def first_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def describe_losses(history: History, recorders: Iterable[RecorderInfo]) -> str | None:
    """One line on what these recorders lost, if they lost anything."""
    # A log loses nothing, and counting its records means reading it whole.
    tallies = [(each.name, history.tally(each)) for each in recorders if each.scheme != TEXT_LOG]
    parts = []
    for fate in ("overwritten", "dropped", "unfinished"):
        counts = [(getattr(tally, fate), name) for name, tally in tallies]
        losers = sorted(((count, name) for count, name in counts if count > 0), reverse=True)
        if losers:
            total, names = sum(count for count, _ in losers), {name: 0 for _, name in losers}
            parts.append(f"{records_text(total)} {fate} ({first_names(list(names))})")
    return "; ".join(parts) or None


def complete_from(history: History) -> int | None:
    """The order number from which no recorder has overwritten anything; None without records."""
    losers = [each for each in history.recorders if history.tally(each).overwritten > 0]
    if not losers:
        oldest = history.oldest()
        return None if oldest is None else oldest.order
    is_one_run = len({each.process for each in history.recorders}) == 1
    if is_one_run and history.process.exact_order:
        known = history.gapless_from()
        if known is not None or any(may_have_gaps(history, each) for each in losers):
            return _after_last_gap(history, known)
    return max(_unbroken_from(history, each) for each in losers)


def may_have_gaps(history: History, recorder: RecorderInfo) -> bool:
    """A ring loses only its oldest. What holds more than the ring was put together from several."""
    is_joined = recorder.scheme != "per-thread" and history.tally(recorder).kept > recorder.size
    return is_joined or is_stand_in(recorder, DESTROYED)


def _after_last_gap(history: History, start: int | None) -> int | None:
    window = Window(last=(start - 1, LAST_SUBORDER) if start else None)
    for record in history.records(window, reverse=True):
        if start is not None and record.order < start - 1:
            break
        if not record.suborder:
            start = record.order
    return start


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
