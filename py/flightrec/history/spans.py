"""Pairs the beginnings and ends of spans and function calls.

Some are missing, and those of coroutines interleave or end on another thread. So an end is paired
by its link (see `Site.linked`) where it has one, and by its thread's depth otherwise.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from flightrec.history.model import Process, Record, RecorderInfo, Site

#: Slots store no greater depth, so from here on only the order of the records tells.
DEEPEST = 1022
_HOOKS = ("__cyg_profile_func_enter", "__cyg_profile_func_exit")
_FUNCTION_TRACER = "functions", "Entries to and exits from functions"
_NONE: Sequence[Span] = ()
#: A call's entry and exit are this near on its stack. Those of another stack are not.
_NEAR = 4096
#: Most spans that a jump has left never end, so only this many are waited for.
_MOST_SUSPENDED = 200_000


def is_function_tracer(recorder: RecorderInfo) -> bool:
    """A program may have a recorder of the same name."""
    return (recorder.name, recorder.description) == _FUNCTION_TRACER


def is_call_site(site: Site) -> bool:
    """Whether it is one of the function tracer's two statements."""
    return site.function in _HOOKS


def function_of(record: Record) -> int | None:
    """The address of the function that a record of the function tracer enters or leaves."""
    if record.site.function in _HOOKS and record.args and isinstance(record.args[0], int):
        return record.args[0]
    return None


class Span:
    """A span or call that has begun."""

    __slots__ = (
        *("begin", "data", "depth", "function", "inner_ns", "key", "outer", "stack"),
        *("covered_ns", "kind"),
    )
    #: `Pairing` keeps these two, so that recursion counts once.
    covered_ns: int
    kind: int

    def __init__(self, begin: Record, stack: SpanStack) -> None:
        self.begin = begin
        self.function = function_of(begin)
        self.depth = begin.depth
        #: None once it has turned out not to nest in the spans of its thread.
        self.stack: SpanStack | None = stack
        self.outer = stack.open[-1] if stack.open else None
        self.inner_ns = 0  # spent in the finished spans directly inside it
        self.key: object = None
        self.data: Any = None  # its user's

    @property
    def is_call_of_outer(self) -> bool:
        """Whether it stays inside the span around it, wherever their stack goes on running."""
        outer = self.outer
        return bool(
            self.function
            and outer
            and outer.function
            and 0 <= outer.begin.link - self.begin.link < _NEAR
        )

    @property
    def is_recursive(self) -> bool:
        """Whether a call that was suspended went there with an outer one of its function."""
        outer = self.outer
        while outer and outer.function != self.function:
            outer = outer.outer
        return bool(outer and not outer.stack)


class Unfinished:
    """The spans of one process that may yet end, by what the link of their end will be."""

    def __init__(self) -> None:
        self._spans: dict[object, list[Span]] = {}
        self._suspended: OrderedDict[Span, None] = OrderedDict()

    def add(self, span: Span) -> None:
        begin = span.begin
        if span.function is None:
            span.key = begin.order & ((1 << 8 * begin.site.word_size) - 1)
        else:
            span.key = span.function, begin.link // _NEAR
        self._spans.setdefault(span.key, []).append(span)

    def remove(self, span: Span) -> None:
        alike = self._spans[span.key]
        del alike[-1 if alike[-1] is span else alike.index(span)]
        if not alike:
            del self._spans[span.key]
        if span.stack is None:
            del self._suspended[span]

    def suspend(self, span: Span) -> None:
        if span.function is not None:  # an earlier call in the very same place was left for good
            for other in [each for each in self._spans[span.key] if each.stack is None]:
                if other.begin.link == span.begin.link and other.begin.order < span.begin.order:
                    self.remove(other)
        span.stack = self._suspended[span] = None
        if len(self._suspended) > _MOST_SUSPENDED:
            self.remove(next(iter(self._suspended)))

    def ended_by(self, end: Record, function: int | None) -> Span | None:
        link = end.link
        if function is None:
            return self._spans.get(link, [None])[-1]
        # An odd link is from after the function's frame was taken down, and lies above it.
        direction, page = -1 if link & 1 else 1, link // _NEAR
        alike = self._spans.get((function, page), _NONE)
        if alike and alike[-1].begin.link == link:
            return alike[-1]
        nearest, least = None, _NEAR
        for span in (*self._spans.get((function, page + direction), _NONE), *alike):
            distance = (span.begin.link - link) * direction
            if (link & 1) * 2 <= distance <= least:
                nearest, least = span, distance
        return nearest


class SpanStack:
    """The open spans of one thread.

    Those that stop nesting are suspended, and returned as such, innermost first. They were left by
    a jump, or lost their end, or will end later.
    """

    def __init__(self, unfinished: Unfinished) -> None:
        self._unfinished = unfinished
        self.open: list[Span] = []
        #: By how much the thread's own count of levels exceeds its open spans.
        self.drift = 0
        self.depth = 0  # that count

    def begin(self, record: Record) -> tuple[Span, Sequence[Span]]:
        """For a record marked ">": the new span, and those suspended."""
        spans, depth = self.open, record.depth
        suspended = self._close_from(depth) if spans and spans[-1].depth >= depth else _NONE
        span = Span(record, self)
        spans.append(span)
        self._unfinished.add(span)
        self.depth = depth + 1
        return span, suspended

    def end(self, record: Record) -> tuple[Span | None, Sequence[Span]]:
        """For "<" or "=": the span that it ends, if its beginning was seen, and those suspended.

        Where the span's `stack` is None, it has been suspended itself, now or earlier.
        """
        fell, self.depth = self.depth > record.depth, record.depth
        if record.site.mark == "=":
            self.drift = 0
            return None, self.close_all()
        function, suspended = function_of(record), _NONE
        span = self._unfinished.ended_by(record, function) if record.link else None
        if span is None:
            span, suspended = self._end_by_depth(record, function)
            if span is None:
                return None, suspended
        elif span.stack is not self:
            suspended = span.stack.give_up(span) if span.stack else _NONE
            self._shift(-fell)
        else:
            suspended = _NONE if self.open[-1] is span else self._close_above(span)
            if span.depth != record.depth:
                self._shift(record.depth - span.depth)
        self._unfinished.remove(span)
        if span.stack:
            self.open.pop()
        if span.outer and (span.stack or span.is_call_of_outer):
            span.outer.inner_ns += record.elapsed_ns - span.begin.elapsed_ns
        return span, suspended

    def is_local(self, end: Record) -> bool:
        """Whether this end is sure to concern no other thread's spans."""
        if not end.link:
            return True
        span = self._unfinished.ended_by(end, function_of(end))
        return span is not None and span.stack is self

    def close_all(self) -> Sequence[Span]:
        return [self._suspend() for _ in range(len(self.open))]

    def give_up(self, span: Span) -> Sequence[Span]:
        """It ends on another thread, so this one's count stays as high as it is."""
        suspended = [*self._close_above(span), self._suspend()]
        self._shift(self.depth - span.depth)
        return suspended

    def _end_by_depth(
        self, record: Record, function: int | None
    ) -> tuple[Span | None, Sequence[Span]]:
        spans, depth = self.open, record.depth
        suspended = self._close_from(depth + 1)
        if not spans or spans[-1].depth < min(depth, DEEPEST):
            return None, suspended
        if function is None:
            is_own = spans[-1].function is None and not record.link
            return (spans[-1] if is_own else None), suspended
        # Either calls inside it were left by a jump, or alloca has moved its stack pointer.
        for span in reversed(spans):
            if span.function == function and span.begin.link >= record.link:
                suspended = [*suspended, *self._close_above(span)]
                self._shift(depth - span.depth)
                return span, suspended
        return None, suspended

    def _shift(self, levels: int) -> None:
        self.drift += levels
        for span in self.open if levels else _NONE:
            span.depth += levels

    def _close_from(self, depth: int) -> Sequence[Span]:
        suspended = []
        while self.open and self.open[-1].depth >= depth and depth < DEEPEST:
            suspended.append(self._suspend())
        return suspended

    def _close_above(self, span: Span) -> Sequence[Span]:
        suspended = []
        while self.open[-1] is not span:
            suspended.append(self._suspend())
        return suspended

    def _suspend(self) -> Span:
        span = self.open.pop()
        self._unfinished.suspend(span)
        if not span.is_call_of_outer:
            span.outer = None
        return span


class SpanStacks(dict[tuple[Process, "int | None"], SpanStack]):
    """Each thread's stack, by process and thread id."""

    def __init__(self) -> None:
        super().__init__()
        self._unfinished: dict[Process, Unfinished] = {}

    def __missing__(self, key: tuple[Process, int | None]) -> SpanStack:
        process, _ = key
        self[key] = SpanStack(self._unfinished.setdefault(process, Unfinished()))
        return self[key]
