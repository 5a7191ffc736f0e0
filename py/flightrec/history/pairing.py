"""Pairs spans in bulk, with the same results as `spans.py`.

Nearly every span nests plainly and ends in the round in which it began. One tight loop over
columns pairs those. Only the others become records, and go through their thread's `SpanStack`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, compress
from operator import add, itemgetter
from typing import NamedTuple

from flightrec.history.batches import Batch, Column, Round, is_constant, picker
from flightrec.history.model import Process, Record
from flightrec.history.spans import DEEPEST, Span, SpanStack, SpanStacks, is_call_site

#: A record's step is its thread's number and the depth that it was at before, in one integer.
_DEPTH_BITS = 12
#: Added to a depth, it gives a step that the loop never expects.
_IRREGULAR = 1 << _DEPTH_BITS - 1
#: After this many of a batch's records were made one by one, all are made at once.
_FEW = 8


class Nested(NamedTuple):
    """Spans that the loop paired. Each column has a value for each of `rows`."""

    begins: Batch
    rows: Sequence[int]
    took_ns: Sequence[int]
    #: Spent in the spans directly inside each, and in those of its own statement or function.
    inner_ns: Sequence[int]
    repeated_ns: Sequence[int]
    #: For `Pairing.order_at`.
    ends: Sequence[int]


class _Thread:
    def __init__(self, number: int, spans: SpanStack) -> None:
        self.base, self.spans = number << _DEPTH_BITS, spans
        #: Its first record is always heard of singly, which tells how deep it was by then.
        self.is_new = True
        #: Beginnings that the loop has passed, and its stack has not yet heard of.
        self.pending: list[int] = []
        #: For each kind of span, the time that the finished ones cover.
        self.covered: defaultdict[int, int] = defaultdict(int)

    def state(self) -> tuple[int, list[int], dict[int, int], list[Span]]:
        """First the step of a record that would nest plainly."""
        spans = self.spans
        depth = spans.depth + len(self.pending)
        if self.is_new or (spans.open and spans.open[-1].depth >= spans.depth):
            depth = _IRREGULAR - 1
        return self.base + depth, self.pending, self.covered, spans.open


class Pairing:
    """Takes rounds in order. A subclass hears of each span, one at a time or in bulk."""

    def __init__(self) -> None:
        self.stacks = SpanStacks()
        self._threads: list[_Thread] = []
        self._bases: dict[Process, dict[int | None, int]] = defaultdict(dict)
        self._statements: dict[object, int] = {}
        #: How far above its entry a function's exit lies, where its frame is gone by then.
        self._frames: dict[int, int] = {}

    def on_begin(self, span: Span) -> None:
        """A span has begun that `on_nested` will not bring."""

    def on_end(self, span: Span | None, end: Record, repeated_ns: int) -> None:
        """Such a span has ended, or one whose beginning was not seen."""

    def on_nested(self, nested: Nested) -> None:
        """Comes after the round's `on_begin` and `on_end`."""

    def order_at(self, index: int) -> int:
        """Of a record of the present round."""
        batch, row = self._round.batch_at(index)
        return batch.orders[row]

    def _record(self, index: int) -> Record:
        batch, row = self._round.batch_at(index)
        self._asked[batch] += 1
        if self._asked[batch] <= _FEW:
            return batch.picked([row]).records()[0]
        if batch not in self._made:
            self._made[batch] = batch.records()
        return self._made[batch][row]

    def add(self, taken: Round) -> None:
        marked = [batch for batch in taken.batches if batch.site.mark]
        if not marked:
            return
        self._round = taken if len(marked) == len(taken.batches) else Round(marked)
        self._asked: Counter[Batch] = Counter()
        self._made: dict[Batch, Sequence[Record]] = {}
        count = self._round.count
        self._kinds: list[int] = []
        self._before, self._inner = [0] * count, [0] * count
        took, repeated, ends = self._walk()
        starts = [0, *accumulate(batch.count for batch in marked)]
        for batch, start, stop in zip(marked, starts, starts[1:]):
            if batch.site.mark != ">":
                continue
            rows = _ended(ends[start:stop])
            if isinstance(rows, range):
                pick: Callable[[Column], Column] = itemgetter(slice(start, start + len(rows)))
            else:
                pick = picker([start + row for row in rows])
            if rows:
                self.on_nested(Nested(batch, rows, *map(pick, (took, self._inner, repeated, ends))))

    def _walk(self) -> tuple[list[int], list[int], list[int]]:
        steps: list[int] = []
        tokens: list[int] = []
        times: list[int] = []
        begins: list[bool] = []
        kinds, before, inner = self._kinds, self._before, self._inner
        for batch in self._round.batches:
            steps += self._steps(batch)
            tokens += self._tokens(batch)
            times += batch.elapsed_ns
            kinds += self._kinds_of(batch)
            begins += [batch.site.mark == ">"] * batch.count
        took, repeated, ends = [0] * len(steps), [0] * len(steps), [-1] * len(steps)
        thread = self._threads[0]
        expected, pending, covered, spans = thread.state()
        visited = {thread: None}
        for index in self._round.sequence:
            if steps[index] != expected:
                thread = self._threads[steps[index] >> _DEPTH_BITS]
                expected, pending, covered, spans = thread.state()
                visited[thread] = None
                if steps[index] != expected:
                    expected = self._take_singly(thread, index, visited)
                    continue
            if begins[index]:
                pending.append(index)
                before[index] = covered[kinds[index]]
                expected += 1
            elif pending and (
                tokens[pending[-1]] == token
                if (token := tokens[index])
                else tokens[pending[-1]] > 0
            ):
                begin = pending.pop()
                expected -= 1
                ends[begin] = index
                took[begin] = length = times[index] - times[begin]
                kind, earlier = kinds[begin], before[begin]
                if covered[kind] != earlier:
                    repeated[begin] = covered[kind] - earlier
                covered[kind] = earlier + length
                if pending:
                    inner[pending[-1]] += length
                elif spans:
                    spans[-1].inner_ns += length
            else:
                expected = self._take_singly(thread, index, visited)
        self._catch_up(*visited)
        return took, repeated, ends

    def _take_singly(self, thread: _Thread, index: int, visited: dict[_Thread, None]) -> int:
        """Returns the step that its thread expects next."""
        self._catch_up(thread)
        thread.is_new = False
        record = self._record(index)
        if record.site.mark == ">":
            self._begin(thread, record, index).covered_ns = thread.covered[self._kinds[index]]
        else:
            self._end(thread, record, visited)
        return thread.state()[0]

    def _end(self, thread: _Thread, record: Record, visited: dict[_Thread, None]) -> None:
        if not thread.spans.is_local(record):
            self._catch_up(*visited)
            visited.clear()
            visited[thread] = None
        span, _ = thread.spans.end(record)
        repeated_ns = 0
        if span and span.stack:
            repeated_ns = thread.covered[span.kind] - span.covered_ns
            thread.covered[span.kind] = span.covered_ns + record.elapsed_ns - span.begin.elapsed_ns
            if span.function and record.link & 1 and record.depth == span.begin.depth:
                distance = record.link - span.begin.link
                self._frames[span.function] = min(
                    self._frames.get(span.function, distance), distance
                )
        elif span and span.is_recursive:
            repeated_ns = record.elapsed_ns - span.begin.elapsed_ns
        if record.site.mark == "<":
            self.on_end(span, record, repeated_ns)

    def _catch_up(self, *threads: _Thread) -> None:
        for thread in threads:
            for index in thread.pending:
                self._begin(thread, self._record(index), index).covered_ns = self._before[index]
            thread.pending.clear()

    def _begin(self, thread: _Thread, record: Record, index: int) -> Span:
        span, _ = thread.spans.begin(record)
        span.kind, span.inner_ns = self._kinds[index], self._inner[index]
        self.on_begin(span)
        return span

    def _steps(self, batch: Batch) -> Sequence[int]:
        process, threads, depths = batch.origin.process, *map(batch.column, ("thread", "depth"))
        bases, is_one = self._bases[process], is_constant(threads)
        for number in [n for n in ({threads[0]} if is_one else set(threads)) if n not in bases]:
            self._threads.append(_Thread(len(self._threads), self.stacks[process, number]))
            bases[number] = self._threads[-1].base
        mark, is_level = batch.site.mark, is_constant(depths)
        # Only a damaged file has a depth below 0.
        is_odd = not all(0 <= each < DEEPEST for each in ({depths[0]} if is_level else set(depths)))
        if mark == "=" or is_odd or batch.suborders or any(batch.column("extras")):
            return [bases[number] + _IRREGULAR + DEEPEST for number in threads]
        if is_one and is_level:
            return [bases[threads[0]] + depths[0] + (mark == "<")] * batch.count
        before = {number: bases[number] + (mark == "<") for number in set(threads)}
        return list(map(add, map(before.__getitem__, threads), depths))

    def _tokens(self, batch: Batch) -> Sequence[int]:
        """A beginning and its end have the same: below 0 for a call, and 0 for an unlinked end."""
        site = batch.site
        links = batch.column("error") if site.linked else [0] * batch.count
        functions = functions_of(batch)
        if functions is None:
            return batch.orders if site.mark == ">" else links
        frames = self._frames
        return [
            ~(function << 64 | (link - frames.get(function, 0) if link & 1 else link))
            for function, link in zip(functions, links)
        ]

    def _kinds_of(self, batch: Batch) -> Sequence[int]:
        site, known = batch.site, self._statements
        statement = batch.origin.name, site.file, site.line, site.function, site.format
        return functions_of(batch) or [known.setdefault(statement, ~len(known))] * batch.count

    def open_spans(self) -> Iterator[Span]:
        """Those that still nest in their threads, each thread's outermost first."""
        return (span for stack in self.stacks.values() for span in stack.open)


def _ended(ends: list[int]) -> Sequence[int]:
    """The rows that have an end. Mostly just the last few have none."""
    count = len(ends) - ends.count(-1)
    if max(ends[count:], default=-1) < 0:
        return range(count)
    return list(compress(range(len(ends)), map((-1).__ne__, ends)))


def functions_of(batch: Batch) -> Sequence[int] | None:
    """As `function_of`, for each record."""
    if is_call_site(batch.site) and batch.args and isinstance(batch.args[0][0], int):
        return batch.args[0]  # type: ignore[return-value]
    return None
