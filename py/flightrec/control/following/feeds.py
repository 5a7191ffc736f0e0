"""A running program's records as a series of small histories, each after the one before."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from heapq import merge

from flightrec.base.errors import FlightrecError
from flightrec.control.following.opening import open_tail
from flightrec.history.base import History, Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, listed
from flightrec.history.model import Key, RecorderInfo, Tally
from flightrec.history.numbers import key_after, own_key
from flightrec.stores.layout import read_history
from flightrec.stores.layout.own.slices import Slice
from flightrec.stores.layout.own.tailing import Tail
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

    def _taken(self, through: int | None = None) -> Iterator[Slice]:
        return iter(lambda: self._tail.take(_SLICE_SLOTS, through), None)

    def backlog(self) -> History | None:
        self._poll()
        if self._tail.settled < self._backlog_end:
            return None
        return self._tail.history_of(*self._taken(self._backlog_end))

    def news(self, *, last: bool = False) -> Iterator[History]:
        self._poll()
        if last:
            self._tail.settle_all()
        return map(self._tail.history_of, self._taken())

    def release(self) -> dict[RecorderInfo, Tally]:
        return self._tail.ledger.release()


class _Rereading(Feed):
    """For the original library, and instances of ours that could not join each other."""

    poll_seconds = 0.1

    def __init__(self, memory: ProcessMemory) -> None:
        self._memory = memory
        # Each reading makes its own recorders, and all records go under the first.
        self._known: dict[tuple[str, int | None], RecorderInfo] = {}
        self._tallies: dict[RecorderInfo, Tally] = {}
        self._last: dict[RecorderInfo, Key] = {}
        first = read_history(memory)
        described = EmptyHistory(first.process, first.notes, first.tweaks)
        self.history = self._latest = JoinedHistory(described, ())
        self._take_in(first)

    def backlog(self) -> History:
        return self._latest

    def news(self, *, last: bool = False) -> Iterator[History]:
        try:
            self._take_in(read_history(self._memory))
            if self._latest.oldest():
                yield self._latest
        except FlightrecError:
            if not self._memory.has_ended():
                raise
        self.has_ended = self.has_vanished = self._memory.has_ended()

    def _take_in(self, history: History) -> None:
        news = []
        for each in history.recorders:
            known = self._known.setdefault((each.name, each.value_address), each)
            last = self._last.get(known)
            found = history.records(Window([each], last and key_after(last)))
            new = [record._replace(origin=known) for record in found]
            if new:
                self._last[known] = new[-1].key
                news.append(new)
            tally, before = history.tally(each), self._tallies.get(known, Tally(0, 0))
            given = before.kept + len(new)
            written = max(tally.written - tally.unfinished, given)
            self._tallies[known] = Tally(written, given, tally.dropped)
        self._latest.set_parts([listed(list(merge(*news, key=own_key)))], self._tallies)
