"""A running program's records as a series of small histories, each after the one before."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import chain
from operator import itemgetter

from flightrec.base.errors import FlightrecError
from flightrec.control.following.opening import open_tail
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.history.numbers import key_after
from flightrec.stores.layout import read_history
from flightrec.stores.layout.v1.tailing import Tail
from flightrec.target import Memory
from flightrec.target.process import ProcessMemory

_SLICE_SLOTS = 1 << 14


class Feed(ABC):
    #: Describes the process. A tally's `kept` is what the feed has given out.
    history: History
    poll_seconds: float
    has_ended = False
    has_vanished = False
    #: Nothing has been seen that `news` has yet to give.
    is_idle = True

    @abstractmethod
    def backlog(self) -> History | None:
        """What was there at the start; None until it is ready."""

    @abstractmethod
    def news(self, *, last: bool = False) -> Iterator[History]:
        """What has come since. The `last` call waits for no missing number."""

    def release(self) -> dict[RecorderInfo, Tally]:
        """Forgets the recorders that are gone, and returns their last counts."""
        return {}


def open_feed(memory: Memory) -> Feed:
    tail = open_tail(memory)
    if tail is None:
        assert isinstance(memory, ProcessMemory)
        return _Rereading(memory)
    return _Tailing(tail)


class _Joined(History):
    """Parts that follow one another, under the description of their process."""

    def __init__(self, described: History, parts: Sequence[History]) -> None:
        self.process, self.recorders = described.process, described.recorders
        self.tweaks, self.notes = described.tweaks, described.notes
        self._described, self._parts = described, parts

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        parts = self._parts[::-1] if reverse else self._parts
        return chain.from_iterable(part.records(window, reverse=reverse) for part in parts)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._described.tally(recorder)


class _Tailing(Feed):
    poll_seconds = 0.005

    def __init__(self, tail: Tail) -> None:
        self.history = self._tail = tail
        self._poll()
        self._backlog_end = tail.seen

    def _poll(self) -> None:
        if not self.has_ended:
            self._tail.poll()
            self.is_idle = not self._tail.held()
            self.has_ended, self.has_vanished = self._tail.has_ended, self._tail.has_vanished

    def _taken(self, through: int | None = None) -> Iterator[History]:
        while kept := self._tail.take(_SLICE_SLOTS, through):
            yield self._tail.history_of(kept)

    def backlog(self) -> History | None:
        self._poll()
        if self._tail.settled < self._backlog_end:
            return None
        return _Joined(self._tail, list(self._taken(self._backlog_end)))

    def news(self, *, last: bool = False) -> Iterator[History]:
        self._poll()
        if last:
            self._tail.settle_all()
        return self._taken()

    def release(self) -> dict[RecorderInfo, Tally]:
        return self._tail.ledger.release()


class _Reread(History):
    """Records of a history that is read anew each time, under its first recorders."""

    def __init__(self, first: History) -> None:
        self.process, self.tweaks, self.notes = first.process, first.tweaks, first.notes
        self.recorders: list[RecorderInfo] = []
        self.new: list[Record] = []
        self._known: dict[tuple[str, int | None], RecorderInfo] = {}
        self._tallies: dict[RecorderInfo, Tally] = {}
        self._last: dict[RecorderInfo, Key] = {}

    def take_in(self, history: History) -> None:
        parts = []
        for each in history.recorders:
            known = self._known.setdefault((each.name, each.value_address), each)
            if known is each:
                self.recorders.append(each)
            last = self._last.get(known)
            found = history.records(Window([each], last and key_after(last)))
            parts.append([record._replace(origin=known) for record in found])
            if parts[-1]:
                self._last[known] = parts[-1][-1].key
            tally, before = history.tally(each), self._tallies.get(known, Tally(0, 0))
            given = before.kept + len(parts[-1])
            written = max(tally.written - tally.unfinished, given)
            self._tallies[known] = Tally(written, given, tally.dropped)
        self.new = list(merge(*parts, key=itemgetter(0, 1)))

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        recorders, first, last = window
        for record in reversed(self.new) if reverse else self.new:
            within = (first or record.key) <= record.key <= (last or record.key)
            if within and (recorders is None or record.origin in recorders):
                yield record

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._tallies[recorder]


class _Rereading(Feed):
    """For the original library, and copies of ours that could not join each other."""

    poll_seconds = 0.1

    def __init__(self, memory: ProcessMemory) -> None:
        self._memory = memory
        first = read_history(memory)
        self.history = self._reread = _Reread(first)
        self._reread.take_in(first)

    def backlog(self) -> History:
        return self._reread

    def news(self, *, last: bool = False) -> Iterator[History]:
        try:
            self._reread.take_in(read_history(self._memory))
            if self._reread.new:
                yield self._reread
        except FlightrecError:
            if not self._memory.has_ended():
                raise
        self.has_ended = self.has_vanished = self._memory.has_ended()
