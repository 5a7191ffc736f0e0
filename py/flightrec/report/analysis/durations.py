"""How long spans and calls took: by statement or function, by an argument, and one by one."""

from __future__ import annotations

import heapq
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from flightrec.history.base import History
from flightrec.history.batches import picker
from flightrec.history.model import Record, RecorderInfo, Site
from flightrec.history.pairing import Nested, Pairing, functions_of
from flightrec.history.slow_spans import incident_ended_by
from flightrec.history.spans import Span, SpanStack
from flightrec.history.thread_ends import ThreadEnds
from flightrec.report.analysis.counters import counter_name
from flightrec.report.analysis.groups import Groups, Statement, percentiles, statement_of
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.output.json_lines import Plain


class _Row:
    """The spans of one statement, or the calls of one function."""

    def __init__(self, origin: RecorderInfo, site: Site, function: str | None) -> None:
        self.origin, self.site, self.function = origin, site, function
        self.unfinished = 0
        #: How many took each number of nanoseconds.
        self.lengths: Counter[int] = Counter()
        self.total_ns = 0
        self.self_ns = 0
        #: The longest time, and the order at which it began, negated so that the first wins.
        self.slowest = -1, 0
        self.counters: Counter[int] = Counter()

    def summary(self) -> Plain:
        count, spread = sum(self.lengths.values()), percentiles(self.lengths)
        site = self.site if self.function is None else Site("")
        return {
            "name": self.function or site.format,
            "recorder": self.origin.name,
            "file": site.file,
            "line": site.line,
            "count": count,
            "unfinished": self.unfinished,
            "total_ns": self.total_ns,
            "self_ns": self.self_ns,
            **spread,
            "max_ns": self.slowest[0] if count else None,
            "slowest_order": -self.slowest[1] if count else None,
            "counters": {counter_name(key): self.counters[key] for key in sorted(self.counters)},
        }


class _Single(NamedTuple):
    took_ns: int
    #: Negated, so that the earlier of two equals ranks higher.
    place: tuple[int, int, int]
    self_ns: int | None
    begin: Record
    end_order: int | None


class Durations(Pairing):
    """Also keeps the `slowest` single spans, and tells `groups` of each."""

    def __init__(self, names: AddressNames, slowest: int = 0, groups: Groups | None = None) -> None:
        super().__init__()
        self.orphans = 0
        self._names, self._most_singles, self._groups = names, slowest, groups
        self._rows: dict[Statement | tuple[int, str], _Row] = {}
        self._singles: list[_Single] = []
        self._offered = 0
        #: What a thread's finished spans have added to each row's counters: see `_add_counters`.
        self._counted: defaultdict[tuple[SpanStack, _Row], Counter[int]] = defaultdict(Counter)

    def on_begin(self, span: Span) -> None:
        begin = span.begin
        row = self._row(begin.origin, begin.site, span.function, begin.order)
        row.unfinished += 1
        counted = Counter(self._counted[span.stack, row]) if begin.extras and span.stack else None
        span.data = row, counted

    def on_end(self, span: Span | None, end: Record, repeated_ns: int) -> None:
        if span is None:
            self._take_orphan(end)
            return
        row, begin = span.data[0], span.begin
        took_ns = max(end.elapsed_ns - begin.elapsed_ns, 0)
        self_ns = max(took_ns - span.inner_ns, 0)
        row.unfinished -= 1
        row.lengths[took_ns] += 1
        row.self_ns += self_ns
        row.total_ns += max(took_ns - repeated_ns, 0)
        row.slowest = max(row.slowest, (took_ns, -begin.order))
        if end.extras and span.stack:  # otherwise they counted other work too
            _add_counters(self._counted[span.stack, row], span, end)
        if self._groups and span.function is None:
            self._groups.add_span(begin, took_ns)
        if self._most_singles:
            self._offer(took_ns, self_ns, begin, end.order)

    def on_nested(self, nested: Nested) -> None:
        if min(nested.took_ns) < 0:  # time may lag behind order
            clamped = [max(each, 0) for each in nested.took_ns]
            nested = nested._replace(
                took_ns=clamped, inner_ns=[*map(min, clamped, nested.inner_ns)]
            )
        begins = nested.begins
        for row, (rows, took_ns, inner_ns, repeated_ns) in self._by_row(nested):
            total_ns, longest_ns = sum(took_ns), max(took_ns)
            row.lengths.update(took_ns)
            row.self_ns += max(total_ns - sum(inner_ns), 0)
            row.total_ns += max(total_ns - sum(repeated_ns), 0)
            if longest_ns >= row.slowest[0]:
                order = begins.orders[rows[took_ns.index(longest_ns)]]
                row.slowest = max(row.slowest, (longest_ns, -order))
        if self._groups and not functions_of(begins):
            self._groups.add_spans(begins, nested.rows, nested.took_ns)
        if self._most_singles:
            self._offer_slowest(nested)

    def summary(self) -> Plain:
        rows = sorted(self._rows.values(), key=lambda row: (-row.total_ns, -row.slowest[1]))
        return {
            "spans": [row.summary() for row in rows if row.function is None],
            "functions": [row.summary() for row in rows if row.function is not None],
            "ends_without_beginning": self.orphans,
        }

    def slowest(self) -> list[Plain]:
        return [self._single(each) for each in sorted(self._singles, reverse=True)]

    def still_open(self, latest: Record | None, history: History | None) -> list[Plain]:
        """The oldest spans that had not ended by the `latest` record, with their time so far.

        The `history` tells whose threads have ended: those spans are merely unfinished.
        """
        oldest = sorted(self.open_spans(), key=lambda span: span.begin.elapsed_ns)
        if history:
            ends = ThreadEnds.of(history, (span.begin for span in oldest))
            oldest = [span for span in oldest if not ends.after(span.begin)]
        now_ns = latest.elapsed_ns if latest else 0
        return [
            self._single(_Single(now_ns - span.begin.elapsed_ns, (0, 0, 0), None, span.begin, None))
            for span in oldest[: self._most_singles]
        ]

    def _take_orphan(self, end: Record) -> None:
        """The program itself has timed the span that caused an incident."""
        incident = incident_ended_by(end)
        if incident and self._most_singles:
            self._offer(incident.duration_ns or 0, None, end, end.order)
        else:
            self.orphans += 1

    def _single(self, single: _Single) -> Plain:
        begin = single.begin
        function = self._names.called_function(begin)
        row = {
            "order": begin.order,
            "end_order": single.end_order,
            "duration_ns": single.took_ns,
            "self_ns": single.self_ns,
            "elapsed": begin.elapsed_ns / 1e9,
            "pid": begin.pid,
            "thread": begin.thread,
            "thread_name": begin.thread_name,
            "kind": "span" if function is None else "call",
            "recorder": begin.recorder,
            "message": function or begin.message,
            "file": None if function else begin.file,
            "line": None if function else begin.line,
        }
        if incident := incident_ended_by(begin):  # which stands in for the beginning
            place = f" at {os.path.basename(begin.file)}:{begin.line}" if begin.file else ""
            row["order"] = incident.began
            row["elapsed"] = (begin.elapsed_ns - single.took_ns) / 1e9
            row["message"] = f"(the incident's span, which ends{place}; its beginning is missing)"
        return row

    def _offer(self, took_ns: int, self_ns: int | None, begin: Record, end_order: int) -> None:
        self._offered += 1
        place = -begin.elapsed_ns, -begin.order, -self._offered
        is_full = len(self._singles) >= self._most_singles
        push = heapq.heappushpop if is_full else heapq.heappush
        push(self._singles, _Single(took_ns, place, self_ns, begin, end_order))

    def _offer_slowest(self, nested: Nested) -> None:
        took_ns, most = nested.took_ns, self._most_singles
        least_ns = self._singles[0].took_ns if len(self._singles) >= most else 0
        worthy = compress(range(len(took_ns)), map(least_ns.__le__, took_ns))
        if chosen := sorted(heapq.nlargest(most, worthy, key=took_ns.__getitem__)):
            begins = nested.begins.picked(picker(chosen)(nested.rows)).records()
            for at, begin in zip(chosen, begins):
                self_ns = max(took_ns[at] - nested.inner_ns[at], 0)
                self._offer(took_ns[at], self_ns, begin, self.order_at(nested.ends[at]))

    def _by_row(self, nested: Nested) -> Iterator[tuple[_Row, Sequence[Sequence[int]]]]:
        origin, site, orders = nested.begins.origin, nested.begins.site, nested.begins.orders
        columns = nested.rows, nested.took_ns, nested.inner_ns, nested.repeated_ns
        functions = functions_of(nested.begins)
        if functions is None:
            yield self._row(origin, site, None, 0), columns
            return
        alike: defaultdict[int, list[int]] = defaultdict(list)
        for at, function in enumerate(picker(nested.rows)(functions)):
            alike[function].append(at)
        symbols = self._names.symbolizer(origin.process)
        for function, places in alike.items():
            # Where plugins came and went, an address may be another function's at each call.
            for share in [places] if symbols.is_timeless(function) else [[at] for at in places]:
                row = self._row(origin, site, function, orders[nested.rows[share[0]]])
                yield row, list(map(picker(share), columns))

    def _row(self, origin: RecorderInfo, site: Site, function: int | None, order: int) -> _Row:
        key: Statement | tuple[int, str]
        if function is None:
            name, key = None, statement_of(origin, site)
        else:
            name = self._names.function_at(origin.process, function, order)
            key = function, name
        if key not in self._rows:
            self._rows[key] = _Row(origin, site, name)
        return self._rows[key]


def _add_counters(counted: Counter[int], span: Span, end: Record) -> None:
    """What spans of the same row inside this one have `counted` is not added again."""
    row, counted_before = span.data
    if span.begin.extras is None or end.extras is None:
        return
    at_start = dict(span.begin.extras.counters)
    for counter, value in end.extras.counters:
        if counter in at_start:
            now = counted_before[counter] + value - at_start[counter]
            row.counters[counter] += now - counted[counter]
            counted[counter] = now
