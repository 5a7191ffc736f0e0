"""A strand is what one process recorded, from however many sources hold a part of it.

A child's core holds what its parent had recorded before the fork, and a process may be given as
both a ring file and a spool. Sorting the parts by who wrote them makes each record appear once.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import merge
from typing import NamedTuple

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Process, Record, RecorderInfo
from flightrec.history.numbers import LAST_SUBORDER, own_key
from flightrec.stores.snapshot import SnapshotHistory

_FORKED = " forked from "


def recorders_by_process(history: History) -> list[list[RecorderInfo]]:
    """Only a saved timeline has several. A process's instances of the library count as one."""
    if not isinstance(history, SnapshotHistory):
        return [list(history.recorders)] if history.recorders else []
    found: dict[Process, list[RecorderInfo]] = {}
    for recorder in history.recorders:
        found.setdefault(recorder.process, []).append(recorder)
    return list(found.values())


class Part(NamedTuple):
    """The records in one source that were written by its process, or by one of its ancestors."""

    history: History
    process: Process
    recorders: frozenset[RecorderInfo] | None  # None: all of the history's
    generation: int  # 0 for the process itself, 1 for its parent
    first: Key | None
    last: Key | None

    @property
    def pid(self) -> int | None:
        process = self.process
        return process.ancestors[self.generation - 1].pid if self.generation else process.pid

    @property
    def all_recorders(self) -> Collection[RecorderInfo]:
        return self.history.recorders if self.recorders is None else self.recorders

    def records(self, window: Window, reverse: bool) -> Iterator[Record]:
        chosen = self.recorders
        if window.recorders is not None:
            chosen = frozenset(each for each in self.all_recorders if each in window.recorders)
        first = max(filter(None, (self.first, window.first)), default=None)
        last = min(filter(None, (self.last, window.last)), default=None)
        if chosen == frozenset() or (first and last and first > last):
            return iter(())
        records = self.history.records(Window(chosen, first, last), reverse=reverse)
        if not self.process.ancestors:
            return records
        edges = {order for order, _ in filter(None, (self.first, self.last))}
        return (r for r in records if r.order not in edges or _generation(r) == self.generation)


def _generation(record: Record) -> int:
    """A child's first asides are numbered after its parent's last record, but are its own."""
    process = record.origin.process
    pid = process.pid
    for generation, ancestor in enumerate(process.ancestors):
        is_first_aside = record.suborder and record.order == ancestor.fork_order - 1
        # In a new pid namespace, the child can have its parent's id.
        is_childs = record.thread == pid and (pid != ancestor.pid or _FORKED in record.site.format)
        if record.order >= ancestor.fork_order or (is_first_aside and is_childs):
            return generation
        pid = ancestor.pid
    return len(process.ancestors)


class Ends(NamedTuple):
    oldest: Record
    newest: Record


class Strand:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = sorted(parts, key=lambda part: part.generation)
        self.process, self.pid = self._parts[0].process, self._parts[0].pid
        #: As each source knows it, or the descendant that inherited from it.
        self.processes = {each.process for part in parts for each in part.all_recorders}
        ends = [
            (part, oldest, next(part.records(EVERYTHING, True), oldest))
            for part in self._parts
            if (oldest := next(part.records(EVERYTHING, False), None))
        ]
        self._ranges = [(part, oldest.key, newest.key) for part, oldest, newest in ends]
        self.oldest = min((oldest for _, oldest, _ in ends), key=own_key, default=None)
        self.newest = max((newest for _, _, newest in ends), key=own_key, default=None)

    @property
    def ends(self) -> Ends:
        """Of a strand that has records."""
        assert self.oldest and self.newest
        return Ends(self.oldest, self.newest)

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        streams = [
            part.records(window, reverse)
            for part, first, last in self._ranges
            if (window.first or last) <= last and first <= (window.last or first)
        ]
        if len(streams) == 1:
            return streams[0]
        return _without_repeats(merge(*streams, key=own_key, reverse=reverse))

    def set_namesake(self, number: int) -> None:
        """A child that has its parent's pid goes by its own number."""
        for part in self._parts:
            if number > 1 and (not part.generation or part.pid != part.process.pid):
                part.process.namesakes[self.pid or 0] = number

    def time_breaks(self) -> list[Key]:
        return sorted(
            {
                key
                for part, first, last in self._ranges
                if part.recorders is None
                for key in part.history.time_breaks()
                if first < key <= last
            }
        )


def _without_repeats(records: Iterable[Record]) -> Iterator[Record]:
    key: object = None
    threads: set[int | None] = set()  # asides that two processes numbered alike differ in that
    for record in records:
        if own_key(record) != key:
            key, threads = own_key(record), set()
        if record.thread not in threads:
            threads.add(record.thread)
            yield record


def parts_of(history: History) -> Iterator[tuple[object, Part]]:
    """Each part, and what identifies its writer."""
    groups = recorders_by_process(history)
    for recorders in groups:
        process = recorders[0].process if len(groups) > 1 else history.process
        chosen = frozenset(recorders) if len(groups) > 1 else None
        writers = [
            (process.identity, process.pid),
            *((a.identity, a.pid) for a in process.ancestors),
        ]
        forks = [None, *(ancestor.fork_order for ancestor in process.ancestors), None]
        for generation, writer in enumerate(writers):
            left, born = forks[generation : generation + 2]
            first = None if born is None else (max(born - 1, 0), 1)
            last = None if left is None else (max(left - 1, 0), LAST_SUBORDER)
            yield _name_of(writer, process), Part(history, process, chosen, generation, first, last)


def _name_of(writer: tuple[int | None, int | None], process: Process) -> object:
    identity, _ = writer
    if identity is not None:
        return writer
    known = process.host, process.pid, process.program, process.start_ns
    return known if process.start_ns and process.pid else process
