"""The pass over a timeline that exporters share. What depends only on a site is done once."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, repeat
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.history.spans import SpanStacks, function_of
from flightrec.report.analysis.bulk import collector_paused
from flightrec.report.analysis.operations import Operation, number_in, operation_of
from flightrec.report.analysis.state_changes import STATE_CHANGE, StateChanges
from flightrec.report.exports import Timeline

#: An exporter's own object for a thread.
Thread = TypeVar("Thread")
#: Takes a record, its thread, its time as the format writes it, and its text.
Handler = Callable[[Record, Any, str, Any], None]

STILL_WAITING = "still waiting when the records end"

_BATCH = 2048
_MOST_REMEMBERED = 50_000
_ORIGIN_AND_SITE = attrgetter("origin", "site")
_ARGS, _ERROR = attrgetter("args"), attrgetter("error")


class _Plan(NamedTuple):
    handler: Handler
    texts: Callable[[list[Record]], Any]


class Walk(ABC, Generic[Thread]):
    """Reads records in batches, and hands each to the handler that was made for its site."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.threads: dict[tuple[Process, int | None], Thread] = {}
        self.stacks = SpanStacks()
        self.states = timeline.states or StateChanges()
        #: Threads that the format has no row for any more. The kernel may still see them end.
        self.gone: set[tuple[Process, int | None]] = set()
        self._plans: dict[tuple[RecorderInfo, Site], _Plan] = {}
        self._start_ns: int | None = None

    # ---------------------------------------------------------------- what a format supplies

    @abstractmethod
    def clean(self, text: str) -> str:
        """A message without what the format cannot hold. Printable text must stay as it is."""

    @abstractmethod
    def quote(self, text: str) -> str:
        """Clean text as a field."""

    @abstractmethod
    def stamps(self, times_ns: list[int]) -> list[str]:
        """A batch's times as fields."""

    @abstractmethod
    def new_thread(self, record: Record, stamp: str) -> Thread: ...

    @abstractmethod
    def record_handler(self, first: Record) -> Handler:
        """For any other site than the thread tracer's. Its text is a quoted message or name."""

    @abstractmethod
    def operation_handler(self, first: Record, operation: Operation) -> Handler:
        """For a site of the thread tracer. Its text comes from `operation_text`."""

    @abstractmethod
    def change_state(self, change: Record, thread: Thread, stamp: str, state: str) -> None:
        """For a STATE_CHANGE."""

    @abstractmethod
    def operation_text(self, title: str, caller: str | None) -> Any: ...

    @abstractmethod
    def end_batch(self) -> None: ...

    @abstractmethod
    def mark_end(self, stamp: str) -> None:
        """Viewers stop at the last event, where a deadlock's waits would have no width."""

    # ---------------------------------------------------------------- the pass

    @collector_paused()
    def run(self) -> None:
        threads, remaining = self.threads, iter(self.states.among(self.timeline.records))
        latest_ns = 0
        while batch := list(islice(remaining, _BATCH)):
            times_ns = self._times(batch)
            latest_ns = max(latest_ns, max(times_ns))
            sites = list(map(_ORIGIN_AND_SITE, batch))
            groups: dict[tuple[RecorderInfo, Site], list[Record]] = defaultdict(list)
            for site, record in zip(sites, batch):
                groups[site].append(record)
            work = {site: self._prepare(site, records) for site, records in groups.items()}
            for record, site, stamp in zip(batch, sites, self.stamps(times_ns)):
                handler, process, texts = work[site]
                thread = threads.get((process, record.thread))
                if thread is None:
                    if record.site is STATE_CHANGE and (process, record.thread) in self.gone:
                        next(texts)
                        continue
                    thread = threads[process, record.thread] = self.new_thread(record, stamp)
                handler(record, thread, stamp, next(texts))
            self.end_batch()
        self.mark_end(self.stamps([latest_ns + latest_ns // 10])[0])
        self.end_batch()

    def channels_of(self, first: Record) -> list[tuple[int, str]]:
        """The positions and names of a site's named arguments."""
        labels = self.timeline.argument_names.get(first.recorder, first.origin.argument_names)
        return [(index, label) for index, label in enumerate(labels[: len(first.args)]) if label]

    def _prepare(
        self, site: tuple[RecorderInfo, Site], records: list[Record]
    ) -> tuple[Handler, Process, Iterator[Any]]:
        plan = self._plans.get(site) or self._plans.setdefault(site, self._plan(records[0]))
        return plan.handler, site[0].process, iter(plan.texts(records))

    def _plan(self, first: Record) -> _Plan:
        if first.site is STATE_CHANGE:
            return _Plan(self.change_state, lambda changes: [each.args[0] for each in changes])
        if operation := operation_of(first):
            return _Plan(
                self.operation_handler(first, operation),
                self._by_address(lambda record: self._describe(record, operation)),
            )
        if function_of(first) is None:
            return _Plan(self.record_handler(first), self._messages)
        return _Plan(self.record_handler(first), self._by_address(self._function_name))

    def _times(self, batch: list[Record]) -> list[int]:
        if not self.timeline.merged:
            times = [record.elapsed_ns for record in batch]
        else:
            if self._start_ns is None:
                self._start_ns = min((r.time_ns for r in batch if r.time_ns is not None), default=0)
            start = self._start_ns
            times = [r.elapsed_ns if r.time_ns is None else r.time_ns - start for r in batch]
        return times if min(times) >= 0 else [max(time, 0) for time in times]

    def _messages(self, records: list[Record]) -> Iterator[str]:
        """Column by column, which is several times quicker than record by record."""
        parsed, rows = records[0].site.parsed, list(map(_ARGS, records))
        if len(records) < 4 or len(set(map(len, rows))) > 1:
            return (self.quote(self.clean(record.message)) for record in records)
        errors = list(map(_ERROR, records)) if parsed.uses_errno else ()
        template, fields = parsed.template(list(zip(*rows)), self.clean, errors=errors)
        if not fields:
            return repeat(self.quote(template % ()))
        return map(self.quote, map(template.__mod__, zip(*fields)))

    def _by_address(self, make: Callable[[Record], Any]) -> Callable[[list[Record]], list[Any]]:
        """For texts that name addresses: the same few come again and again."""
        remembered: dict[Sequence[Any], Any] = {}

        def remember(record: Record) -> Any:
            text, symbols = make(record), self.timeline.names.symbolizer(record.origin.process)
            if len(remembered) > _MOST_REMEMBERED:
                remembered.clear()
            if all(isinstance(arg, int) and symbols.is_timeless(arg) for arg in record.args):
                remembered[record.args] = text
            return text

        return lambda records: [remembered.get(r.args) or remember(r) for r in records]

    def _function_name(self, record: Record) -> str:
        name = self.timeline.names.function(record, function_of(record) or 0)
        return self.quote(self.clean(name))

    def _describe(self, record: Record, operation: Operation) -> Any:
        names, args = self.timeline.names, [number_in(record, n) for n in range(len(record.args))]
        if operation.action == "start":
            title = f"start in {names.function(record, args[2])}"
        elif operation.kind == "thread":
            title = f"{operation.words} thread" if operation.has_caller else operation.words
        else:
            words = "wait for" if operation.words == "wait" else operation.words
            title = f"{words} {operation.kind} {names.variable(record, args[0])}"
        if operation.action in ("failed", "refused", "unborn"):
            title += f": error {args[1]}"
        caller = self.clean(names.caller(record, args[-1])) if operation.has_caller else None
        return self.operation_text(self.clean(title), caller)


def finite_number(value: object) -> str | None:
    """A channel's sample as both formats write it. Neither can hold NaN or infinity."""
    if isinstance(value, int):
        # Perfetto reads an integer into 64 signed bits.
        return str(int(value)) if value < 1 << 63 else repr(float(value))
    return repr(float(value)) if isinstance(value, float) and math.isfinite(value) else None


def process_label(record: Record, merged: bool) -> str:
    process = record.origin.process
    label = process.program_name(record.pid) or "process"
    return f"{label} on {process.host}" if merged and process.host else label
