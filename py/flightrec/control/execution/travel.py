"""--run: taking the program itself to a record."""

from __future__ import annotations

from types import SimpleNamespace
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.times.parse import quoted
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.printing import tell
from flightrec.control.cursor.landing import land_on_lines_time
from flightrec.control.cursor.lines import Line, read_line
from flightrec.control.cursor.variables import follow_program, following_paused
from flightrec.control.cursor.view import show_cursor
from flightrec.control.execution.control import Control, find_control, start_flags, takes_writes
from flightrec.control.execution.frames import (
    depth_after_return,
    depth_for,
    library_caller,
    statement_depth,
    way_out,
)
from flightrec.control.execution.goals import Expectation, Goal, saved_record
from flightrec.control.execution.hook import hook_of
from flightrec.control.execution.replaying import is_off_schedule
from flightrec.control.execution.service import Execution, Replay, Replayed, State
from flightrec.history.base import History
from flightrec.history.numbers import ends_of, record_at, spell_key
from flightrec.stores.layout.own.structs import STARTUP_BREAKS


class _Stop(NamedTuple):
    order: int
    thread: int
    depth: int


def travel_by_number(host: Host, text: str, arguments: SimpleNamespace) -> bool:
    """Run to the order number in `text`, which no history needs to hold. False if it has none."""
    execution = host.find_service(Execution)
    not_started = execution is not None and execution.state() is State.NOT_STARTED
    not_started &= not host.session.opened
    history = None if not_started else _history_so_far(host)
    line = read_line(text, {recorder.name for recorder in history.recorders} if history else ())
    if line.key is None and not_started:
        if text.lower() != "start":
            raise FlightrecError(
                "the program is not running, so only an order number leads to a record:"
                " look the line up in a core or a live process, or run the program first"
            )
        line = read_line("1")
    if line.key is None:
        return False
    record = saved_record(host, history, line.key, line.pid) if history else None
    if line.doubtful and history and (record or has_time_in(history, line, arguments)):
        return False  # the history can tell whose number that is
    if not line.is_number:
        tell(host, f"Going by the line's order number: read {quoted(line.read)}.", arguments)
    travel(host, Goal(line.key, record, line), arguments)
    return True


def has_time_in(history: History, line: Line, arguments: SimpleNamespace) -> bool:
    try:
        land_on_lines_time(history, line, zone_named(arguments.timezone), ends_of(history)[1])
    except FlightrecError:
        return False
    return True


def travel(host: Host, goal: Goal, arguments: SimpleNamespace) -> None:
    execution = _execution(host, goal)
    goal = _runnable(host, goal)
    expectation = Expectation(host, goal)
    with host.reading_target():
        has_arrived = _run_to(host, execution, expectation, arguments)
    if has_arrived and host.session.opened and goal.record:
        host.session.cursor = goal.record.key


def _run_to(
    host: Host, execution: Execution, expectation: Expectation, arguments: SimpleNamespace
) -> bool:
    journey = _Journey(host, execution, expectation.goal.order, arguments)
    with following_paused(host):
        stop = journey.go()
    if stop is None:
        follow_program(host)
        return False
    history = host.history()
    reached = record_at(history, (stop.order, 0))
    depth = 0 if arguments.exact else depth_for(execution, stop.thread, stop.depth, reached)
    execution.select(stop.thread, depth)
    if arguments.format == "text":
        execution.show_selected_frame()
    if reached is None:
        host.note(f"stopped at record {stop.order}, but the history does not hold it")
        return True
    for note in expectation.notes(history, reached, restarted=journey.restarted):
        host.note(note)
    show_cursor(host, history, reached, arguments)
    return True


def _history_so_far(host: Host) -> History | None:
    try:
        return host.history()
    except FlightrecError:
        if host.name == "shell" or not host.memory().live:
            raise
        return None  # the library has not started yet


def _execution(host: Host, goal: Goal) -> Execution:
    execution = host.find_service(Execution)
    if execution is None or (execution.state() is State.CORE and not is_off_schedule(host)):
        why = "the shell cannot run a program" if execution is None else "a core cannot run"
        debugger, goto = ("lldb", "fr goto") if host.name == "lldb" else ("gdb", "fr-goto")
        raise FlightrecError(
            f"{why}: load the program alone with `flightrec {debugger} PROGRAM`, give it the same"
            f" arguments and input, and `{goto} {goal.order} --run` starts it and stops there"
        )
    if execution.state() is State.RUNNING:
        raise FlightrecError("the program is running: interrupt it first")
    return execution


def _runnable(host: Host, goal: Goal) -> Goal:
    order, suborder = goal.key
    if order >= STARTUP_BREAKS:
        raise FlightrecError(f"no program takes as many as {order} records")
    if host.session.opened:
        process = goal.record.origin.process if goal.record else host.history().process
        if not process.exact_order:
            raise FlightrecError(
                "that history was taken with FLIGHTREC_ORDER=clock, so its numbers never come"
                f" again: stop at the statement with `{host.spell('break')}`"
            )
    if order and not suborder:
        return goal
    host.note(
        f"{spell_key(goal.key)} is no statement of the program: running to record {order or 1}"
    )
    key = order or 1, 0
    return Goal(key, goal.record and saved_record(host, host.history(), key, goal.record.pid))


class _Journey:
    """Picks the way to one order number. Each way ends in a stop there, or in None elsewhere."""

    def __init__(
        self, host: Host, execution: Execution, order: int, flags: SimpleNamespace
    ) -> None:
        self._host = host
        self._execution = execution
        self._order = order
        self._quiet = flags.format != "text"
        self._ask = not flags.yes
        self._exact = flags.exact
        self.restarted = False

    def go(self) -> _Stop | None:
        if self._execution.state() is State.NOT_STARTED:
            return self._by_hook(again=True)
        if is_off_schedule(self._host):
            if self._execution.state() is State.ATTACHED:
                raise FlightrecError("only a new run can follow the schedule: detach first")
            return self._by_hook(again=True)
        control, replay = find_control(self._host.memory()), self._execution.replay()
        # While it is being recorded, a write may cost the future, so none is tried.
        read_only = not replay and not takes_writes(self._host.memory())
        if read_only and not (replay := self._execution.read_only_moves()):
            raise FlightrecError(
                "this target refuses writes to its memory: for --run there, use GDB"
            )
        if control is None:
            if _history_so_far(self._host):
                raise FlightrecError(
                    "--run needs a program that is linked with flightrec's library"
                )
            if not replay:
                return self._by_hook(again=False)
            if not (control := self._until_started(replay)):
                return self._fell_short()
        if here := self._already_there(control):
            return here
        if not control.exact_order:
            newest = self._host.history().newest()
            if newest and self._order <= newest.order:
                raise FlightrecError(
                    "with FLIGHTREC_ORDER=clock the numbers differ in every run,"
                    " so --run can only go forward"
                )
            return self._by_hook(again=False)
        backward = self._order < control.next_order
        if replay and not (backward and read_only):
            return self._by_replay(replay, control, backward)
        return self._by_running_again() if backward else self._by_hook(again=False)

    def _until_started(self, replay: Replay) -> Control | None:
        while not (control := find_control(self._host.memory())):
            flags = start_flags(self._host.memory())
            if replay.run_until_any_set(flags, quiet=self._quiet) is not Replayed.ARRIVED:
                break
        return control

    def _already_there(self, control: Control) -> _Stop | None:
        arrival, thread = control.arrival, self._execution.selected_thread()
        at_hook = [frame.pc for frame in self._execution.stack(thread, 1)] == [control.hook]
        if at_hook and (arrival.order, arrival.thread) == (
            self._order,
            control.own_thread_id(thread),
        ):
            return self._stop_at_hook(thread)
        if hook_of(self._host).parked == self._whereabouts(thread, self._order):
            return _Stop(self._order, thread, depth_after_return(self._execution, thread))
        return None

    def _whereabouts(self, thread: int, order: int) -> object:
        control = find_control(self._host.memory())
        return order, thread, self._execution.stack(thread, 1), control and control.next_order

    def _by_running_again(self) -> _Stop | None:
        if self._execution.state() is State.ATTACHED:
            raise FlightrecError(
                f"record {self._order} is in the past, and a process that the debugger did not"
                " start is never restarted: leave out --run to read the record, or load the"
                " program in a debugger of its own and run to it there"
            )
        self.restarted = True
        return self._by_hook(again=True)

    def _by_hook(self, *, again: bool) -> _Stop | None:
        hook = hook_of(self._host)
        with hook.running_to(self._order, in_this_process=not again):
            if again:
                self._execution.start(ask=self._ask, quiet=self._quiet)
            else:
                self._execution.resume(quiet=self._quiet)
        return self._fell_short() if hook.arrived is None else self._stop_at_hook(hook.arrived)

    def _stop_at_hook(self, thread: int) -> _Stop | None:
        memory = self._host.memory()
        control = find_control(memory)
        order = control.arrival.order if control else self._order
        outside = None if self._exact else way_out(self._execution, memory, thread)
        if outside is None:
            return _Stop(order, thread, statement_depth(self._execution, memory, thread))
        # The rest of a record waits for no other thread.
        self._execution.run_alone(thread, outside, quiet=self._quiet)
        if self._execution.state() is State.NOT_STARTED:
            raise FlightrecError(f"the program ended at record {order}")
        if self._execution.stack(thread, 1)[0].pc != outside:
            self._host.note(f"the program took record {order}, but stopped before that returned")
            return None
        return self._park(thread, order)

    def _park(self, thread: int, order: int) -> _Stop:
        hook_of(self._host).parked = self._whereabouts(thread, order)
        return _Stop(order, thread, depth_after_return(self._execution, thread))

    def _by_replay(self, replay: Replay, control: Control, backward: bool) -> _Stop | None:
        # The counter changes in the very call that takes the number, whichever way it is run.
        value = self._order if backward else self._order + 1
        address = control.next_order_address
        end = replay.run_until_word(address, value, backward=backward, quiet=self._quiet)
        if end is Replayed.AT_ITS_START:
            self._host.note(f"record {self._order} was taken before the recording began")
            return self._by_running_again()
        if end is Replayed.ARRIVED:
            thread = self._execution.selected_thread()
            _, pc = library_caller(self._execution, self._host.memory(), thread)
            short = self._exact or not self._execution.continues_line(pc)
            if replay.run_until_return(pc, short=short, quiet=self._quiet) is Replayed.ARRIVED:
                if not short:
                    return self._park(thread, self._order)
                depth, _ = library_caller(self._execution, self._host.memory(), thread)
                return _Stop(self._order, thread, depth)
        return self._fell_short()

    def _fell_short(self) -> _Stop | None:
        if self._execution.state() is State.NOT_STARTED:
            raise FlightrecError(
                f"the program ended without reaching record {self._order}:"
                " if an earlier run got there, this one went differently"
            )
        self._host.note(
            f"the program stopped before it reached record {self._order};"
            f" `{self._host.spell('goto')} {self._order} --run` goes on"
        )
        return None
