"""Pairs the beginnings and ends of spans and function calls, also where some are missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flightrec.history.base import History
from flightrec.history.model import Record
from flightrec.history.selection import Selection

#: Slots store no greater depth, so from here on only the order of the records tells.
_DEEPEST = 1022
_HOOKS = ("__cyg_profile_func_enter", "__cyg_profile_func_exit")
_NONE: Sequence[Span] = ()


def function_of(record: Record) -> int | None:
    """The address of the function that a record of the function tracer enters or leaves."""
    if record.site.function in _HOOKS and record.args and isinstance(record.args[0], int):
        return record.args[0]
    return None


class Span:
    """A span or call that has begun."""

    __slots__ = ("begin", "data", "depth", "function", "inner_ns")

    def __init__(self, begin: Record, function: int | None) -> None:
        self.begin = begin
        self.function = function
        self.depth = begin.depth
        self.inner_ns = 0  # spent in the finished spans directly inside it
        self.data: Any = None  # its user's


class SpanStack:
    """The open spans of one thread. Those whose end will never come are returned as `lost`."""

    def __init__(self) -> None:
        self.open: list[Span] = []
        #: Levels that longjmp or an exception left open in the thread's own count.
        self.drift = 0

    def begin(self, record: Record) -> tuple[Span, Sequence[Span]]:
        """For a record marked ">": the new span, and the lost ones, innermost first."""
        spans, depth = self.open, record.depth
        lost = self._close_from(depth) if spans and spans[-1].depth >= depth else _NONE
        span = Span(record, function_of(record))
        spans.append(span)
        return span, lost

    def end(self, record: Record) -> tuple[Span | None, Sequence[Span]]:
        """For "<" or "=": the span that it ends, if its beginning was seen, and the lost ones."""
        spans, depth, function = self.open, record.depth, function_of(record)
        if record.site.mark == "=":
            self.drift = 0
            return None, self._close_from(0)
        lost = _NONE
        if spans and (spans[-1].depth != depth or spans[-1].function != function):
            lost = self._unwind_to(function, depth)
        if not spans or spans[-1].function != function or spans[-1].depth < min(depth, _DEEPEST):
            return None, lost
        span = spans.pop()
        if spans:
            spans[-1].inner_ns += record.elapsed_ns - span.begin.elapsed_ns
        return span, lost

    def _close_from(self, depth: int) -> Sequence[Span]:
        lost = []
        while self.open and self.open[-1].depth >= depth and depth < _DEEPEST:
            lost.append(self.open.pop())
        return lost

    def _unwind_to(self, function: int | None, depth: int) -> Sequence[Span]:
        lost = list(self._close_from(depth + 1))
        spans = self.open
        if function is None or not spans or spans[-1].depth < min(depth, _DEEPEST):
            return lost
        # A function returns while calls inside it are open: they were left by a jump.
        inside = (n for n in reversed(range(len(spans))) if spans[n].function == function)
        if (index := next(inside, None)) is not None:
            lost += reversed(spans[index + 1 :])
            del spans[index + 1 :]
            skipped = depth - spans[index].depth
            self.drift += skipped
            for span in spans:
                span.depth += skipped
        return lost


def records_with_ends(selection: Selection, history: History) -> Iterator[Record]:
    """The selection; where --grep takes the beginning of a span, it takes the end too."""
    if selection.grep is None or selection.tail is not None:
        return selection.records(history)
    return _matching_with_ends(replace(selection, grep=None).records(history), selection)


def _matching_with_ends(records: Iterable[Record], selection: Selection) -> Iterator[Record]:
    assert selection.grep
    stacks: dict[object, SpanStack] = defaultdict(SpanStack)
    for record in records:
        wanted = bool(selection.grep.search(record.message))
        if record.site.mark == ">":
            stacks[record.origin.process, record.thread].begin(record)[0].data = wanted
        elif record.site.mark:
            span, _ = stacks[record.origin.process, record.thread].end(record)
            wanted = wanted or bool(span and span.data)
        if wanted:
            yield record
