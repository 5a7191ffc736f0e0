"""What each thread was doing at the end of a history, and since when, by the kernel's events."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo

from flightrec.base.phrases import thread_label
from flightrec.base.times.units import format_duration, format_time
from flightrec.history.base import History
from flightrec.history.kernel_events import (
    BRIEF_RUN_NS,
    KernelTable,
    LastSwitch,
    State,
    kernel_recorder,
    kernel_table,
)
from flightrec.report.analysis.thread_states import ThreadStates
from flightrec.report.output.json_lines import Plain, rfc3339

_MOST_LINES = 40
_MOST_GAPS = 3


class LastSwitches:
    """For `status`."""

    def __init__(self, history: History, table: KernelTable) -> None:
        self._table, self._names = table, history.process.thread_names
        recorder = kernel_recorder(history)
        self._lost = history.tally(recorder).dropped if recorder else 0
        self._gaps = ThreadStates(history).gaps() if table.unbroken_ns > table.began_ns else []

    @classmethod
    def of(cls, history: History) -> LastSwitches | None:
        table = kernel_table(history)
        return cls(history, table) if table else None

    def facts(self) -> Plain:
        table = self._table
        return {
            "watched_from": self._time(table.began_ns),
            "collected_until": self._time(table.collected_ns),
            "lost": self._lost,
            "gaps": [{"from": self._time(a), "until": self._time(b)} for a, b in self._gaps],
            "unwatched_threads": table.unwatched,
            "states_at": self._time(table.latest_ns),
            "threads": list(map(self._thread_facts, table.latest)),
        }

    def _time(self, elapsed_ns: int) -> str:
        return rfc3339(self._table.origin_ns + elapsed_ns)

    def _thread_facts(self, last: LastSwitch) -> Plain:
        is_off = last.state in (State.BLOCKED, State.PREEMPTED)
        wait = {"from": self._time(last.wait_began_ns), "until": self._time(last.wait_ended_ns)}
        return {
            "thread": last.thread,
            "name": self._names.get(last.thread),
            "state": last.state.value,
            "since": self._time(last.since_ns) if is_off else None,
            "for_ns": self._lasted(last) if is_off else None,
            "or_earlier": last.or_earlier,
            "certain": last.since_ns >= self._table.unbroken_ns,
            "wait_before": wait if last.wait_ended_ns else None,
        }

    def _lasted(self, last: LastSwitch) -> int:
        return max(self._table.latest_ns - last.since_ns, 0)

    def coverage(self, zone: tzinfo) -> Iterator[str]:
        table = self._table
        yield (
            f"switches and page faults from {self._clock(table.began_ns, zone)} "
            f"to {self._clock(table.collected_ns, zone)}"
        )
        if table.unwatched:
            yield f"{table.unwatched:,} threads could not be watched"
        if table.unbroken_ns > table.began_ns:
            last = self._clock(table.unbroken_ns, zone)
            yield f"at least {self._lost:,} events were lost, the last of them by {last}"
        for start, end in self._gaps[-_MOST_GAPS:]:
            yield f"none for {format_duration(end - start)} from {self._clock(start, zone)}"

    def states(self, zone: tzinfo) -> Iterator[str]:
        """Those that have been in theirs for the shortest time first."""
        table = self._table
        reason = ", when the process was stopped" if table.is_stopped else ""
        yield f"at {self._clock(table.latest_ns, zone)}{reason}"
        threads = sorted(
            table.latest, key=lambda each: (each.state is State.BLOCKED, -each.since_ns)
        )
        for last in threads[:_MOST_LINES]:
            thread = thread_label(last.thread, self._names.get(last.thread))
            yield f"thread {thread} {self._state(last, zone)}"
        if len(threads) > _MOST_LINES:
            yield f"and {len(threads) - _MOST_LINES:,} more, which --format json lists"

    def _clock(self, elapsed_ns: int, zone: tzinfo) -> str:
        return format_time(self._table.origin_ns + elapsed_ns, zone, 6)

    def _state(self, last: LastSwitch, zone: tzinfo) -> str:
        if last.state is State.UNKNOWN:
            return "has not been seen to switch"
        text, lasted = str(last.state.value), self._lasted(last)
        if last.state is not State.RUNNING:
            least = "at least " if last.or_earlier else ""
            before = "before " if last.or_earlier else ""
            since = self._clock(last.since_ns, zone)
            text += f" for {least}{format_duration(lasted)}, since {before}{since}"
        if last.since_ns < self._table.unbroken_ns:
            return f"{text}, unless that changed while events were lost"
        # A debugger that stops a waiting thread has it run for a moment.
        ran = (last.since_ns + lasted * (last.state is State.RUNNING)) - last.wait_ended_ns
        waited = last.wait_ended_ns - last.wait_began_ns
        if 0 <= ran < BRIEF_RUN_NS and waited > max(10 * lasted, 10 * BRIEF_RUN_NS):
            since = self._clock(last.wait_began_ns, zone)
            text += f", just after being blocked for {format_duration(waited)} since {since}"
        return text
