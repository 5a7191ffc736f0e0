"""Chooses records: filters intersect, then the head is taken, and last the tail."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import TYPE_CHECKING

from flightrec.base.errors import UsageError
from flightrec.base.levels import reaches
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Batch, Round, records_of, rounds_of
from flightrec.history.model import Key, Process, Record, thread_of
from flightrec.history.patterns import select_recorders

if TYPE_CHECKING:
    from flightrec.history.slow_spans import SlowSpans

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
    #: The number of the least level that is wanted; 0 for all.
    level: int = 0
    #: Only spans that took longer than this, with their threads' records inside them.
    slower_than_ns: int | None = None
    head: int | None = None
    tail: int | None = None
    per_thread: bool = False
    names: Names = field(default_factory=dict)
    #: Wraps each pass over the history, to show progress even while nothing matches.
    watch: Callable[[Iterator[Record]], Iterator[Record]] = iter
    watch_rounds: Callable[[Iterator[Round]], Iterator[Round]] = iter
    #: The slow spans of each history that has been searched for them.
    _slow: dict[History, SlowSpans] = field(default_factory=dict, repr=False)

    @property
    def filters(self) -> bool:
        """Whether some records of the window may be left out, apart from the head and the tail."""
        return bool(self.threads or self.grep or self.level) or self.slower_than_ns is not None

    @property
    def is_whole_window(self) -> bool:
        return not self.filters and (self.head, self.tail) == (None, None)

    def records(self, history: History) -> Iterator[Record]:
        """The selected records, oldest first, in bounded memory."""
        if self.tail is None:
            return islice(self.matching(history, self.window), self.head)
        window = self.window
        if self.head is not None:
            end = deque(islice(self.matching(history, window), self.head), maxlen=1)
            if not end:
                return iter(())
            window = window._replace(last=end[0].key)
        return self._tail(history, window, self.tail)

    def rounds(self, history: History) -> Iterator[Round]:
        """The same in bulk."""
        if self.head is None and self.tail is None:
            return self._matching_rounds(history, self.window)
        return rounds_of(self.records(history))

    def rounds_on_one_clock(self, history: History) -> Iterator[Round]:
        """With elapsed times that can be compared even between processes."""
        if history.merged:
            return rounds_of(history.on_one_clock(self.records(history)))
        return self.rounds(history)

    def filtered(
        self, records: Iterable[Record], history: History | None = None
    ) -> Iterator[Record]:
        """Those that the filters let through. Only a `history` can tell which spans were slow."""
        return records_of(self.passed(history, rounds_of(records)))

    def matching(self, history: History, window: Window, back: bool = False) -> Iterator[Record]:
        """The records of any window that the filters let through."""
        if self.filters:
            return records_of(self._matching_rounds(history, window, back), reverse=back)
        return self.watch(history.records(window, reverse=back))

    def _matching_rounds(
        self, history: History, window: Window, back: bool = False
    ) -> Iterator[Round]:
        return self.passed(history, self.watch_rounds(history.rounds(window, reverse=back)), back)

    def passed(
        self, history: History | None, rounds: Iterator[Round], back: bool = False
    ) -> Iterator[Round]:
        """What the filters let through of any rounds."""
        if history and self.slower_than_ns is not None:
            slow = self._slow_spans(history, self.slower_than_ns)
            rounds = (each.picked(slow.rows_inside) for each in (rounds if slow.runs else ()))
        if self.level:
            rounds = (each.picked(self._rows_of_level) for each in rounds)
        if self.threads:
            rounds = (each.picked(self._rows_of_threads) for each in rounds)
        if self.grep:
            parts = (part for each in rounds for part in each.printable_parts(reverse=back))
            rounds = (part.picked(self._rows_found) for part in parts)
        return (each for each in rounds if each.count)

    def _slow_spans(self, history: History, limit_ns: int) -> SlowSpans:
        """They are sought in the whole history, as a span may reach into any window."""
        from flightrec.history.slow_spans import SlowSpans, wants_calls

        if history not in self._slow:
            slow = SlowSpans(history, limit_ns, with_calls=wants_calls(self.window.recorders))
            for taken in self.watch_rounds(history.rounds()):
                slow.add(taken)
            slow.finish()
            self._slow[history] = slow
        return self._slow[history]

    def _rows_of_level(self, batch: Batch) -> Sequence[int]:
        return range(batch.count if reaches(batch.site.level, self.level) else 0)

    def chosen_threads(self, process: Process, threads: Iterable[int | None]) -> set[int | None]:
        """Those that `self.threads` names."""
        wanted: set[object] = {*self.threads, *(int(t) for t in self.threads if t.isdecimal())}
        names = process.thread_names
        wanted |= {process.own_id(t) for t in wanted if isinstance(t, int) and t not in names}
        return {each for each in set(threads) if each in wanted or names.get(each or 0) in wanted}

    def _rows_of_threads(self, batch: Batch) -> Sequence[int]:
        threads = batch.column("thread")
        chosen = self.chosen_threads(batch.origin.process, threads)
        return list(compress(range(batch.count), map(chosen.__contains__, threads)))

    def _rows_found(self, batch: Batch) -> Sequence[int]:
        assert self.grep
        return list(compress(range(batch.count), map(self.grep.search, batch.messages())))

    def _tail(self, history: History, window: Window, count: int) -> Iterator[Record]:
        newest_first = self.matching(history, window, back=True) if count else iter(())
        if self.per_thread:
            newest_first = _first_of_each_thread(newest_first, count)
        else:
            newest_first = islice(newest_first, count)
        held = list(islice(newest_first, _LONGEST_HELD_TAIL))
        starts: dict[object, Key] = {}
        last_unheld = None
        for record in newest_first:
            last_unheld = last_unheld or record.key
            starts[thread_of(record)] = record.key
        if starts:
            older = window._replace(first=min(starts.values()), last=last_unheld)
            for record in self.matching(history, older):
                start = starts.get(thread_of(record))
                if start and record.key >= start:
                    yield record
        yield from reversed(held)


def _first_of_each_thread(records: Iterator[Record], count: int) -> Iterator[Record]:
    seen: dict[object, int] = {}
    for record in records:
        thread = thread_of(record)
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
