"""Whether a thread was running, preempted or blocked, and where it faulted.

Times are elapsed ones. What the events do not tell is unknown: nothing is guessed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from flightrec.history.base import History, Window
from flightrec.history.batches import Batch, records_of
from flightrec.history.kernel_events import Kind, State, kernel_recorder, kernel_table, kind_of
from flightrec.history.model import Key, Record
from flightrec.history.numbers import LAST_SUBORDER, key_before
from flightrec.report.analysis.operations import number_in

__all__ = ["Fault", "Period", "State", "ThreadStates"]

#: The states before and after each switch.
_SWITCHES = {
    Kind.BLOCKS: (State.RUNNING, State.BLOCKED),
    Kind.IS_PREEMPTED: (State.RUNNING, State.PREEMPTED),
    Kind.ENDS: (State.RUNNING, State.UNKNOWN),
    Kind.WAS_BLOCKED: (State.BLOCKED, State.RUNNING),
    Kind.WAS_PREEMPTED: (State.PREEMPTED, State.RUNNING),
    Kind.RUNS: (State.UNKNOWN, State.RUNNING),
    Kind.STARTS: (State.UNKNOWN, State.PREEMPTED),
}
_BREAKS = (Kind.GAP, Kind.WATCHING_BEGINS, Kind.WATCHING_ENDS)
#: A switch's own length may miss the switch before it by this, if the clock table has been
#: coarsened since.
_CLOCK_SLACK_NS = 50_000
_FOR_EVER = 1 << 63
_KEY_STEP = LAST_SUBORDER + 1


class Period(NamedTuple):
    start_ns: int
    end_ns: int
    state: State


class Fault(NamedTuple):
    elapsed_ns: int
    address: int
    caller: int  # the instruction itself, not a return address
    order: int


class ThreadStates:
    """For one process. A question costs what its range holds, and the way to the next switch."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._recorder = kernel_recorder(history)
        self.recorded = self._recorder is not None
        self._table = table = kernel_table(history) if self.recorded else None
        self._last_periods = {
            each.thread: Period(each.since_ns, table.collected_ns, each.state)
            for table in filter(None, [table])
            for each in table.threads
            if table.unbroken_ns <= each.since_ns <= table.collected_ns
        }

    def periods(self, thread: int, start_ns: int, end_ns: int) -> Iterator[Period]:
        """They follow one another from `start_ns` to `end_ns`, so their lengths add up."""
        reached = start_ns
        for _, known in self._known(thread, start_ns, end_ns):
            start, end = max(known.start_ns, reached), min(known.end_ns, end_ns)
            if start < end:
                if reached < start:
                    yield Period(reached, start, State.UNKNOWN)
                yield Period(start, end, known.state)
                reached = end
        if reached < end_ns:
            yield Period(reached, end_ns, State.UNKNOWN)

    def all_periods(
        self, start_ns: int | None = None, end_ns: int | None = None
    ) -> Iterator[tuple[int, Period]]:
        """Every thread's known periods, in one pass. Those of one thread come in order."""
        start_ns, end_ns = start_ns or 0, _FOR_EVER if end_ns is None else end_ns
        for thread, known in self._known(None, start_ns, end_ns):
            start, end = max(known.start_ns, start_ns), min(known.end_ns, end_ns)
            if start < end:
                yield thread, Period(start, end, known.state)

    def faults(self, thread: int, start_ns: int, end_ns: int) -> Iterator[Fault]:
        for event in self._events(thread, (Kind.FAULTS,), self._window(start_ns, end_ns)):
            if start_ns <= event.elapsed_ns < end_ns:
                yield Fault(event.elapsed_ns, number_in(event, 1), number_in(event, 2), event.order)

    def gaps(self) -> list[tuple[int, int]]:
        """The times for which the kernel lost events."""
        events = self._events(None, (Kind.GAP,), self._window(None, None))
        return _joined((each.elapsed_ns, each.elapsed_ns + number_in(each, 0)) for each in events)

    def unrecorded(self, start_ns: int, end_ns: int) -> list[tuple[int, int]]:
        """The parts of that range for which faults may be missing."""
        everything = self._window(None, None)
        oldest, newest = self._history.oldest(everything), self._history.newest(everything)
        if oldest is None or newest is None:
            return [(start_ns, end_ns)] if start_ns < end_ns else []
        holes = [(0, oldest.elapsed_ns)]
        # A loss leaves no event but its own, and so does the time until watching begins again.
        near = self._window(start_ns, end_ns)
        first = near.first and self._history.newest(everything._replace(last=near.first))
        last = near.last and self._history.oldest(everything._replace(first=near.last))
        near = everything._replace(
            first=first.key if first else None, last=last.key if last else None
        )
        for event in self._events(None, _BREAKS, near):
            kind, at = kind_of(event.site), event.elapsed_ns
            if kind is Kind.GAP:
                holes.append((at, at + number_in(event, 0)))
            elif kind is Kind.WATCHING_BEGINS:
                before = self._history.newest(everything._replace(last=key_before(event.key)))
                holes.append((before.elapsed_ns if before else 0, at))
        holes.append(
            (max(newest.elapsed_ns, self._table.collected_ns if self._table else 0), end_ns)
        )
        return _joined((max(start, start_ns), min(end, end_ns)) for start, end in holes)

    # ------------------------------------------------------------ from events to periods

    def _known(
        self, thread: int | None, start_ns: int, end_ns: int
    ) -> Iterator[tuple[int, Period]]:
        """Periods that may reach beyond the range. None stands for every thread."""
        last = self._last_periods
        if thread is not None and thread in last and last[thread].start_ns <= start_ns:
            yield thread, last[thread]
            return
        begun: dict[int, tuple[int, State]] = {}  # each thread's state since its last switch
        window = self._window(start_ns, None)
        is_first = True
        for event in self._events(thread, (*_SWITCHES, *_BREAKS), window):
            kind, at = kind_of(event.site), event.elapsed_ns
            if kind in _SWITCHES and event.thread is not None:
                before, after = _SWITCHES[kind]
                since, state = begun.get(event.thread, (None, None))
                began = at - number_in(event, 1)
                if since is not None and (
                    began < since or (state is before and began - since < _CLOCK_SLACK_NS)
                ):
                    began = since
                if before is not State.UNKNOWN:
                    yield event.thread, Period(began, at, before)
                begun[event.thread] = at, after
                if thread in last and at >= last[thread].start_ns:
                    break
            else:
                if is_first and thread is not None:
                    begun = self._state_before(thread, window.first)
                for each, (since, state) in (
                    begun.items() if kind is not Kind.WATCHING_BEGINS else ()
                ):
                    if state is not State.UNKNOWN:
                        yield each, Period(since, at, state)
                begun = {}
            is_first = False
            if at >= end_ns and (thread is not None or kind in _BREAKS):
                return
        for each, period in last.items():
            if thread in (None, each) and period.state is not State.UNKNOWN:
                since, state = begun.get(each, (0, None))
                is_same = state is period.state and period.start_ns - since < _CLOCK_SLACK_NS
                yield (
                    each,
                    period._replace(start_ns=since if is_same else max(since, period.start_ns)),
                )

    def _state_before(self, thread: int, key: Key | None) -> dict[int, tuple[int, State]]:
        """Needed only where a break comes before the switch that would have told."""
        window = self._window(None, None)._replace(last=key and key_before(key))
        earlier = self._events(thread, (*_SWITCHES, *_BREAKS), window, reverse=True)
        event = next(earlier, None) if key else None
        kind = event and kind_of(event.site)
        if event is None or kind not in _SWITCHES:
            return {}
        return {thread: (event.elapsed_ns, _SWITCHES[kind][1])}

    # ------------------------------------------------------------ finding events

    def _events(
        self, thread: int | None, kinds: Sequence[Kind], window: Window, *, reverse: bool = False
    ) -> Iterator[Record]:
        rows_of = partial(_rows_of, thread, kinds)
        rounds = (each.picked(rows_of) for each in self._history.rounds(window, reverse=reverse))
        return records_of((each for each in rounds if each.count), reverse=reverse)

    def _window(self, start_ns: int | None, end_ns: int | None) -> Window:
        """It has the events of that range, and may have some more."""
        return Window(
            [self._recorder] if self._recorder else [],
            self._key_at(start_ns) if start_ns else None,
            None if end_ns is None else self._key_at(end_ns + _CLOCK_SLACK_NS),
        )

    def _key_at(self, time_ns: int) -> Key:
        """Earlier events lie before it. Millions may share an order number, so keys are halved."""
        everything = self._window(None, None)
        oldest, newest = self._history.oldest(everything), self._history.newest(everything)
        if oldest is None or newest is None:
            return 0, 0
        low, high = _as_number(oldest.key), _as_number(newest.key) + 1
        while low < high:
            middle = (low + high) // 2
            found = self._history.oldest(everything._replace(first=divmod(middle, _KEY_STEP)))
            if found and found.elapsed_ns < time_ns:
                low = max(_as_number(found.key), middle) + 1
            else:
                before = self._history.newest(everything._replace(last=divmod(middle, _KEY_STEP)))
                high = min(_as_number(before.key) + 1, middle) if before else low
        return divmod(low, _KEY_STEP)


def _rows_of(thread: int | None, kinds: Sequence[Kind], batch: Batch) -> Sequence[int]:
    kind = kind_of(batch.site)
    if kind not in kinds:
        return ()
    if thread is None or kind in _BREAKS:
        return range(batch.count)
    return [row for row, each in enumerate(batch.column("thread")) if each == thread]


def _as_number(key: Key) -> int:
    return key[0] * _KEY_STEP + key[1]


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    whole: list[tuple[int, int]] = []
    for start, end in sorted(each for each in ranges if each[0] < each[1]):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return whole
