"""`flightrec.open(SOURCE)`, for scripts. docs/reference/python-api.md is its manual."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Union

from flightrec.base.errors import UsageError
from flightrec.base.levels import level_number
from flightrec.commands.converters import duration
from flightrec.commands.embedded import Front
from flightrec.commands.selecting import bounded
from flightrec.history.base import History
from flightrec.history.model import Process, Record, RecorderInfo, Tally
from flightrec.history.numbers import record_at
from flightrec.history.selection import Selection, argument_names, compile_grep, window_of
from flightrec.report.output.json_lines import record_object
from flightrec.report.output.text import LineStyle
from flightrec.sources import open_source
from flightrec.stores.logs.hints import LogHints

#: An order number, a time as --since takes it, a datetime, or a record.
Bound = Union[int, str, datetime, Record]


class Recording:
    """A history. Iterating gives all its records, oldest first, read as they are needed."""

    def __init__(
        self, history: Callable[[], History], close: Callable[[], None] = lambda: None
    ) -> None:
        self._history = history
        self._close = close

    @property
    def process(self) -> Process:
        return self._history().process

    @property
    def recorders(self) -> Sequence[RecorderInfo]:
        return self._history().recorders

    @property
    def tweaks(self) -> dict[str, int]:
        return {tweak.name: tweak.value for tweak in self._history().tweaks}

    @property
    def notes(self) -> list[str]:
        """What the commands would print on the error stream. Reading may add more."""
        return list(self._history().notes)

    def records(
        self,
        *patterns: str,
        head: int | None = None,
        tail: int | None = None,
        per_thread: bool = False,
        since: Bound | None = None,
        until: Bound | None = None,
        thread: int | str | None = None,
        grep: str | re.Pattern[str] | None = None,
        timezone: str | None = None,
        level: str | None = None,
        slower_than: str | None = None,
    ) -> Iterator[Record]:
        """The records that `dump` prints for these patterns and flags."""
        if (tail is None and per_thread) or min(head or 0, tail or 0) < 0:
            raise UsageError("head and tail are counts, 0 or more, and per_thread needs a tail")
        try:
            least_level = 0 if level is None else level_number(level)
            limit_ns = None if slower_than is None else duration(slower_than)
        except ValueError as error:
            raise UsageError(str(error)) from None
        history = self._history()
        window = window_of(history, patterns)
        if since is not None or until is not None:
            window = bounded(history, window, _as_text(since), _as_text(until), timezone, None)
        return Selection(
            window=window,
            threads=() if thread is None else (str(thread),),
            grep=compile_grep(grep) if isinstance(grep, str) else grep,
            level=least_level,
            slower_than_ns=limit_ns,
            head=head,
            tail=tail,
            per_thread=per_thread,
        ).records(history)

    def record(self, order: int, suborder: int = 0) -> Record | None:
        """The record of that number, if it is kept."""
        return record_at(self._history(), (order, suborder))

    def tally(self, pattern: str = "all") -> Tally:
        """What became of the records of the matching recorders, in sum."""
        history = self._history()
        chosen = window_of(history, [pattern]).recorders or history.recorders
        return Tally.sum_of(map(history.tally, chosen))

    def lines(self, *patterns: str, **selecting: Any) -> Iterator[str]:
        """Like `records`, as the lines of `dump`."""
        return map(LineStyle.of(self._history()).line, self.records(*patterns, **selecting))

    def dicts(self, *patterns: str, names: str = "", **selecting: Any) -> Iterator[dict[str, Any]]:
        """Like `records`, as the objects of `dump --format json --names NAMES`."""
        labels = argument_names(self._history(), {}, [names])
        return (record_object(record, labels) for record in self.records(*patterns, **selecting))

    def close(self) -> None:
        self._close()

    def __iter__(self) -> Iterator[Record]:
        return self._history().records()

    def __reversed__(self) -> Iterator[Record]:
        return self._history().records(reverse=True)

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(
    source: str | os.PathLike[str] | int | None = None,
    *,
    exe: str | os.PathLike[str] | None = None,
    sysroot: str | os.PathLike[str] | None = None,
    log_zone: str | None = None,
    log_date: str | None = None,
) -> Recording:
    """Open any SOURCE of the commands; with none, the debugger's target."""
    paths = [None if path is None else os.fspath(path) for path in (exe, sysroot)]
    front = Front.current
    if front is not None:
        from flightrec.commands.neighbours import reach_neighbours

        reach_neighbours()
    if source is not None:
        name = str(source) if isinstance(source, int) else os.fspath(source)
        logs = LogHints([log_zone] if log_zone else (), [log_date] if log_date else ())
        history = open_source(name, paths[0], paths[1], logs)
        return Recording(lambda: history, history.close)
    if front is None:
        raise UsageError("outside a debugger, give flightrec.open a core, snapshot or process id")

    def current_history() -> History:
        front.host.begin(None, *paths)
        return front.host.history()

    current_history()
    return Recording(current_history)


def _as_text(bound: Bound | None) -> str | None:
    if isinstance(bound, datetime):
        return bound.isoformat(timespec="microseconds")
    if isinstance(bound, Record):
        return bound.number
    return None if bound is None else str(bound)
