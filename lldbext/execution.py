"""Running and stopping, in LLDB, which has no reverse execution."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.control.execution.control import is_local, started_by_debugger
from flightrec.control.execution.service import (
    NEEDS_A_CALL,
    SIGNAL_FRAME,
    Execution,
    Frame,
    Listener,
    State,
)
from flightrec.lldbext.callbacks import call_at, call_at_stops, resolved_by
from flightrec.lldbext.host import NO_PROCESS, LldbHost, debugger_program, is_batch
from flightrec.lldbext.interrupts import on_ctrl_c
from flightrec.lldbext.memory import LldbMemory, endian_of, is_core, module_starts
from flightrec.lldbext.probing import without_running
from flightrec.target import elf
from flightrec.target.process import ProcessMemory

_SIGNAL_RETURNS = ("__restore_rt", "__kernel_rt_sigreturn", "__kernel_sigreturn")


class LldbExecution(Execution):
    def __init__(self, host: LldbHost) -> None:
        self._host = host
        self._releases: list[Callable[[], None]] = []
        self._at_trap = False
        self._stopped_at_trap = False
        self._selected_at_trap: tuple[int, int] | None = None

    def state(self) -> State:
        process = self._host.process
        if process.GetState() in NO_PROCESS:
            return State.NOT_STARTED
        if is_core(process):
            return State.CORE
        if process.GetState() in (lldb.eStateRunning, lldb.eStateStepping):
            return State.RUNNING
        return State.LAUNCHED if started_by_debugger(process.GetProcessID()) else State.ATTACHED

    def trap_hooks(self, listener: Listener, known: Iterable[int]) -> None:
        target = self._host.target
        if not target.IsValid():
            raise FlightrecError("there is no program yet: load one with `file PROGRAM`")
        self.release_hooks()
        call_at_stops(target, self._select_again)
        # LLDB announces each location that a breakpoint gains later, so the hooks of the files
        # that it knows get theirs at once. Only a module that is loaded unexpectedly adds one.
        points = [
            target.BreakpointCreateBySBAddress(hook)
            for module in target.modules
            for hook in _hooks_in_file(module)
        ]
        placed = [point.GetLocationAtIndex(0).GetAddress() for point in points]

        def unexpected(module: lldb.SBModule) -> set[int]:
            hooks = _hooks_in(target, module, listener)
            return set(hooks) - {address.GetLoadAddress(target) for address in placed}

        points.append(resolved_by(target, "flightrec_stop_hook", unexpected))
        for point in points:
            self._releases.append(call_at(target, point, partial(self._on_hit, listener)))

    def release_hooks(self) -> None:
        while self._releases:
            self._releases.pop()()

    def trap_once(self, listener: Listener, thread: int, pc: int) -> None:
        target = self._host.target
        point = target.BreakpointCreateByAddress(pc)
        point.SetThreadID(thread)
        point.SetOneShot(True)
        self._releases.append(call_at(target, point, partial(self._on_hit, listener)))

    def run_alone(self, thread: int, pc: int, *, quiet: bool) -> None:
        process, error = self._host.process, lldb.SBError()
        with on_ctrl_c(process.SendAsyncInterrupt):
            self._synchronously(lambda: process.GetThreadByID(thread).RunToAddress(pc, error))

    def continues_line(self, pc: int) -> bool:
        here, before = map(self._host.target.ResolveLoadAddress, (pc, pc - 1))
        return _place_of(here) == _place_of(before)

    def resume(self, *, quiet: bool) -> None:
        process = self._host.process
        self._stopped_at_trap = False
        with on_ctrl_c(process.SendAsyncInterrupt):
            error = self._synchronously(process.Continue)
        if error.Fail() and process.GetState() not in NO_PROCESS:
            raise FlightrecError(f"the program cannot go on: {error.GetCString()}")
        if not quiet and not self._stopped_at_trap:
            self._host.write(self._command("process status").GetOutput() or "")

    def start(self, *, ask: bool, quiet: bool) -> None:
        if self.state() is not State.NOT_STARTED:
            # In a batch, LLDB's question would take the script's remaining commands for answers.
            if not ask or is_batch():
                self._host.process.Kill()
            elif not self._can_ask():
                raise FlightrecError("that needs the program to start again: add --yes")
        launched = self._command("process launch --stop-at-entry")
        if not launched.Succeeded():
            reason = (launched.GetError() or "").strip().removeprefix("error: ")
            raise FlightrecError(reason or "the program was not restarted; --yes does it unasked")
        self.resume(quiet=quiet)

    def selected_thread(self) -> int:
        return int(self._host.process.GetSelectedThread().GetThreadID())

    def stack(self, thread: int, limit: int) -> list[Frame]:
        frames = []
        for frame in map(self._host.process.GetThreadByID(thread).GetFrameAtIndex, range(limit)):
            if not frame.IsValid():
                break
            name = frame.GetFunctionName()
            frames.append(Frame(frame.GetPC(), SIGNAL_FRAME if name in _SIGNAL_RETURNS else name))
        return frames

    def is_true(self, thread: int, depth: int, expression: str) -> bool:
        frame = self._host.process.GetThreadByID(thread).GetFrameAtIndex(depth)
        value = frame.EvaluateExpression(f"!!({expression})", without_running())
        if value.GetError().Fail():
            why = (value.GetError().GetCString() or "it has no value").strip()
            if "without a running target" in why:
                raise FlightrecError(NEEDS_A_CALL)
            why = why.removeprefix("expression failed to parse:\n")  # as older ones begin
            first = re.search(r"<user expression \d+>:[\d:]+ (?:error: )?(.*)", why)
            why = first[1] if first else why.partition("\n")[0].removeprefix("error: ")
            raise FlightrecError(why)
        return bool(value.GetValueAsUnsigned())

    def select(self, thread: int, depth: int) -> None:
        process = self._host.process
        process.SetSelectedThreadByID(thread)
        process.GetThreadByID(thread).SetSelectedFrame(depth)
        self._selected_at_trap = (thread, depth) if self._at_trap else None

    def _select_again(self) -> None:
        """LLDB 21 forgets the frame that a breakpoint's callback has selected."""
        if self._selected_at_trap:
            self.select(*self._selected_at_trap)

    def show_selected_frame(self) -> None:
        if not self._at_trap:  # there LLDB is about to report the stop itself
            self._host.write(
                f"{self._host.process.GetSelectedThread().GetSelectedFrame()}".strip() + "\n"
            )

    def _on_hit(self, listener: Listener, frame: lldb.SBFrame) -> bool:
        thread = frame.GetThread().GetThreadID()
        self._at_trap = True
        try:
            if not listener.should_stop(thread, frame.GetPC()):
                return False
            listener.stopped(thread)
        except FlightrecError as error:
            self._host.note(str(error))
        finally:
            self._at_trap = False
        self._stopped_at_trap = True
        return True

    def _can_ask(self) -> bool:
        """Under a debug adapter the question would go into the protocol's stream."""
        program = debugger_program()
        return "dap" not in program and "vscode" not in program

    def _command(self, command: str) -> lldb.SBCommandReturnObject:
        result = lldb.SBCommandReturnObject()
        interpreter = self._host.debugger.GetCommandInterpreter()
        # Otherwise it would get the context in which our own command began.
        process = self._host.process
        context = lldb.SBExecutionContext(process if process.is_alive else self._host.target)
        self._synchronously(lambda: interpreter.HandleCommand(command, context, result))
        return result

    def _synchronously(self, action: Callable[[], lldb.SBError]) -> lldb.SBError:
        debugger = self._host.debugger
        was_asynchronous = debugger.GetAsync()
        debugger.SetAsync(False)
        try:
            return action()
        finally:
            debugger.SetAsync(was_asynchronous)


def _place_of(address: lldb.SBAddress) -> object:
    inlined = address.GetBlock().GetContainingInlinedBlock()
    call = inlined.GetInlinedName(), inlined.GetInlinedCallSiteLine()
    return call, address.GetLineEntry().GetLine()


def _hooks_in_file(module: lldb.SBModule) -> list[lldb.SBAddress]:
    section = module.FindSection(".note.flightrec")
    if not section.IsValid():
        return []
    data = section.GetSectionData()
    notes = data.ReadRawData(lldb.SBError(), 0, data.GetByteSize()) or b""
    address = section.GetFileAddress()
    note = elf.instance_note(notes, address, endian_of(module), elf.STOP_HOOK_OWNER)
    return [module.ResolveFileAddress(note.subject)] if note else []


def _hooks_in(target: lldb.SBTarget, module: lldb.SBModule, listener: Listener) -> list[int]:
    process = target.GetProcess()
    if not process.is_alive or is_core(process):
        return []
    # In a second run LLDB does not announce the executable, if its address is the same.
    starts = module_starts(target, (module, target.GetModuleAtIndex(0)))
    pid = process.GetProcessID()
    try:
        # While LLDB launches a program, it keeps scripts out of its memory.
        memory = ProcessMemory(pid) if is_local(pid) else LldbMemory(process, None, None)
        memory.running = False  # to the user it may run, but LLDB is holding it
        with closing(memory):
            return listener.prepare(memory, starts)
    except FlightrecError:
        return []


def create(host: LldbHost) -> Execution:
    return LldbExecution(host)
