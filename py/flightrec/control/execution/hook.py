"""Our breakpoint on the library's stop hook, which --run and `break` share."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.cursor.companion import Companion, variables_of
from flightrec.control.cursor.variables import follow_stops
from flightrec.control.execution import control as words
from flightrec.control.execution.control import Control, find_control
from flightrec.control.execution.frames import (
    depth_after_return,
    depth_for,
    statement_depth,
    way_out,
)
from flightrec.control.execution.instances import Instance, instances_in
from flightrec.control.execution.service import Execution, State
from flightrec.history.model import Key, Record
from flightrec.history.patterns import matching_names
from flightrec.report.output.text import LineStyle
from flightrec.stores.layout.anchors import find_anchors
from flightrec.stores.layout.v1.structs import STARTUP_BREAKS
from flightrec.target import Memory


def hook_of(host: Host) -> Hook:
    execution = host.service(Execution)  # type: ignore[type-abstract]
    if execution.hook is None:
        execution.hook = Hook(host, execution)
    return execution.hook


class Hook:
    """Keeps traps and requests in the program for as long as something is wanted, and no longer."""

    def __init__(self, host: Host, execution: Execution) -> None:
        self._host = host
        self._execution = execution
        #: The patterns of `break`.
        self.patterns: Sequence[str] = ()
        self._goal: int | None = None
        #: The thread that reached the goal of the last `running_to`.
        self.arrived: int | None = None
        #: Where each thread that met a `break` is to stop, on its way out of the library.
        self._leaving: set[tuple[int, int]] = set()
        #: A signal handler's record is announced before the older one that it interrupted.
        self._announced: deque[tuple[int, Key]] = deque(maxlen=64)
        #: What --run last saw of the program when it had arrived.
        self.parked: object = None

    def break_at(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        if control := self._update():
            control.watch_breaks(bool(patterns))
        follow_stops(self._host)

    @contextmanager
    def running_to(self, order: int, *, in_this_process: bool) -> Iterator[None]:
        """Within this, the program, or else its next run, stops at that record."""
        self._goal, self.arrived = order, None
        try:
            control = self._update()
            if control and in_this_process:
                control.stop_at(order)
            yield
        finally:
            self._goal = None
            with suppress(FlightrecError):  # the process may be gone
                if control := self._update():
                    control.stop_at(words.NEVER)

    # ------------------------------------------------------------ at the hook

    def should_stop(self, thread: int, pc: int) -> bool:
        if (thread, pc) in self._leaving:
            return True
        control = find_control(self._host.memory())
        if control is None:
            return False
        own_id = control.own_thread_id(thread)
        if self._answer(control, own_id):
            return False
        arrival = control.arrival
        reached = self._goal is not None and arrival.order >= self._goal
        if reached and (arrival.thread == own_id or not self.patterns):
            self.arrived = thread
            return True
        if not self.patterns:
            return False
        outside = way_out(self._execution, self._host.memory(), thread)
        # A signal handler that returns to the hook makes a debugger report it a second time.
        if outside is not None and (thread, outside) not in self._leaving:
            self._leaving.add((thread, outside))
            self._execution.trap_once(self, thread, outside)
        return outside is None

    def stopped(self, thread: int) -> None:
        if self.arrived == thread and self._goal is not None:
            return
        memory = self._host.memory()
        control = find_control(memory)
        own_id = control.own_thread_id(thread) if control else thread
        here = thread, self._execution.stack(thread, 1)[0].pc
        if here in self._leaving:
            self._leaving.remove(here)
            depth = depth_after_return(self._execution, thread)
        else:
            depth = statement_depth(self._execution, memory, thread)
        if self._execution.replay():  # it may pass the same record again
            self._announced.clear()
        with self._host.reading_target():
            record = self._announce(thread, own_id)
        if record and self._host.session.opened:  # else the variables follow the cursor
            self._host.service(Companion).publish(variables_of(record))  # type: ignore[type-abstract]
        self._execution.select(thread, depth_for(self._execution, thread, depth, record))
        self._execution.show_selected_frame()

    def _answer(self, control: Control, thread: int) -> bool:
        """Tell recorders whether to stop. True if that is all that this thread came for."""
        asked = False
        for entry, verdict in control.verdicts():
            asking = verdict == words.ASKED_BY_THREAD | thread
            if asking or (verdict == words.UNDECIDED and self.patterns):
                wanted = self._is_wanted(control.name_of(entry))
                control.decide(entry, words.STOP if wanted else words.PASS)
            asked |= asking
        return asked

    def _is_wanted(self, name: str) -> bool:
        return any(matching_names(pattern, [name]) for pattern in self.patterns)

    def _announce(self, thread: int, own_id: int) -> Record | None:
        from flightrec.history.base import Window

        history = self._host.history()
        wanted = [recorder for recorder in history.recorders if self._is_wanted(recorder.name)]
        for record in islice(history.records(Window(wanted), reverse=True), 4096):
            if record.thread == own_id and (thread, record.key) not in self._announced:
                self._announced.append((thread, record.key))
                self._host.session.cursor = record.key  # other threads may have newer ones
                self._host.write(f"Stopped at {LineStyle.of(history).line(record)}\n")
                return record
        return None

    # ------------------------------------------------------------ traps and requests

    def prepare(self, memory: Memory, module_starts: Iterable[int]) -> list[int]:
        control = find_control(memory) if self.patterns else None
        if control is None:  # a new run, which under an emulator has the same thread ids
            self._leaving.clear()
            self._announced.clear()
        if control and not control.watches_breaks:  # a process that was attached since
            control.watch_breaks(True)
        return self._request_at_start(memory, _instances_in(memory, module_starts))

    def _request_at_start(self, memory: Memory, instances: Collection[Instance]) -> list[int]:
        request = (self._goal or 0) | (STARTUP_BREAKS if self.patterns else 0)
        for instance in instances:
            instance.request_at_start(memory, request)
        return [instance.hook for instance in instances]

    def _update(self) -> Control | None:
        """Bring traps and start-up requests in line with what is wanted."""
        wanted = self._goal is not None or bool(self.patterns)
        if not wanted:
            self._execution.release_hooks()
            self._leaving.clear()
        control, hooks = None, []
        if self._execution.state() is not State.NOT_STARTED:
            memory = self._host.memory()
            anchors = find_anchors(memory, scan=False)
            starts = (region.start for region in memory.regions() if not region.file_offset)
            # An emulator's stub lists no modules, but there symbols lead to the anchors.
            instances = {
                Instance(a.stop_hook, a.startup, a.abi.endian) for a in anchors if a.stop_hook
            }
            hooks = self._request_at_start(memory, instances | _instances_in(memory, starts))
            control = find_control(memory, anchors)
        if wanted:
            self._execution.trap_hooks(self, hooks)
        return control


def _instances_in(memory: Memory, module_starts: Iterable[int]) -> set[Instance]:
    return {instance for start in module_starts for instance in instances_in(memory, start)}
