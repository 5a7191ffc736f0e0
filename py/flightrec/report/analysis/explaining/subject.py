"""Which time of which thread is to be explained."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History, Window
from flightrec.history.batches import Round
from flightrec.history.kernel_events import is_kernel, kernel_table
from flightrec.history.model import Key, Record, RecorderInfo
from flightrec.history.numbers import key_after, key_before, own_key
from flightrec.history.pairing import Pairing
from flightrec.history.selection import Selection
from flightrec.history.spans import Span
from flightrec.history.thread_ends import is_ending, tells_of_ends
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.operations import is_statement
from flightrec.report.analysis.thread_states import ThreadStates
from flightrec.report.output.json_lines import Plain


class Reading:
    """One process's history, and the means to read it."""

    def __init__(
        self,
        history: History,
        names: AddressNames,
        watch: Callable[[Iterator[Round]], Iterator[Round]],
    ) -> None:
        self.history, self.names, self.watch = history, names, watch
        self.states = ThreadStates(history)
        self.kernel = kernel_table(history) if self.states.recorded else None
        #: Those that the program, or a tracer in it, takes its records in.
        self.recorders = [each for each in history.recorders if not is_kernel(each)]

    def records(
        self,
        recorders: Iterable[RecorderInfo],
        first: Key | None,
        last: Key | None,
        thread: int | None = None,
        *,
        back: bool = False,
    ) -> Iterator[Record]:
        threads = () if thread is None else [str(thread)]
        selection = Selection(threads=threads, watch_rounds=self.watch)
        return selection.matching(self.history, Window(list(recorders), first, last), back)

    @cached_property
    def end_ns(self) -> int:
        """The last moment of which the history knows."""
        newest = self.history.newest(Window(self.recorders))
        return max(
            newest.elapsed_ns if newest else 0, self.kernel.collected_ns if self.kernel else 0
        )

    def lost_until(self, recorders: Iterable[RecorderInfo], first: Key) -> Record | None:
        """If one of them may have lost records from `first` on, the record where that ends."""
        oldest = (self.history.oldest(Window([each])) for each in recorders)
        late = [each for each in oldest if each and each.key > first]
        return max(
            (r for r in late if self.history.tally(r.origin).overwritten), key=own_key, default=None
        )

    def thread(self, number: int | None) -> Plain:
        return {"thread": number, "thread_name": self.history.process.thread_names.get(number or 0)}

    def described(self, record: Record) -> Plain:
        return {
            "order": record.order,
            "suborder": record.suborder,
            "elapsed": record.elapsed_ns / 1e9,
            "recorder": record.recorder,
            "message": self.names.message(record),
        }


class Subject(NamedTuple):
    kind: str  # "span", "unfinished span", "left span", "between", "gap" or "to the end"
    thread: int
    first: Record
    #: None is the end of the history.
    last: Record | None
    start_ns: int
    end_ns: int

    @property
    def keys(self) -> tuple[Key, Key | None]:
        return own_key(self.first), self.last and own_key(self.last)


def subject_of(
    reading: Reading, first: Record, last: Record | None, *, to_the_end: bool
) -> Subject:
    if last and own_key(last) < own_key(first):
        first, last = last, first
    thread = first.thread
    if thread is None:
        raise FlightrecError(
            f"record {first.number} does not tell which thread took it: "
            "`stats` still shows the longest silences"
        )
    if to_the_end:
        kind, last = "to the end", None
    elif last:
        kind = "between"
    elif first.site.mark == ">":
        kind, last = _end_of_span(reading, first)
    else:
        kind, first, last = "gap", _record_before(reading, first), first
    last = last or _end_of_thread(reading, first)
    end_ns = last.elapsed_ns if last else reading.end_ns
    return Subject(kind, thread, first, last, first.elapsed_ns, max(end_ns, first.elapsed_ns))


def _end_of_thread(reading: Reading, first: Record) -> Record | None:
    """What follows it is no time of that thread."""
    witnesses = filter(tells_of_ends, reading.history.recorders)
    later = reading.records(witnesses, key_after(own_key(first)), None, first.thread)
    return next((each for each in later if is_ending(each.site)), None)


def _record_before(reading: Reading, record: Record) -> Record:
    """A statement looks back to a statement: the tracers' records between are the explanation."""
    taken = [each for each in reading.recorders if not each.builtin]
    choices = [list(filter(is_statement, taken))] if is_statement(record.origin) else []
    for recorders in (*choices, taken):
        earlier = reading.records(
            recorders, None, key_before(own_key(record)), record.thread, back=True
        )
        if found := next(earlier, None):
            return found
    raise FlightrecError(
        f"record {record.number} begins no span, and is the first that thread {record.thread} has "
        "kept: give a later one, or two"
    )


class _OneSpan(Pairing):
    """Its first record begins the span."""

    span: Span | None = None
    end: Record | None = None
    #: The thread's record at which the span was no longer among its open ones.
    left_at: Record | None = None

    def on_begin(self, span: Span) -> None:
        self.span = self.span or span
        self._notice(span.begin)

    def on_end(self, span: Span | None, end: Record, repeated_ns: int) -> None:
        if span is self.span:
            self.end = end
        self._notice(end)

    def _notice(self, record: Record) -> None:
        if self.span and not self.span.stack and not self.left_at:
            self.left_at = record


def _end_of_span(reading: Reading, begin: Record) -> tuple[str, Record | None]:
    pairing = _OneSpan()
    for taken in reading.watch(reading.history.rounds(Window(reading.recorders, own_key(begin)))):
        pairing.add(taken)
        if pairing.end:
            return "span", pairing.end
    return ("left span", pairing.left_at) if pairing.left_at else ("unfinished span", None)
