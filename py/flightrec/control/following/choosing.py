"""The selecting flags, for records that have not been written yet."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, takewhile
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.base.times.parse import parse_time
from flightrec.base.times.stamps import Interval, Relative, readings
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.selecting import flags_admit, selection_from
from flightrec.control.following.slow import SlowGate
from flightrec.history.base import History, Window
from flightrec.history.model import Record, RecorderInfo, Tally
from flightrec.history.numbers import parse_key
from flightrec.history.patterns import covers
from flightrec.history.slow_spans import wants_calls

#: After the time of --until, records from before it may still be on their way.
_LINGER_NS = 1_500_000_000


class Chooser:
    """--tail applies to the backlog only; --head and --until end the watch."""

    def __init__(self, host: Host, backlog: History, arguments: SimpleNamespace) -> None:
        self.is_done = arguments.head == 0
        self._described = backlog
        self._arguments = arguments
        self._chosen: list[RecorderInfo] = []
        self._considered = 0
        self._left: int | None = arguments.head
        unbounded = {**vars(arguments), "since": None, "until": None, "head": None}
        self.selection = selection_from(
            host, backlog, SimpleNamespace(**unbounded), arguments.operands
        )
        self._first, self._last = (t and parse_key(t) for t in (arguments.since, arguments.until))
        since = None if self._first else _moment(backlog, arguments.since, arguments.timezone)
        until = None if self._last else _moment(backlog, arguments.until, arguments.timezone)
        self._since_ns, self._until_ns = since and since.start, until and until.end
        self._gate: SlowGate | None = None
        if arguments.slower_than is not None:
            with_calls = wants_calls(self.selection.window.recorders)
            self._gate = SlowGate(backlog, arguments.slower_than, with_calls=with_calls)

    @property
    def recorders(self) -> list[RecorderInfo]:
        """Those that the patterns select, also among the ones that have appeared since."""
        known = self._described.recorders
        self._chosen += filter(self._is_chosen, known[self._considered :])
        self._considered = len(known)
        return self._chosen

    def _is_chosen(self, recorder: RecorderInfo) -> bool:
        arguments = self._arguments
        return covers(arguments.operands, recorder.name) and flags_admit(arguments, recorder)

    def forget(self, gone: Mapping[RecorderInfo, Tally]) -> dict[RecorderInfo, Tally]:
        """These have left the history's recorders. Returns the chosen among them."""
        if gone:
            self._chosen, self._considered = [], 0
        return {each: tally for each, tally in gone.items() if self._is_chosen(each)}

    @property
    def window(self) -> Window:
        return Window(self.recorders, self._first or None, self._last or None)

    @property
    def takes_whole_window(self) -> bool:
        limits = (self._left, self._since_ns, self._until_ns)
        return not self.selection.filters and all(limit is None for limit in limits)

    def records(self, part: History, *, is_backlog: bool = False) -> Iterator[Record]:
        tail = self.selection.tail if is_backlog else None
        window = self.window
        if tail is not None and self._until_ns is not None:
            before = (r for r in part.records(reverse=True) if self._is_before_end(r))
            window = window._replace(last=next((record.key for record in before), (0, 0)))
        quiet = replace(self.selection, window=window, tail=tail, watch=iter, watch_rounds=iter)
        if self._gate is None:
            return self._limited(quiet.records(part))
        for taken in part.rounds():
            self._gate.add(taken)
        quiet = replace(quiet, slower_than_ns=None, tail=None)
        late, self._gate.late = self._gate.late, []
        candidates = quiet.records(part)
        if tail is not None:
            found = replace(quiet, slower_than_ns=self._gate.limit_ns, tail=tail).records(part)
            undecided = self._gate.undecided(candidates)
            return self._limited(chain(found, self._gate.passed(undecided)))
        begun = quiet.filtered(filter(window.holds, late))
        return self._limited(chain(begun, self._gate.passed(candidates)))

    def overdue(self, *, is_idle: bool, is_last: bool) -> Iterator[Record]:
        """With --slower-than: records that waited, and whose span is slow by now."""
        if self._gate is None:
            return iter(())
        if is_idle:
            self._gate.notice_silence()
        return self._limited(self._gate.passed((), is_last=is_last))

    @property
    def given_up(self) -> int:
        return self._gate.given_up if self._gate else 0

    def _limited(self, found: Iterator[Record]) -> Iterator[Record]:
        if self._since_ns is not None:
            found = (record for record in found if (record.time_ns or 0) >= self._since_ns)
        if self._until_ns is not None:
            found = takewhile(self._is_before_end, found)
        for record in islice(found, self._left):
            if self._left is not None:
                self._left -= 1
                self.is_done |= not self._left
            yield record

    def check_for_end(self, part: History | None) -> None:
        """Notices whether the end has come, with this part or with none."""
        if self._until_ns is not None:
            self.is_done |= time.time_ns() > self._until_ns + _LINGER_NS and part is None
        if part and (self._last or self._until_ns is not None) and (newest := part.newest()):
            self.is_done |= (
                newest.key >= self._last if self._last else not self._is_before_end(newest)
            )

    def _is_before_end(self, record: Record) -> bool:
        return self._until_ns is None or (record.time_ns or 0) < self._until_ns


def _moment(backlog: History, text: str | None, timezone: str | None) -> Interval | None:
    """A time that may lie ahead. A distance counts from now."""
    if text is None:
        return None
    now = time.time_ns()
    oldest = backlog.oldest()
    start = (oldest and oldest.time_ns) or now
    if text in ("start", "end"):
        return Interval(start, start + 1) if text == "start" else Interval(now, now + 1)
    stamp = parse_time(text)
    if isinstance(stamp, Relative):
        return Interval(now + stamp.offset, now + stamp.offset + 1)
    period = Interval(min(start, now), now + 1)
    meant = [r.interval for r in readings(stamp, zone_named(timezone), [period]) if not r.skipped]
    if not meant:
        raise FlightrecError(f"there is no time '{text}' in this zone: check it, or add an offset")
    return min(meant, key=lambda interval: (interval.gap(period), interval.distance(now)))
