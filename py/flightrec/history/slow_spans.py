"""Which records lie inside spans that took longer than some time.

A span counts only if it is known to have been that slow. One that has not ended, or whose
beginning is overwritten, is judged by the part of it that the history still shows, up to its
thread's end. The one that caused an incident has been timed by the program.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress

from flightrec.base.scratch import Scratch
from flightrec.history.base import History, Window
from flightrec.history.batches import Batch, Round
from flightrec.history.incidents import Incident
from flightrec.history.losses import may_have_gaps
from flightrec.history.model import Key, Process, Record, RecorderInfo, Thread, thread_of
from flightrec.history.numbers import LAST_KEY, key_after, own_key
from flightrec.history.pairing import Nested, Pairing, functions_of
from flightrec.history.runs import Runs
from flightrec.history.spans import Span, function_of, is_function_tracer
from flightrec.history.thread_ends import ThreadEnds


def incident_ended_by(end: Record) -> Incident | None:
    """The snapshot's cause, if that is a slow span and this record is its end."""
    incident = end.origin.process.incident
    return incident if incident and incident.began and own_key(end) == (incident.order, 0) else None


def wants_calls(recorders: Iterable[RecorderInfo] | None) -> bool:
    """Calls count as spans only where their records are chosen, as `main` holds everything."""
    return recorders is None or any(map(is_function_tracer, recorders))


class SlowSpans(Pairing):
    """Takes all of a history's rounds, whatever else is selected."""

    def __init__(self, history: History, limit_ns: int, *, with_calls: bool) -> None:
        super().__init__()
        self.history, self.limit_ns, self.with_calls = history, limit_ns, with_calls
        self.runs: dict[Thread, Runs] = {}
        #: Each process's latest time.
        self.now_ns: dict[Process, int] = {}
        self.thread_ends = ThreadEnds()
        self._overflow = Scratch()
        self._found: list[tuple[Key, Key, Thread]] = []
        #: The least depth at which each thread has been seen to begin or end a span.
        self._outermost: dict[Thread, int] = {}
        self._first_kept: dict[object, Record | None] = {}

    def add(self, taken: Round) -> None:
        super().add(taken)
        self.thread_ends.add(taken, self.stacks)
        for batch in taken.batches:
            process = batch.origin.process
            self.now_ns[process] = max(self.now_ns.get(process, 0), batch.elapsed_range()[1])
        for last, first, thread in sorted(self._found, key=lambda each: each[0]):
            self._runs_of(thread).add(first, key_after(last))
        self._found.clear()

    def finish(self) -> None:
        """After the last round."""
        for span in self.open_spans():
            if self.is_overdue(span):
                end = self.thread_ends.after(span.begin)
                stop = key_after(own_key(end)) if end else LAST_KEY
                self._runs_of(thread_of(span.begin)).add(own_key(span.begin), stop)

    def counts(self, span: Span) -> bool:
        return self.with_calls or span.function is None

    def is_overdue(self, span: Span) -> bool:
        end = self.thread_ends.after(span.begin)
        now_ns = end.elapsed_ns if end else self.now_ns[span.begin.origin.process]
        return self.counts(span) and now_ns - span.begin.elapsed_ns > self.limit_ns

    def rows_inside(self, batch: Batch) -> Sequence[int]:
        process, threads, orders = batch.origin.process, batch.column("thread"), batch.orders
        first, last = (min(orders), 0), (max(orders) + 1, 0)
        near = {
            thread: runs
            for thread in set(threads)
            if (runs := self.runs.get((process, thread))) and runs.may_touch(first, last)
        }
        rows = enumerate(zip(threads, batch.keys())) if near else ()
        return [row for row, (thread, key) in rows if key in near.get(thread, ())]

    def on_begin(self, span: Span) -> None:
        self._passes_outermost(span.begin)

    def on_nested(self, nested: Nested) -> None:
        begins, limit_ns = nested.begins, self.limit_ns
        if max(nested.took_ns) <= limit_ns or (not self.with_calls and functions_of(begins)):
            return
        process, threads, orders = begins.origin.process, begins.column("thread"), begins.orders
        slow = compress(zip(nested.rows, nested.ends), map(limit_ns.__lt__, nested.took_ns))
        self._found += [
            ((self.order_at(end), 0), (orders[row], 0), (process, threads[row]))
            for row, end in slow
        ]

    def on_end(self, span: Span | None, end: Record, repeated_ns: int) -> None:
        is_outermost = self._passes_outermost(end)
        if not self.with_calls and function_of(end) is not None:
            return
        first = span.begin if span else self._first_inside(end, is_outermost)
        incident = None if span else incident_ended_by(end)
        if incident and (incident.duration_ns or 0) > self.limit_ns:
            self.on_slow(None, first or end, end)
        elif first and end.elapsed_ns - first.elapsed_ns > self.limit_ns:
            self.on_slow(span, first, end)

    def on_slow(self, span: Span | None, first: Record, end: Record) -> None:
        """`first` is the span's beginning, or else the oldest record known to be later."""
        last, thread = own_key(end), thread_of(span.begin if span else end)
        self._found.append((last, own_key(first), thread))
        if thread != thread_of(end):
            self._found.append((last, last, thread_of(end)))

    def _passes_outermost(self, record: Record) -> bool:
        """Whether its thread had been deeper all the time."""
        least = self._outermost.get(thread_of(record))
        if least is not None and least <= record.depth:
            return False
        self._outermost[thread_of(record)] = record.depth
        return True

    def _first_inside(self, end: Record, is_outermost: bool) -> Record | None:
        history, origin = self.history, end.origin
        if end.link and function_of(end) is None:
            begun = end.order - (end.order - end.link) % (1 << 8 * end.site.word_size)
            own = [each for each in history.recorders if each.process is origin.process]
            return history.oldest(Window(own, (max(begun, 0), 1)))
        if not is_outermost or not history.tally(origin).overwritten:
            return None
        if may_have_gaps(history, origin):
            return None
        # A ring loses its oldest records first, so the beginning was before all that it has.
        is_own_ring = origin.scheme == "per-thread"
        ring = origin, end.thread if is_own_ring else None
        if ring not in self._first_kept:
            kept = history.records(Window([origin]))
            own_records = (each for each in kept if each.thread == end.thread or not is_own_ring)
            self._first_kept[ring] = next(own_records, None)
        return self._first_kept[ring]

    def _runs_of(self, thread: Thread) -> Runs:
        if thread not in self.runs:
            self.runs[thread] = Runs(self._overflow)
        return self.runs[thread]
