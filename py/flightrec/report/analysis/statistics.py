"""Counts, rates, silences and the durations of spans, gathered in one pass."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from flightrec.history.batches import Batch, Round, is_constant, picker
from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.report.analysis.bulk import collector_paused
from flightrec.report.analysis.counters import counter_name
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.silences import Silences, Times
from flightrec.report.analysis.spans import Span, SpanStack, SpanStacks, function_of

Plain = dict[str, Any]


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
    def __init__(self, process: Process, number: int | None, spans: SpanStack) -> None:
        self.process, self.number = process, number
        self.count = 0
        self.last_order = self.last_ns = 0
        self.silence_ns = 0
        self.silent_after: int | None = None
        self.spans = spans
        #: What its finished spans have added to each total, so that recursion counts once.
        self.credited: dict[_Durations, int] = {}
        self.counted: dict[_Durations, Counter[int]] = {}

    def add(self, taken: Round, places: Sequence[int], times: Times) -> None:
        """Its records in a round."""

        def order(index: int) -> int:
            batch, row = taken.locate(places[index])
            return batch.orders[row]

        if self.count and times.each_ns[0] - self.last_ns > self.silence_ns:
            self.silence_ns, self.silent_after = times.each_ns[0] - self.last_ns, self.last_order
        if times.longest_gap_ns > self.silence_ns:
            self.silence_ns = times.longest_gap_ns
            self.silent_after = order(times.gaps_ns.index(self.silence_ns))
        self.count += len(places)
        self.last_order, self.last_ns = order(-1), times.each_ns[-1]


class Statistics:
    """Takes rounds in order."""

    def __init__(self, rounds: Iterable[Round], names: AddressNames) -> None:
        self._names = names
        self._sites: dict[tuple[RecorderInfo, Site], int] = {}
        self._threads: dict[object, _Thread] = {}
        self._durations: dict[object, _Durations] = {}
        self._rows: dict[object, _Durations] = {}
        self._silences = Silences()
        self._stacks = SpanStacks()
        self._orphans = 0
        self._gather(rounds)

    @collector_paused()
    def _gather(self, rounds: Iterable[Round]) -> None:
        for taken in rounds:
            times = Times.of(taken.in_order(lambda batch: batch.elapsed_ns))
            self._count_sites(taken)
            self._count_threads(taken, times)
            self._silences.add(taken, times)
            if marked := [batch for batch in taken.batches if batch.site.mark]:
                self._pair(Round(marked).records())

    def _count_sites(self, taken: Round) -> None:
        batches = taken.batches
        if any((batch.origin, batch.site) not in self._sites for batch in batches):
            # Equal counts are listed as they first appear.
            batches = sorted(
                batches, key=lambda b: (b.places[0], 0) if b.places else next(b.keys())
            )
        for batch in batches:
            key = batch.origin, batch.site
            self._sites[key] = self._sites.get(key, 0) + batch.count

    def _count_threads(self, taken: Round, times: Times) -> None:
        indices: dict[tuple[Process, int | None], int] = {}

        def indices_of(batch: Batch) -> list[int]:
            process, threads = batch.origin.process, batch.column("thread")
            if is_constant(threads):
                return [indices.setdefault((process, threads[0]), len(indices))] * batch.count
            own = {each: indices.setdefault((process, each), len(indices)) for each in set(threads)}
            return list(map(own.__getitem__, threads))

        columns = {batch: indices_of(batch) for batch in taken.batches}
        if len(indices) == 1:
            self._thread(*next(iter(indices))).add(taken, range(taken.count), times)
            return
        whose = taken.in_order(columns.__getitem__)
        places = sorted(range(taken.count), key=whose.__getitem__)
        grouped = picker(places)(whose)
        ends = [bisect_right(grouped, index) for index in indices.values()]
        shares = [places[start:end] for start, end in zip([0, *ends], ends)]
        for its, key in sorted(zip(shares, indices)):
            self._thread(*key).add(taken, its, Times.of(picker(its)(times.each_ns)))

    def _thread(self, process: Process, number: int | None) -> _Thread:
        if (process, number) not in self._threads:
            self._threads[process, number] = _Thread(process, number, self._stacks[process, number])
        return self._threads[process, number]

    def _pair(self, records: Iterable[Record]) -> None:
        for record in records:
            thread = self._threads[record.origin.process, record.thread]
            if record.site.mark == ">":
                self._begin(thread, record)
            else:
                self._end(thread, record)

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
        if span.stack:
            durations.total_ns += credited_before + took - thread.credited.get(durations, 0)
            thread.credited[durations] = credited_before + took
        elif not span.is_recursive:
            durations.total_ns += took
        if took > durations.longest_ns:
            durations.longest_ns, durations.slowest = took, span.begin
        if record.extras and span.stack:  # otherwise they counted other work too
            _add_counters(thread, span, record)

    def summary(self) -> Plain:
        """What `stats --format json` prints."""
        first, latest = self._silences.first, self._silences.latest
        period_ns = latest.elapsed_ns - first.elapsed_ns if first and latest else 0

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
            **counted(sum(self._sites.values())),
            "period_ns": period_ns,
            "recorders": [{"recorder": r, **counted(n)} for r, n in recorders.most_common()],
            "sites": [{**site._asdict(), **counted(n)} for site, n in sites.most_common()],
            "threads": [{**_thread(thread), **counted(thread.count)} for thread in threads],
            "silences": [_silence(*each, self._names) for each in self._silences.longest],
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
        "pid": thread.process.pid_at(thread.last_order, thread.number),
        "thread": thread.number,
        "name": None if thread.number is None else thread.process.thread_names.get(thread.number),
        "longest_silence_ns": thread.silence_ns or None,
        "silent_after_order": thread.silent_after,
    }


def _silence(before: Record, after: Record, names: AddressNames) -> Plain:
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
