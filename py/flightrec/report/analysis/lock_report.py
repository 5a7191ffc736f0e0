"""The state of the locks with names put to it, as plain values."""

from __future__ import annotations

from flightrec.history.model import Process
from flightrec.report.analysis.lock_spells import LongestSpells, Spell, caller_of
from flightrec.report.analysis.lock_tables import Contention, Use
from flightrec.report.analysis.locks import Lock, LockState, Step
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.output.json_lines import Plain, rfc3339
from flightrec.report.symbols import Location

_MOST_CALLERS = 3


class LockReport:
    """Makes what `locks --format json` prints, and its text is written from."""

    def __init__(
        self, state: LockState, longest: LongestSpells, process: Process, names: AddressNames
    ) -> None:
        self._state, self._longest, self._process = state, longest, process
        self._names, self._symbols = names, names.symbolizer(process)
        #: One name for each lock that is in use, from all the lines that use it.
        self._uses: dict[tuple[str, int], list[Use]] = {}
        for lock in state.locks:
            self._uses.setdefault((lock.kind, lock.address), []).extend(lock.holders + lock.waiters)
            for wait in lock.waiters if lock.kind == "condition" else ():
                self._uses.setdefault(("mutex", wait.partner), []).append(wait)

    def make(self, deadlocks: list[list[Step]], most: int | None) -> Plain:
        return {
            "deadlocks": [self._deadlock(cycle) for cycle in deadlocks],
            "locks": [self._lock(lock) for lock in self._state.locks],
            "contended": list(map(self._contention, self._state.contention()[:most])),
            "longest_waits": list(map(self._spell, self._longest.waits[:most])),
            "longest_holds": list(map(self._spell, self._longest.holds[:most])),
        }

    def _deadlock(self, cycle: list[Step]) -> Plain:
        return {
            "threads": [step.wait.thread for step in cycle],
            "times_out": any(step.wait.timed for step in cycle),
            "steps": [self._step(step) for step in cycle],
        }

    def _step(self, step: Step) -> Plain:
        cause = step.cause and self._use(step.cause)
        return {
            "lock": self._object(step.wait.kind, step.wait.address, step.wait.order),
            "waiter": self._waiter(step.wait),
            "holder": None if step.queued else cause,
            "queued_behind": cause if step.queued else None,
        }

    def _lock(self, lock: Lock) -> Plain:
        return {
            **self._object(lock.kind, lock.address, (lock.holders + lock.waiters)[0].order),
            "holders": [self._use(hold) for hold in lock.holders],
            "waiters": [self._waiter(wait) for wait in lock.waiters],
        }

    def _contention(self, entry: Contention) -> Plain:
        key = entry.kind, entry.address
        kept = next(
            (each for each in self._longest.waits if (each.kind, each.address) == key), None
        )
        order = entry.longest_order or None
        named = self._past_object(kept) if kept else self._object(*key, order, in_use=False)
        return {
            **named,
            "waits": entry.waits,
            "total_ns": entry.total_ns,
            "longest_ns": entry.longest_ns,
            "longest_order": entry.longest_order or None,
        }

    def _spell(self, spell: Spell) -> Plain:
        begin = spell.begin
        assert begin
        return {
            **self._past_object(spell),
            **self._thread(spell.thread or 0),
            "duration_ns": spell.duration_ns,
            "order": begin.order,
            "elapsed": begin.elapsed_ns / 1e9,
            **self._place(self._names.place(begin, caller_of(begin))),
        }

    def _past_object(self, spell: Spell) -> Plain:
        kind, address, begin = spell.kind, spell.address, spell.begin
        assert begin
        renewal = self._longest.renewed.get(address)
        undestroyed = renewal is None or renewal.order < begin.order
        places = [self._names.place(begin, caller_of(begin))]
        locks = self._names.locks(self._process)
        made = self._made_at(address)
        name = locks.name(kind, address, begin.order, places, made, undestroyed=undestroyed)
        return {"kind": kind, "address": hex(address), "name": name}

    def _object(self, kind: str, address: int, order: int | None, *, in_use: bool = True) -> Plain:
        named: Plain = {"kind": kind, "address": hex(address)}
        if kind != "thread":
            uses = self._uses.get((kind, address), ()) if in_use else ()
            places = [self._program_frames(use)[0] for use in uses]
            locks = self._names.locks(self._process)
            made = self._made_at(address)
            return {**named, "name": locks.name(kind, address, order, places, made, in_use=in_use)}
        thread = self._state.thread_with_handle(address)
        return {**named, "name": None, **({} if thread is None else self._thread(thread))}

    def _made_at(self, address: int) -> Location | None:
        """The line that last initialised or destroyed a lock there."""
        renewal = self._longest.renewed.get(address)
        return self._names.place(renewal, caller_of(renewal)) if renewal else None

    def _thread(self, thread: int) -> Plain:
        table = self._state.tables.get(thread)
        return {
            "thread": thread,
            "thread_name": self._process.thread_names.get(thread),
            "thread_function": table and self._symbols.thread_function(thread, table.start),
            "thread_state": self._state.life_of(thread),
        }

    def _waiter(self, wait: Use) -> Plain:
        with_mutex = wait.kind == "condition"
        return {
            **self._use(wait),
            "timed": wait.timed,
            "mutex": self._object("mutex", wait.partner, wait.order) if with_mutex else None,
        }

    def _use(self, use: Use) -> Plain:
        own, *callers = self._program_frames(use)
        return {
            **self._thread(use.thread),
            "mode": use.mode or None,
            "count": use.depth,
            "order": use.order,
            "time": rfc3339(use.time_ns),
            "time_ns": use.time_ns,
            "elapsed": use.elapsed_ns / 1e9,
            **self._place(own),
            "source": self._symbols.source_text(own, use.order),
            "callers": [self._place(caller) for caller in callers[:_MOST_CALLERS]],
        }

    @staticmethod
    def _place(location: Location) -> Plain:
        return {
            "caller": hex(location.address),
            "function": location.name,
            "file": location.file,
            "line": location.line,
            "module": location.module,
        }

    def _program_frames(self, use: Use) -> list[Location]:
        return self._symbols.program_frames(use.frames, use.order, unwound=use.unwound)
