"""--slower-than for records as they come: each waits until its spans prove slow or not."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from flightrec.history.base import History
from flightrec.history.model import Record, thread_of
from flightrec.history.numbers import own_key
from flightrec.history.slow_spans import SlowSpans
from flightrec.history.spans import Span

_MOST_WAITING = 200_000
#: A span's end may take this long to reach us, so silence proves nothing sooner.
_DELIVERY_NS = 500_000_000


class SlowGate(SlowSpans):
    """Lets records through in order, each at most the limit's time late."""

    def __init__(self, history: History, limit_ns: int, *, with_calls: bool) -> None:
        super().__init__(history, limit_ns, with_calls=with_calls)
        #: How many were given up undecided, because too many waited.
        self.given_up = 0
        #: Beginnings that were let go, of spans that stopped nesting and then ended slowly.
        self.late: list[Record] = []
        self._waiting: deque[Record] = deque()
        self._sift_at = 1024
        self._let_go = 0, 0
        newest = history.newest()
        self._backlog_end = newest.key if newest else (0, 0)

    def on_end(self, span: Span | None, end: Record, repeated_ns: int) -> None:
        # After the backlog, a missing beginning may have been missed a moment ago.
        if span or own_key(end) <= self._backlog_end:
            super().on_end(span, end, repeated_ns)

    def on_slow(self, span: Span | None, first: Record, end: Record) -> None:
        is_gone = own_key(first) <= self._let_go
        if span and is_gone and span.data is None:
            self.late.append(first)
        super().on_slow(span, first, end)

    def passed(self, records: Iterable[Record], *, is_last: bool = False) -> Iterator[Record]:
        """Takes the candidates among the records of the rounds that were last added."""
        waiting = self._waiting
        for record in chain(records, [None]):
            if record:
                waiting.append(record)
            while waiting:
                verdict = self._verdict(waiting[0])
                if verdict is None and not is_last:
                    break
                self._let_go = own_key(first := waiting.popleft())
                if verdict:
                    yield first
            if len(waiting) > self._sift_at:
                self._sift()

    def undecided(self, records: Iterable[Record]) -> Iterator[Record]:
        return (record for record in records if self._verdict(record) is None)

    def notice_silence(self) -> None:
        """The program records nothing, and its open spans grow older all the same."""
        now_ns = time.time_ns() - _DELIVERY_NS
        for span in self.open_spans():
            begin = span.begin
            if begin.time_ns is not None:
                process, elapsed_ns = (
                    begin.origin.process,
                    begin.elapsed_ns + now_ns - begin.time_ns,
                )
                self.now_ns[process] = max(self.now_ns[process], elapsed_ns)

    def _verdict(self, record: Record) -> bool | None:
        thread, key = thread_of(record), own_key(record)
        if key in self.runs.get(thread, ()):
            return True
        stack = self.stacks.get(thread)
        outermost = next(filter(self.counts, stack.open), None) if stack else None
        if stack is None or outermost is None or own_key(outermost.begin) > key:
            return False
        if not self.is_overdue(outermost):
            return False if self.thread_ends.after(outermost.begin) else None
        for span in stack.open:
            if own_key(span.begin) == key:
                span.data = "shown"
        return True

    def _sift(self) -> None:
        kept = [each for each in self._waiting if self._verdict(each) is not False]
        self.given_up += max(len(kept) - _MOST_WAITING, 0)
        self._waiting.clear()
        self._waiting += kept[-_MOST_WAITING:]
        self._sift_at = 2 * len(self._waiting) + 1024
