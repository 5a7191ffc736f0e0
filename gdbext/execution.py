"""Running, stopping and reverse execution, in GDB."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.execution.service import (
    NEEDS_A_CALL,
    SIGNAL_FRAME,
    Execution,
    Frame,
    Listener,
    Replay,
    Replayed,
    State,
)
from flightrec.gdbext.capturing import run_quietly
from flightrec.gdbext.inlined import function_of
from flightrec.gdbext.memory import GdbMemory

_MOST_WATCHED = 2  # processors have few watchpoints
_NO_TRUTH = (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)


class _Trap(gdb.Breakpoint):
    def __init__(self, host: Host, address: int, listener: Listener) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self.silent = True
        self._host = host
        self._address = address
        self.listener = listener
        self.stopping: set[int] = set()

    def stop(self) -> bool:
        thread = thread_id(gdb.selected_thread())
        try:
            if not self.listener.should_stop(thread, self._address):
                return False
        except FlightrecError as error:
            self._host.note(str(error))
        self.stopping.add(thread)
        return True


class GdbExecution(Execution):
    def __init__(self, host: Host) -> None:
        self._host = host
        self._listener: Listener | None = None
        self._traps: dict[int, _Trap] = {}
        self._once: list[_Trap] = []
        gdb.events.new_objfile.connect(self._on_module)
        gdb.events.stop.connect(self._on_stop)
        # An address means nothing in the next process, nor after an exec.
        gdb.events.exited.connect(self._drop_traps)
        gdb.events.clear_objfiles.connect(self._drop_traps)

    def state(self) -> State:
        inferior = gdb.selected_inferior()
        if not inferior.pid:
            return State.NOT_STARTED
        if not self._host.memory().live:
            return State.CORE
        if gdb.selected_thread().is_running():
            return State.RUNNING
        kind = getattr(getattr(inferior, "connection", None), "type", "native")
        return State.ATTACHED if inferior.was_attached or kind == "remote" else State.LAUNCHED

    def trap_hooks(self, listener: Listener, known: Iterable[int]) -> None:
        self._listener = listener
        self._trap(listener, known)

    def release_hooks(self) -> None:
        self._listener = None
        self._drop_traps(None)

    def trap_once(self, listener: Listener, thread: int, pc: int) -> None:
        trap = _Trap(self._host, pc, listener)
        trap.thread = gdb.selected_thread().global_num
        self._once.append(trap)

    def run_alone(self, thread: int, pc: int, *, quiet: bool) -> None:
        self._switch(thread)
        with _breaking_in_thread(pc), setting("scheduler-locking", "on"):
            _continue("forward", quiet)

    def continues_line(self, pc: int) -> bool:
        return _place_of(pc) == _place_of(pc - 1)

    def resume(self, *, quiet: bool) -> None:
        with setting("exec-direction", "forward"):
            _run("continue -a" if gdb.parameter("non-stop") else "continue", quiet)

    def start(self, *, ask: bool, quiet: bool) -> None:
        if not gdb.selected_inferior().progspace.filename:
            raise FlightrecError("there is no program to start: load one with `file PROGRAM`")
        if ask and gdb.selected_inferior().pid and gdb.parameter("confirm"):
            try:
                gdb.execute("run", from_tty=True)
            except gdb.error as error:
                if "not restarted" not in str(error):
                    raise
                raise FlightrecError(
                    "the program was not restarted; --yes does it unasked"
                ) from None
        else:
            with setting("confirm", "off"):
                _run("run", quiet)

    def selected_thread(self) -> int:
        return thread_id(gdb.selected_thread())

    def stack(self, thread: int, limit: int) -> list[Frame]:
        self._switch(thread)
        frames: list[Frame] = []
        frame: gdb.Frame | None = gdb.newest_frame()
        while frame is not None and len(frames) < limit:
            name = SIGNAL_FRAME if frame.type() == gdb.SIGTRAMP_FRAME else frame.name()
            frames.append(Frame(frame.pc(), name))
            frame = frame.older()
        return frames

    def is_true(self, thread: int, depth: int, expression: str) -> bool:
        self._switch(thread)
        frame = gdb.newest_frame()
        for _ in range(depth):
            frame = frame.older() or frame
        try:
            frame.select()
            with setting("may-call-functions", "off"):
                value = gdb.parse_and_eval(expression)
                if value.type.strip_typedefs().code in _NO_TRUTH:
                    raise gdb.error("it is not a number or a pointer")
                return bool(value != 0)
        except gdb.error as error:
            why = str(error).rstrip(".")
            raise FlightrecError(NEEDS_A_CALL if "may-call-functions" in why else why) from None
        finally:
            gdb.newest_frame().select()

    def select(self, thread: int, depth: int) -> None:
        self._switch(thread)
        gdb.execute(f"select-frame {depth}")  # unlike Frame.select, this tells a user interface

    def show_selected_frame(self) -> None:
        gdb.execute("frame")

    def replay(self) -> Replay | None:
        try:
            with setting("exec-direction", "reverse"):
                return _GdbReplay()
        except gdb.error:
            return None

    def read_only_moves(self) -> Replay:
        return _GdbReplay()

    def _switch(self, thread: int) -> None:
        if self.selected_thread() != thread:
            next(t for t in gdb.selected_inferior().threads() if thread_id(t) == thread).switch()

    def _trap(self, listener: Listener, hooks: Iterable[int]) -> None:
        for address in hooks:
            if address not in self._traps:
                self._traps[address] = _Trap(self._host, address, listener)

    def _on_module(self, _: object) -> None:
        """GDB holds the program while it reads a module; even a static one has the vDSO."""
        if self._listener and gdb.selected_inferior().pid:
            with suppress(FlightrecError, gdb.error):  # the process may be gone, or half made
                memory = GdbMemory(None, None)
                starts = [region.start for region in memory.regions() if not region.file_offset]
                if memory.live:
                    self._trap(self._listener, self._listener.prepare(memory, starts))

    def _on_stop(self, event: gdb.StopEvent) -> None:
        for trap in getattr(event, "breakpoints", ()):
            if isinstance(trap, _Trap) and trap.stopping:
                try:
                    while trap.stopping:
                        trap.listener.stopped(trap.stopping.pop())
                except FlightrecError as error:
                    self._host.note(str(error))
                if trap in self._once:
                    self._once.remove(trap)
                    _delete(trap)

    def _drop_traps(self, _: object) -> None:
        for trap in (*self._traps.values(), *self._once):
            _delete(trap)
        self._traps, self._once = {}, []


class _GdbReplay(Replay):
    def run_until_any_set(self, addresses: Sequence[int], *, quiet: bool) -> Replayed:
        words = [f"*(unsigned long long *){each:#x}" for each in addresses[:_MOST_WATCHED]]
        with _watching(" | ".join(words)) if words else setting("stop-on-solib-events", "1"):
            hit = _continue("forward", quiet)
        if hit is None or any(each.visible for each in hit if each.is_valid()):
            return Replayed.ELSEWHERE
        return Replayed.ARRIVED

    def run_until_word(self, address: int, value: int, *, backward: bool, quiet: bool) -> Replayed:
        word = f"*(unsigned long long *){address:#x}"

        def has_arrived() -> bool:
            with setting("language", "c"):
                return int(gdb.parse_and_eval(word)) == value

        with _watching(word, f"{word} == {value}") as watch:
            return _run_to(watch, has_arrived, backward, quiet)

    def run_until_return(self, pc: int, *, short: bool, quiet: bool) -> Replayed:
        with _breaking_in_thread(pc) as goal:
            end = _run_to(goal, lambda: gdb.newest_frame().pc() == pc, False, quiet)
        if end is Replayed.ARRIVED and short:
            with setting("exec-direction", "reverse"):
                run_quietly("stepi")
        return end


@contextmanager
def _watching(expression: str, condition: str | None = None) -> Iterator[gdb.Breakpoint]:
    # `record full` replays without the processor, and so without its watchpoints.
    hardware = 0 if gdb.current_recording() else gdb.parameter("can-use-hw-watchpoints")
    with setting("can-use-hw-watchpoints", str(hardware)):
        with setting("language", "c"):
            watch = gdb.Breakpoint(expression, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)
            watch.condition, watch.silent = condition, True
        try:
            yield watch
        finally:
            _delete(watch)


@contextmanager
def _breaking_in_thread(pc: int) -> Iterator[gdb.Breakpoint]:
    point = gdb.Breakpoint(f"*{pc:#x}", internal=True)
    point.thread, point.silent = gdb.selected_thread().global_num, True
    try:
        yield point
    finally:
        _delete(point)


def _delete(point: gdb.Breakpoint) -> None:
    if point.is_valid():
        point.delete()


def _place_of(pc: int) -> object:
    progspace = gdb.selected_inferior().progspace
    return function_of(progspace.block_for_pc(pc)), progspace.find_pc_line(pc).line


def _run_to(
    goal: gdb.Breakpoint, arrived: Callable[[], bool], backward: bool, quiet: bool
) -> Replayed:
    # Going forward, the first stop may be the recording's end, from where the program runs on.
    for _ in range(1 if backward else 2):
        hit = _continue("reverse" if backward else "forward", quiet)
        if hit is not None and arrived():
            return Replayed.ARRIVED
        if hit is None or any(other is not goal for other in hit):
            return Replayed.ELSEWHERE
    return Replayed.AT_ITS_START if backward else Replayed.ELSEWHERE


def _continue(direction: str, quiet: bool) -> Sequence[gdb.Breakpoint] | None:
    """The breakpoints at which it stopped. None for a signal, or the program's end."""
    stops: list[gdb.StopEvent] = []
    gdb.events.stop.connect(listener := stops.append)
    try:
        with setting("exec-direction", direction):
            _run("continue", quiet)
    finally:
        gdb.events.stop.disconnect(listener)
    if not stops or isinstance(stops[-1], gdb.SignalEvent):
        return None
    return getattr(stops[-1], "breakpoints", ())


def thread_id(thread: gdb.InferiorThread) -> int:
    """A remote stub may give its id in either place."""
    return int(thread.ptid[1] or thread.ptid[2] or thread.ptid[0])


def _run(command: str, quiet: bool) -> None:
    if not quiet:
        gdb.execute(command)
    elif printed := run_quietly(command):
        gdb.write(printed, gdb.STDERR)


@contextmanager
def setting(name: str, value: str) -> Iterator[None]:
    before = gdb.parameter(name)
    before = {True: "on", False: "off"}[before] if isinstance(before, bool) else str(before)
    if before == value:
        yield
        return
    gdb.execute(f"set {name} {value}", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set {name} {before}", to_string=True)


def create(host: Host) -> Execution:
    return GdbExecution(host)
