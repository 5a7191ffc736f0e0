"""The explanation as plain values."""

from __future__ import annotations

from collections import Counter, deque

from flightrec.history.model import Key, Record
from flightrec.history.numbers import key_after, own_key
from flightrec.history.spans import is_function_tracer
from flightrec.report.analysis.explaining.subject import Reading, Subject
from flightrec.report.analysis.explaining.times import Times, by_innermost, spelt_out
from flightrec.report.analysis.explaining.waits import Awaited, Overlap, Waits
from flightrec.report.analysis.lock_spells import caller_of
from flightrec.report.analysis.operations import is_statement
from flightrec.report.analysis.thread_states import State
from flightrec.report.output.json_lines import Plain

#: Finding a heap lock's name and following its holders takes time.
_MOST_FOLLOWED = 5
_MOST_RECORDS = 8
_FARTHEST_AHEAD = 20_000


class Account:
    def __init__(self, reading: Reading, subject: Subject) -> None:
        self._reading, self._subject = reading, subject
        self._unknown: list[str] = []

    def data(self) -> Plain:
        reading, subject = self._reading, self._subject
        times = self._times(subject.thread, subject.start_ns, subject.end_ns)
        parts = spelt_out(times.parts(subject.start_ns, subject.end_ns))
        self._account_for_unknown(parts)
        return {
            **parts,
            **self._faults(times),
            "kind": subject.kind,
            "pid": subject.first.pid,
            **reading.thread(subject.thread),
            "first": reading.described(subject.first),
            "last": subject.last and reading.described(subject.last),
            "waits": self._waits(subject.thread, *subject.keys, times, with_holders=True),
            "functions": self._divided(subject.thread, *subject.keys, times, calls=True),
            "spans": self._divided(subject.thread, *subject.keys, times, calls=False),
            "ran_meanwhile": self._others(times) if parts["preempted_ns"] else [],
            "at_the_end": self._at_the_end(),
            "unrecorded": list(dict.fromkeys(self._unknown)),
        }

    def _times(self, thread: int, start_ns: int, end_ns: int) -> Times:
        return Times(self._reading.states, thread, start_ns, end_ns)

    def _account_for_unknown(self, parts: Plain) -> None:
        subject = self._subject
        if not self._reading.states.recorded:
            self._unknown.append(
                "The kernel's events were not recorded: `flightrec run --kernel` does that."
            )
        elif parts["unknown_ns"]:
            self._unknown.append(
                "Some of the kernel's events were overwritten, lost or not yet collected."
            )
        if subject.last and subject.last.thread != subject.thread:
            self._unknown.append(
                f"Record {subject.last.number} is of thread {subject.last.thread}, whose time is "
                "not part of this."
            )

    def _faults(self, times: Times) -> Plain:
        states, reading = self._reading.states, self._reading
        gaps = states.unrecorded(times.start_ns, times.end_ns) if states.recorded else []
        missing_ns = sum(end - start for start, end in gaps)
        if not states.recorded or (gaps and missing_ns >= times.end_ns - times.start_ns):
            return {
                "page_faults": None,
                "page_faults_complete": False,
                "page_faults_by_function": [],
            }
        places: Counter[int] = Counter()
        orders: dict[int, int] = {}
        for fault in times.faults:
            places[fault.caller] += 1
            orders[fault.caller] = fault.order
        symbols = reading.names.symbolizer(reading.history.process)
        functions: Counter[tuple[str, bool]] = Counter()
        for address, count in places.items():
            own = symbols.describe_entry(address, orders[address]).own_frame
            name = own.function or (own.module or "").rpartition("/")[2] or own.name
            functions[name, own.is_system] += count
        return {
            "page_faults": sum(places.values()),
            "page_faults_complete": not gaps,
            "page_faults_by_function": [
                {"function": name, "count": count, "in_library": is_system}
                for (name, is_system), count in functions.most_common()
            ],
        }

    def _divided(
        self, thread: int, first: Key, last: Key | None, times: Times, *, calls: bool
    ) -> list[Plain]:
        reading = self._reading
        recorders = list(filter(is_function_tracer if calls else is_statement, reading.recorders))
        whole_from = reading.lost_until(recorders, first) if calls else None
        if whole_from:
            self._unknown.append(f"The calls before record {whole_from.number} are overwritten.")
        marks = (each for each in reading.records(recorders, first, last, thread) if each.site.mark)
        home = self._home() if calls and recorders and thread == self._subject.thread else None
        if whole_from:
            return by_innermost(marks, times, reading.names, whole_from.elapsed_ns, None)
        return by_innermost(marks, times, reading.names, 0, home)

    def _home(self) -> str | None:
        first, last = self._subject.first, self._subject.last
        is_own = last and is_statement(first.origin) and last.thread == first.thread
        return first.function if last and is_own and last.function == first.function else None

    def _waits(
        self, thread: int, first: Key, last: Key | None, times: Times, *, with_holders: bool
    ) -> list[Plain]:
        waits = Waits(self._reading, thread, first, last, (times.start_ns, times.end_ns))
        if whole_from := self._reading.lost_until(waits.recorders, first):
            self._unknown.append(f"The lock records before {whole_from.number} are overwritten.")
        ranked = sorted(waits.awaited.values(), key=lambda each: -each.total_ns)
        rows = []
        for rank, awaited in enumerate(ranked):
            is_followed = rank < _MOST_FOLLOWED
            parts: Counter[str] = Counter()
            for each in awaited.waits:
                parts.update(times.parts(each.start_ns, each.start_ns + each.length_ns))
            holders = [
                {**self._reading.thread(holder), "held_ns": held_ns}
                for holder, held_ns in awaited.held_ns.most_common()
            ]
            if holders and is_followed and with_holders:
                holders[0] |= self._holder(waits, awaited.longest[holders[0]["thread"]])
            row = self._awaited(waits, awaited, is_followed=is_followed)
            rows.append({**row, **spelt_out(parts), "holders": holders})
        return rows

    def _awaited(self, waits: Waits, awaited: Awaited, *, is_followed: bool) -> Plain:
        reading = self._reading
        wait = max(awaited.waits, key=lambda each: each.length_ns).wait
        begin = wait.begin
        assert begin
        place = reading.names.place(begin, caller_of(begin))
        locks, name = reading.names.locks(begin.origin.process), None
        if awaited.kind != "thread":
            name = locks.static(awaited.address, begin.order)
        if awaited.kind != "thread" and not name and is_followed:
            in_use = not wait.end and not self._subject.last
            kept = not in_use and waits.is_undestroyed(awaited.address, begin.order)
            name = locks.name(
                awaited.kind, awaited.address, begin.order, [place], in_use=in_use, undestroyed=kept
            )
        waker = awaited.wakers.get(begin.order)
        return {
            "kind": awaited.kind,
            "address": hex(awaited.address),
            "name": name,
            "count": len(awaited.waits),
            "order": begin.order,
            "place": str(place),
            "ended_by": waker and {**reading.thread(waker.thread), "order": waker.order},
        }

    def _holder(self, waits: Waits, overlap: Overlap) -> Plain:
        """What it did during its longest hold, while the thread waited."""
        reading, hold, wait = self._reading, overlap.hold, overlap.wait
        assert wait.begin
        thread, taken = hold.thread or 0, waits.where_taken(hold)
        times = self._times(thread, overlap.start_ns, overlap.start_ns + overlap.length_ns)
        ends = [each.key for each in (hold.end, wait.end) if each]
        first, last = (taken or wait.begin).key, min(ends, default=self._subject.keys[1])
        statements = reading.records(filter(is_statement, reading.recorders), first, last, thread)
        newest: deque[tuple[int, Record]] = deque(enumerate(statements, 1), _MOST_RECORDS)
        return {
            "order": taken and taken.order,
            "place": taken and reading.names.caller(taken, caller_of(taken)),
            "meanwhile": {
                **spelt_out(times.parts(times.start_ns, times.end_ns)),
                **self._faults(times),
                "waits": self._waits(thread, first, last, times, with_holders=False),
                "functions": self._divided(thread, first, last, times, calls=True),
                "record_count": newest[-1][0] if newest else 0,
                "records": [reading.described(record) for _, record in newest],
            },
        }

    def _others(self, times: Times) -> list[Plain]:
        """The process's threads that ran while this one was preempted, on whichever processor.

        One that had its processor gave it back in time, so later switches need not be read.
        """
        ran: Counter[int] = Counter()
        for thread, period in self._reading.states.all_periods(times.start_ns):
            if period.end_ns > times.end_ns:
                break
            if period.state is State.RUNNING:
                ran[thread] += times.parts(period.start_ns, period.end_ns)["preempted_ns"]
        return [{**self._reading.thread(t), "running_ns": ns} for t, ns in ran.most_common() if ns]

    def _at_the_end(self) -> Plain | None:
        """If the thread is off the processor in the end, and records nothing after this."""
        reading, subject = self._reading, self._subject
        table = reading.kernel
        threads = table.threads if table else ()
        last = next((each for each in threads if each.thread == subject.thread), None)
        if not (table and last and last.state in (State.BLOCKED, State.PREEMPTED)):
            return None
        if last.since_ns < max(table.unbroken_ns, 0) or table.collected_ns < subject.end_ns:
            return None
        if subject.last and not self._is_last_record(subject.last, last.since_ns):
            return None
        return {
            "state": last.state.value,
            "since": last.since_ns / 1e9,
            "duration_ns": max(table.collected_ns - last.since_ns, 0),
        }

    def _is_last_record(self, record: Record, stopped_ns: int) -> bool:
        """Of its thread, which has not run since that time. False if that is long to find out."""
        is_own = is_statement(record.origin)  # then a hang's lock records may still follow
        kinds = (
            r for r in self._reading.recorders if (is_statement(r) if is_own else not r.builtin)
        )
        later = self._reading.records(kinds, key_after(own_key(record)), None)
        for count, each in enumerate(later):
            if each.thread == self._subject.thread or count > _FARTHEST_AHEAD:
                return False
            if each.elapsed_ns > stopped_ns:
                break
        return True
