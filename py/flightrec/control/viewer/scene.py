"""A history under some filters, and the reads that the viewer makes of it. Jobs call these."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import tzinfo
from itertools import islice
from time import monotonic
from types import SimpleNamespace
from typing import NamedTuple

from flightrec.base.times.stamps import Interval
from flightrec.commands.host import Host
from flightrec.commands.selecting import selection_from
from flightrec.control.cursor.landing import Landing, land_on_line
from flightrec.control.cursor.lines import read_line
from flightrec.control.viewer.filters import Filters
from flightrec.control.viewer.jobs import Polite
from flightrec.control.viewer.tracers import is_tracer
from flightrec.history.base import Window
from flightrec.history.batches import Round
from flightrec.history.kernel_events import is_kernel
from flightrec.history.model import Key, Process, Record
from flightrec.history.numbers import FIRST_KEY, ends_of, key_after, key_before, own_key
from flightrec.history.search import Stretch, elapsed_clock, wall_clock
from flightrec.history.selection import Selection
from flightrec.stores.merging.alignment import FIRST_POSITION

#: Under a filter that few records pass, a page is shown with what so many seconds have found.
_GLANCE_SECONDS = 0.03


class Page(NamedTuple):
    """Selected records that follow one another, and whether there are none beyond either end."""

    rows: list[Record]
    cursor: int
    at_start: bool
    at_end: bool


class Scene:
    def __init__(
        self, host: Host, history: Polite, version: int, filters: Filters, flags: SimpleNamespace
    ) -> None:
        self.history, self.version, self.filters = history, version, filters
        arguments = SimpleNamespace(**{**vars(flags), **filters._asdict()})
        selection = selection_from(host, history, arguments, filters.recorder)
        self.selection = replace(selection, watch=iter, watch_rounds=iter)
        self.has_tracers = any(map(is_tracer, selection.window.recorders or history.recorders))
        self.ends = (oldest, history.newest() or oldest) if (oldest := history.oldest()) else None
        self.clock = wall_clock if history.merged else elapsed_clock
        processes = dict.fromkeys(each.process for each in history.recorders)
        self.processes: list[Process] = list(processes) or [history.process]
        self.faulted = [each for each in self.processes if each.fault_thread is not None]

    def beyond(
        self, key: Key | None, back: bool, selection: Selection | None = None
    ) -> Iterator[Record]:
        """The selected records after a key, or before it; None stands for the far end."""
        selection = selection or self.selection
        window, by_number = selection.window, Window()
        if self.history.merged:  # a bound may be an order number, which no key can be compared to
            first, last = (k if k and k[0] < FIRST_POSITION else None for k in window[1:])
            by_number = Window(None, first, last)
            window = Window(window[0], None if first else window[1], None if last else window[2])
        if key and back:
            if key <= FIRST_KEY:
                return iter(())
            window = window._replace(last=min(filter(None, (window.last, key_before(key)))))
        elif key:
            window = window._replace(first=max(filter(None, (window.first, key_after(key)))))
        records = selection.matching(self.history, window, back)
        if by_number.first or by_number.last:
            low, high = by_number.first or FIRST_KEY, by_number.last or (FIRST_POSITION, 0)
            return (each for each in records if low <= own_key(each) <= high)
        return records

    def page_at(self, record: Record, count: int) -> Page:
        """So many rows to each side of it, or of the nearest that is selected."""
        key, following = record.key, key_after(record.key)
        if self.selection.slower_than_ns is not None:  # the pass that finds them must not be cut
            next(self.selection.matching(self.history, Window(None, key, key)), None)
        before, at_start = self._glance(following, True, count + 1)
        after, at_end = self._glance(key, False, count)
        if not (before or after):
            before = [] if at_start else list(islice(self.beyond(following, True), 1))
            after = [] if at_end or before else list(islice(self.beyond(key, False), 1))
            at_start, at_end = not before, at_end or not (before or after)
        cursor = max(len(before) - 1, 0)
        if before and after and before[0].key != key:
            now = self.clock(record)
            cursor += self.clock(after[0]) - now < now - self.clock(before[0])
        return Page([*reversed(before), *after], cursor, at_start, at_end)

    def _glance(self, key: Key, back: bool, count: int) -> tuple[list[Record], bool]:
        """With whether those are all."""
        if not self.selection.filters:
            rows = list(islice(self.beyond(key, back), count))
            return rows, len(rows) < count
        hasty = _Hasty(_GLANCE_SECONDS)
        selection = replace(self.selection, watch_rounds=hasty.rounds)
        rows = list(islice(self.beyond(key, back, selection), count))
        return rows, len(rows) < count and not hasty.gave_up

    def search(
        self, pattern: re.Pattern[str], key: Key, back: bool, shown: Callable[[Record], str]
    ) -> Record | None:
        """`shown` gives a record's message as the user sees it."""
        if self.selection.grep or self.has_tracers:
            return next((r for r in self.beyond(key, back) if pattern.search(shown(r))), None)
        return next(self.beyond(key, back, replace(self.selection, grep=pattern)), None)

    def next_of_level(self, level: int, key: Key, back: bool) -> Record | None:
        selection = replace(self.selection, level=max(level, self.selection.level))
        return next(self.beyond(key, back, selection), None)

    def last_before_fault(self, seconds: float | None = None) -> Record | None:
        """The last record of the thread that faulted last."""
        threads = [str(each.fault_thread) for each in self.faulted]
        selection = Selection(threads=threads, watch_rounds=_Hasty(seconds).rounds)
        own = Window([each for each in self.history.recorders if not is_kernel(each)])
        records = selection.matching(self.history, own, back=True) if threads else ()
        return next(filter(is_of_faulted_thread, records), None)

    def land(self, text: str, zone: tzinfo, cursor: Record) -> Landing:
        if text.lower() in ("start", "end"):
            return Landing(ends_of(self.history)[text.lower() == "end"])
        if share := re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%", text):
            return Landing(self.at_share(float(share[1]) / 100))
        line = read_line(text, {each.name for each in self.history.recorders})
        return land_on_line(self.history, line, zone, cursor)

    def at_share(self, share: float) -> Record:
        """The record so far into the history's time."""
        stretch = Stretch(self.history, *(self.ends or ends_of(self.history)), self.clock)
        if not 0 < share < 1:
            return stretch.last if share else stretch.first
        if self.history.merged:  # its keys rise as time does, and one read finds a key
            low, high = stretch.first.key[0], stretch.last.key[0]
            return next(stretch.onward((low + int((high - low) * share), 0)), stretch.last)
        start, end = stretch.period
        time = start + int((end - start) * share)
        return stretch.best_for(Interval(time, time + 1))


def is_of_faulted_thread(record: Record) -> bool:
    return record.thread is not None and record.thread == record.origin.process.fault_thread


class _Hasty:
    """Ends a pass over rounds when its time is up."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = None if seconds is None else monotonic() + seconds
        self.gave_up = False

    def rounds(self, rounds: Iterator[Round]) -> Iterator[Round]:
        for taken in rounds:
            yield taken
            if self._deadline and monotonic() > self._deadline:
                self.gave_up = True
                return
