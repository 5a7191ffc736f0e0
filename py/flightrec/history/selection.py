"""Chooses records: filters intersect, then the head is taken, and last the tail."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from flightrec.errors import UsageError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Record
from flightrec.history.patterns import select_recorders

#: Argument names, by recorder name.
Names = Mapping[str, tuple[str, ...]]

#: A longer tail is not held in memory but found, then read again forwards.
_LONGEST_HELD_TAIL = 100_000


@dataclass
class Selection:
    """Which records a command wants, and what their arguments are called."""

    window: Window = EVERYTHING
    #: Thread ids or names, as they were typed; a record may be from any of them.
    threads: Collection[str] = ()
    grep: re.Pattern[str] | None = None
    head: int | None = None
    tail: int | None = None
    per_thread: bool = False
    names: Names = field(default_factory=dict)
    #: Wraps each pass over the history, to show progress even while nothing matches.
    watch: Callable[[Iterator[Record]], Iterator[Record]] = iter

    @property
    def is_whole_window(self) -> bool:
        return not self.threads and (self.grep, self.head, self.tail) == (None, None, None)

    def records(self, history: History) -> Iterator[Record]:
        """The selected records, oldest first, in bounded memory."""
        if self.tail is None:
            return islice(self._matching(history, self.window), self.head)
        window = self.window
        if self.head is not None:
            end = deque(islice(self._matching(history, window), self.head), maxlen=1)
            if not end:
                return iter(())
            window = window._replace(last=end[0].key)
        return self._tail(history, window, self.tail)

    def filtered(self, records: Iterable[Record]) -> Iterator[Record]:
        """Those that --thread and --grep let through."""
        passed = iter(records)
        if self.threads:
            wanted: set[object] = {*self.threads, *(int(t) for t in self.threads if t.isdecimal())}
            passed = (r for r in passed if r.thread in wanted or r.thread_name in wanted)
        if self.grep:
            search = self.grep.search
            passed = (record for record in passed if search(record.message))
        return passed

    def _matching(self, history: History, window: Window, back: bool = False) -> Iterator[Record]:
        return self.filtered(self.watch(history.records(window, reverse=back)))

    def _tail(self, history: History, window: Window, count: int) -> Iterator[Record]:
        newest_first = self._matching(history, window, back=True) if count else iter(())
        if self.per_thread:
            newest_first = _first_of_each_thread(newest_first, count)
        else:
            newest_first = islice(newest_first, count)
        held = list(islice(newest_first, _LONGEST_HELD_TAIL))
        starts: dict[object, Key] = {}
        last_unheld = None
        for record in newest_first:
            last_unheld = last_unheld or record.key
            starts[_thread_of(record)] = record.key
        if starts:
            older = window._replace(first=min(starts.values()), last=last_unheld)
            for record in self._matching(history, older):
                start = starts.get(_thread_of(record))
                if start and record.key >= start:
                    yield record
        yield from reversed(held)


def _thread_of(record: Record) -> object:
    return record.origin.process, record.thread


def _first_of_each_thread(records: Iterator[Record], count: int) -> Iterator[Record]:
    seen: dict[object, int] = {}
    for record in records:
        thread = _thread_of(record)
        so_far = seen.get(thread, 0)
        if so_far < count:
            seen[thread] = so_far + 1
            yield record


def window_of(history: History, patterns: Sequence[str]) -> Window:
    chosen = select_recorders(history, patterns)
    return EVERYTHING if len(chosen) == len(history.recorders) else Window(chosen)


def compile_grep(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(
            f"bad regular expression '{text}': {error}; put \\ before a special character"
        ) from None


def argument_names(history: History, earlier: Names, given: Iterable[str] = ()) -> Names:
    """The program's own names, then `earlier` ones, then items like `SpeedTest=iter,duration`."""
    names = {r.name: r.argument_names for r in history.recorders if r.argument_names}
    names.update(earlier)
    for text in given:
        for item in re.findall(r"(?:\[:\w+:\]|[^\s:])+", text):
            pattern, _, listed = item.rpartition("=")
            labels = tuple(listed.split(","))
            if not pattern or not any(labels):
                raise UsageError(f"'{item}' names no arguments: write RECORDER=NAME,NAME")
            if any(label and labels.count(label) > 1 for label in labels):
                raise UsageError(f"'{item}' gives two arguments one name")
            names.update((r.name, labels) for r in select_recorders(history, [pattern]))
    return names
