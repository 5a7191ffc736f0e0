"""The threads' states, by the kernel's events, as records for an export's timeline."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import merge
from operator import attrgetter
from typing import NamedTuple

from flightrec.base.values import Text
from flightrec.history.base import History
from flightrec.history.kernel_events import State, kernel_recorder
from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.history.numbers import LAST_KEY
from flightrec.history.processes import by_process
from flightrec.history.selection import Selection
from flightrec.report.analysis.thread_states import ThreadStates

#: Its arguments are the state and its length, which is 0 for "unrecorded".
STATE_CHANGE = Site("%s for %d ns")

_STATES = list(State)
_UNRECORDED = Text("unrecorded")
_BY_TIME = attrgetter("elapsed_ns")


class StateChanges(NamedTuple):
    #: By time, on the same clock as the timeline's records. They can be read once.
    changes: Iterable[Record] = ()
    processes: frozenset[Process] = frozenset()
    #: Only some of the history is selected, so states are wanted only as far as its records reach.
    is_cut: bool = False

    def among(self, records: Iterable[Record]) -> Iterable[Record]:
        if not self.processes:
            return records
        return self._within(records) if self.is_cut else merge(records, self.changes, key=_BY_TIME)

    def _within(self, records: Iterable[Record]) -> Iterator[Record]:
        changes = iter(self.changes)
        change, is_first = next(changes, None), True
        for record in records:
            while change and change.elapsed_ns <= record.elapsed_ns:
                if not is_first:
                    yield change
                elif rest := _from(change, record.elapsed_ns):
                    yield rest
                change = next(changes, None)
            is_first = False
            yield record


def state_changes(history: History, selection: Selection) -> StateChanges:
    """Of the threads that are selected."""
    watched = {r: each for each in by_process(history) if (r := kernel_recorder(each))}
    # One process may be in several sources.
    distinct = {r.process.identity or r: (r, each) for r, each in watched.items()}
    streams = [history.on_one_clock(_changes(*each, selection)) for each in distinct.values()]
    limits = selection.window.first, selection.window.last, selection.head, selection.tail
    narrowed = selection.grep or selection.level or selection.slower_than_ns is not None
    is_cut = bool(narrowed) or any(each is not None for each in limits)
    processes = frozenset(each.process for each in watched)
    return StateChanges(merge(*streams, key=_BY_TIME), processes, is_cut)


def _changes(origin: RecorderInfo, history: History, selection: Selection) -> Iterator[Record]:
    # A period is known only at its end, so all are gathered before the first is given.
    threads: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
    for thread, (start_ns, end_ns, state) in ThreadStates(history).all_periods():
        threads[thread].extend((start_ns, end_ns, _STATES.index(state)))
    chosen = selection.chosen_threads(origin.process, threads) if selection.threads else threads
    streams = (_of_thread(origin, each, its) for each, its in threads.items() if each in chosen)
    yield from merge(*streams, key=_BY_TIME)


def _of_thread(origin: RecorderInfo, thread: int, numbers: array[int]) -> Iterator[Record]:
    def change(at_ns: int, state: Text, length_ns: int) -> Record:
        args = state, length_ns
        return Record(LAST_KEY[0], 0, None, at_ns, None, origin, STATE_CHANGE, thread, args)

    reached_ns = numbers[0]
    for start_ns, end_ns, state in zip(*[iter(numbers)] * 3):
        if start_ns > reached_ns:
            yield change(reached_ns, _UNRECORDED, 0)
        if end_ns > (start_ns := max(start_ns, reached_ns)):
            yield change(start_ns, Text(_STATES[state].value), end_ns - start_ns)
            reached_ns = end_ns
    yield change(reached_ns, _UNRECORDED, 0)


def _from(change: Record, elapsed_ns: int) -> Record | None:
    """What is left of it by then."""
    state, length_ns = change.args
    passed_ns = elapsed_ns - change.elapsed_ns
    if not isinstance(length_ns, int) or length_ns <= passed_ns:
        return None
    time_ns = change.time_ns and change.time_ns + passed_ns
    args = state, length_ns - passed_ns
    return change._replace(time_ns=time_ns, elapsed_ns=elapsed_ns, args=args)
