"""Our breakpoint on the library's stop hook, which --run and `break` share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.cursor.companion import Companion, variables_of
from flightrec.control.cursor.variables import follow_stops
from flightrec.control.execution import control as words
from flightrec.control.execution.breaks import Break, Breaks, Match
from flightrec.control.execution.control import Control, find_control
from flightrec.control.execution.frames import (
    depth_after_return,
    depth_for,
    statement_depth,
    way_out,
)
from flightrec.control.execution.instances import Instance, instances_in
from flightrec.control.execution.service import Execution, State
from flightrec.report.output.text import LineStyle
from flightrec.stores.layout.anchors import find_anchors
from flightrec.stores.layout.own.structs import STARTUP_BREAKS
from flightrec.target import Memory


def hook_of(host: Host) -> Hook:
    execution = host.service(Execution)
    if execution.hook is None:
        execution.hook = Hook(host, execution)
    return execution.hook


class Hook:
    """Keeps traps and requests in the program for as long as something is wanted, and no longer."""

    def __init__(self, host: Host, execution: Execution) -> None:
        self._host = host
        self._execution = execution
        self._breaks = Breaks(host, execution)
        self._goal: int | None = None
        #: The thread that reached the goal of the last `running_to`.
        self.arrived: int | None = None
        #: Where each thread that met a `break` is to stop, on its way out of the library.
        self._leaving: dict[tuple[int, int], Match] = {}
        #: Those that have no such place, and so stop in the library.
        self._held: dict[int, Match] = {}
        #: Breaks are numbered for the whole session.
        self.last_number = 0
        #: What --run last saw of the program when it had arrived.
        self.parked: object = None

    @property
    def breaks(self) -> Sequence[Break]:
        return self._breaks.all

    def break_at(self, breaks: Sequence[Break]) -> None:
        self._breaks.all = breaks
        if control := self._update():
            self._breaks.begin(control)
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
        if any(verdict == words.ASKED_BY_THREAD | own_id for _, verdict in control.verdicts()):
            self._breaks.instruct(control, asker=own_id)
            return False
        arrival = control.arrival
        reached = self._goal is not None and arrival.order >= self._goal
        if reached and (arrival.thread == own_id or not self._breaks):
            self.arrived = thread
            return True
        with self._host.reading_target():
            match = self._breaks.match(control, thread) if self._breaks else None
        if match is None:
            return False
        outside = way_out(self._execution, self._host.memory(), thread)
        if outside is not None and (thread, outside) not in self._leaving:
            self._leaving[thread, outside] = match
            control.set_stopping(True)
            self._execution.trap_once(self, thread, outside)
        if outside is None:
            self._held[thread] = match
        return outside is None

    def stopped(self, thread: int) -> None:
        if self.arrived == thread and self._goal is not None:
            return
        here = thread, self._execution.stack(thread, 1)[0].pc
        if match := self._leaving.pop(here, None):
            depth = depth_after_return(self._execution, thread)
        else:
            match = self._held.pop(thread, None)
            depth = statement_depth(self._execution, self._host.memory(), thread)
        if not self._leaving and (control := find_control(self._host.memory())):
            control.set_stopping(False)
        if self._execution.replay():  # it may pass the same record again
            self._breaks.forget_records()
        if match:
            self._announce(match)
        record = match.record if match else None
        self._execution.select(thread, depth_for(self._execution, thread, depth, record))
        self._execution.show_selected_frame()

    def _announce(self, match: Match) -> None:
        host, record = self._host, match.record
        for each in match.breaks:
            each.stops += 1
        if record:
            with host.reading_target():
                host.write(f"Stopped at {LineStyle.of(host.history()).line(record)}\n")
                host.session.cursor = record.key  # other threads may have newer ones
            if host.session.opened:  # else the variables follow the cursor
                host.service(Companion).publish(variables_of(record))
        for note in match.notes:
            host.note(note)

    # ------------------------------------------------------------ traps and requests

    def prepare(self, memory: Memory, module_starts: Iterable[int]) -> list[int]:
        control = find_control(memory) if self._breaks else None
        if control is None:  # a new run, which under an emulator has the same thread ids
            self._leaving.clear()
            self._breaks.forget_records()
        if control and not control.watches_breaks:  # a process that was attached since
            self._breaks.begin(control)
        return self._request_at_start(memory, _instances_in(memory, module_starts))

    def _request_at_start(self, memory: Memory, instances: Collection[Instance]) -> list[int]:
        request = (self._goal or 0) | (STARTUP_BREAKS if self._breaks else 0)
        for instance in instances:
            instance.request_at_start(memory, request)
        return [instance.hook for instance in instances]

    def _update(self) -> Control | None:
        """Bring traps and start-up requests in line with what is wanted."""
        wanted = self._goal is not None or bool(self._breaks)
        if not wanted:
            self._execution.release_hooks()
            self._leaving.clear()
        control, hooks = None, []
        if self._execution.state() not in (State.NOT_STARTED, State.CORE):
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
