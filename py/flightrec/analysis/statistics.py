"""Counts, rates, silences and the durations of spans, gathered in one pass."""

from __future__ import annotations

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from flightrec.analysis.bulk import collector_paused
from flightrec.analysis.counters import counter_name
from flightrec.analysis.naming import Names
from flightrec.analysis.spans import Span, SpanStack, function_of
from flightrec.history.model import Record, RecorderInfo, Site

Plain = dict[str, Any]

_SILENCES = 5


class _Statement(NamedTuple):
    """One place in the source has a site in each process, template instance and inlining file."""

    recorder: str
    file: str | None
    line: int | None
    function: str | None
    format: str


class _Durations:
    """The spans of one statement, or the calls of one function."""

    def __init__(self, first: Record, function: str | None) -> None:
        self.first = first
        self.function = function
        self.begun = 0
        self.each_ns = array("d")  # damaged times fit no integer type
        self.total_ns = 0
        self.self_ns = 0
        self.longest_ns = -1
        self.slowest = first
        self.counters: Counter[int] = Counter()

    def summary(self) -> Plain:
        ordered = sorted(self.each_ns)
        count = len(ordered)
        site = self.first.site if self.function is None else Site("")
        return {
            "name": self.function or site.format,
            "recorder": self.first.recorder,
            "file": site.file,
            "line": site.line,
            "count": count,
            "unfinished": self.begun - count,
            "total_ns": self.total_ns,
            "self_ns": self.self_ns,
            "median_ns": int(ordered[(count - 1) // 2] + ordered[count // 2]) // 2
            if count
            else None,
            "p99_ns": int(ordered[(99 * count + 99) // 100 - 1]) if count else None,
            "max_ns": self.longest_ns if count else None,
            "slowest_order": self.slowest.order if count else None,
            "counters": {counter_name(key): self.counters[key] for key in sorted(self.counters)},
        }


class _Thread:
    def __init__(self, first: Record) -> None:
        self.last = first
        self.count = 0
        self.silence_ns = 0
        self.silent_after: Record | None = None
        self.spans = SpanStack()
        #: What its finished spans have added to each total, so that recursion counts once.
        self.credited: dict[_Durations, int] = {}
        self.counted: dict[_Durations, Counter[int]] = {}


class Statistics:
    """Takes records in order."""

    def __init__(self, records: Iterable[Record], names: Names) -> None:
        self._names = names
        self._sites: dict[tuple[RecorderInfo, Site], int] = {}
        self._threads: dict[object, _Thread] = {}
        self._durations: dict[object, _Durations] = {}
        self._rows: dict[object, _Durations] = {}
        self._silences: list[tuple[int, int, Record, Record]] = []
        self._orphans = 0
        self._count = 0
        self._ends: tuple[Record, Record] | None = None
        self._gather(records)

    @collector_paused()
    def _gather(self, records: Iterable[Record]) -> None:
        sites, threads = self._sites, self._threads
        first = previous = None
        shortest_kept = 0
        for number, record in enumerate(records):
            _, _, _, now, _, origin, site, thread_id = record[:8]
            sites[origin, site] = sites.get((origin, site), 0) + 1
            thread = threads.get((origin.process, thread_id))
            if thread is None:
                thread = threads[origin.process, thread_id] = _Thread(record)
            thread.count += 1
            if now - thread.last.elapsed_ns > thread.silence_ns:
                thread.silence_ns, thread.silent_after = now - thread.last.elapsed_ns, thread.last
            thread.last = record
            if site.mark == ">":
                self._begin(thread, record)
            elif site.mark:
                self._end(thread, record)
            # `previous` is the latest in time: between threads, time may lag behind order.
            if previous is None:
                first = previous = record
            elif (gap := now - previous.elapsed_ns) >= 0:
                if gap > shortest_kept:
                    shortest_kept = self._keep_silence((gap, -number, previous, record))
                previous = record
        self._count = sum(sites.values())
        self._ends = (first, previous) if first and previous else None

    def _keep_silence(self, silence: tuple[int, int, Record, Record]) -> int:
        heapq.heappush(self._silences, silence)
        return heapq.heappop(self._silences)[0] if len(self._silences) > _SILENCES else 0

    def _begin(self, thread: _Thread, record: Record) -> None:
        span, _ = thread.spans.begin(record)
        function = None if span.function is None else self._names.function(record, span.function)
        key = (span.function, function) if function else (record.origin, record.site)
        durations = self._durations.get(key)
        if durations is None:
            row = key if function else _statement(record.origin, record.site)
            durations = self._rows.setdefault(row, _Durations(record, function))
            self._durations[key] = durations
        durations.begun += 1
        counted = Counter(thread.counted.get(durations, ())) if record.extras else None
        span.data = durations, thread.credited.get(durations, 0), counted

    def _end(self, thread: _Thread, record: Record) -> None:
        span, _ = thread.spans.end(record)
        if span is None:
            self._orphans += record.site.mark == "<"
            return
        durations, credited_before, _ = span.data
        took = max(record.elapsed_ns - span.begin.elapsed_ns, 0)
        durations.each_ns.append(took)
        durations.self_ns += max(took - span.inner_ns, 0)
        durations.total_ns += credited_before + took - thread.credited.get(durations, 0)
        thread.credited[durations] = credited_before + took
        if took > durations.longest_ns:
            durations.longest_ns, durations.slowest = took, span.begin
        if record.extras:
            _add_counters(thread, span, record)

    def summary(self) -> Plain:
        """What `stats --format json` prints."""
        period_ns = self._ends[1].elapsed_ns - self._ends[0].elapsed_ns if self._ends else 0

        def counted(count: int) -> Plain:
            return {"count": count, "rate": count * 1e9 / period_ns if period_ns else None}

        recorders: Counter[str] = Counter()
        sites: Counter[_Statement] = Counter()
        for (origin, site), count in self._sites.items():
            recorders[origin.name] += count
            sites[_statement(origin, site)] += count
        durations = sorted(self._rows.values(), key=lambda each: -each.total_ns)
        threads = sorted(self._threads.values(), key=lambda each: -each.count)
        return {
            **counted(self._count),
            "period_ns": period_ns,
            "recorders": [{"recorder": r, **counted(n)} for r, n in recorders.most_common()],
            "sites": [{**site._asdict(), **counted(n)} for site, n in sites.most_common()],
            "threads": [{**_thread(thread), **counted(thread.count)} for thread in threads],
            "silences": [
                _silence(*each[2:], self._names) for each in sorted(self._silences, reverse=True)
            ],
            "spans": [each.summary() for each in durations if each.function is None],
            "functions": [each.summary() for each in durations if each.function is not None],
            "ends_without_beginning": self._orphans,
        }


def _add_counters(thread: _Thread, span: Span, end: Record) -> None:
    durations, _, counted_before = span.data
    if span.begin.extras is None or end.extras is None:
        return
    at_start = dict(span.begin.extras.counters)
    counted = thread.counted.setdefault(durations, Counter())
    for counter, value in end.extras.counters:
        if counter in at_start:
            now = counted_before[counter] + value - at_start[counter]
            durations.counters[counter] += now - counted[counter]
            counted[counter] = now


def _statement(origin: RecorderInfo, site: Site) -> _Statement:
    return _Statement(origin.name, site.file, site.line, site.function, site.mark + site.format)


def _thread(thread: _Thread) -> Plain:
    return {
        "pid": thread.last.pid,
        "thread": thread.last.thread,
        "name": thread.last.thread_name,
        "longest_silence_ns": thread.silence_ns if thread.silent_after else None,
        "silent_after_order": thread.silent_after and thread.silent_after.order,
    }


def _silence(before: Record, after: Record, names: Names) -> Plain:
    function = function_of(before)
    verb = before.site.format.partition(" ")[0]
    return {
        "duration_ns": after.elapsed_ns - before.elapsed_ns,
        "after_order": before.order,
        "until_order": after.order,
        "elapsed": before.elapsed_ns / 1e9,
        "recorder": before.recorder,
        "message": f"{verb} {names.function(before, function)}" if function else before.message,
    }
