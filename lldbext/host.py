"""LLDB as a front end."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.commands.debugger_host import DebuggerHost
from flightrec.commands.host import colour_allowed, terminal_columns
from flightrec.commands.runner import one_line, run_verb
from flightrec.commands.words import split_words

from .completion import Vocabulary

if TYPE_CHECKING:
    from flightrec.commands.pager import Pager
    from flightrec.target import Memory

#: LLDB holds a command's whole result in memory. More than this goes straight to its console.
_LONGEST_RESULT = 1 << 20
#: Each sets the lines of the terminal that scroll, and keeps the cursor among them.
_SCROLL_ALL, _SCROLL_TO = b"\0337\033[r\0338\033[J", b"\n\033[A\0337\033[1;%dr\0338"
_KILL_SHOWS_WITHIN = 0.25
NO_PROCESS = (lldb.eStateInvalid, lldb.eStateUnloaded, lldb.eStateExited, lldb.eStateDetached)


class _Reply:
    """The output of one command."""

    def __init__(
        self, result: lldb.SBCommandReturnObject, console: lldb.SBFile | None, *, is_nested: bool
    ) -> None:
        self.result, self.is_nested = result, is_nested
        self.pager: Pager | None = None
        self._console = console
        self._held: list[bytes] = []
        self._size = 0

    def write(self, text: str) -> None:
        write = self.pager.write if self.pager else self.hold
        write(text.encode("utf-8", "backslashreplace").replace(b"\0", b"\\x00"))

    def end_paging(self) -> None:
        pager, self.pager = self.pager, None
        if pager:
            pager.close()

    def hold(self, data: bytes) -> None:
        self._held.append(data)
        self._size += len(data)
        if self._console is None or self._size > _LONGEST_RESULT:
            self.flush()

    def flush(self) -> None:
        data, self._held = b"".join(self._held), []
        if self._console is not None and self._size > _LONGEST_RESULT:
            error, _ = self._console.Write(data)
            self._console.Flush()
            if error.Fail():
                raise BrokenPipeError
        elif data:
            self.result.Print(data.decode())


class LldbHost(DebuggerHost):
    name = "lldb"

    def __init__(self, debugger: lldb.SBDebugger) -> None:
        super().__init__()
        self.debugger = debugger
        self._context: lldb.SBExecutionContext | None = None
        self._reply: _Reply | None = None
        self._names = Vocabulary(debugger)
        self._awaited: int | None = None

    @property
    def context(self) -> lldb.SBExecutionContext:
        """The running command's; in a breakpoint's commands it is not the selected one."""
        if self._context is not None:
            return self._context
        return lldb.SBExecutionContext(self.debugger.GetSelectedTarget())

    @property
    def target(self) -> lldb.SBTarget:
        target = self.context.GetTarget()
        return target if target.IsValid() else self.debugger.GetSelectedTarget()

    @property
    def process(self) -> lldb.SBProcess:
        return self.target.GetProcess()

    def invoke(
        self,
        verb: str,
        text: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
        *,
        from_script: bool,
    ) -> None:
        outer = self._context, self._reply, self.terminal, self.colour  # commands may nest
        on_console = not from_script and _is_command_line_debugger()
        console = self.debugger.GetOutputFile() if on_console else None
        reply = _Reply(result, console, is_nested=self._reply is not None)
        self._context, self._reply = context, reply
        self.terminal = on_console and os.isatty(1)
        self.colour = self.terminal and colour_allowed() and self.debugger.GetUseColor()
        self.columns = terminal_columns()
        try:
            try:
                self._await_news_of_a_kill()
                run_verb(self, verb, split_words(text))
            finally:
                reply.flush()
                if history := self.kept_history():
                    own_tweaks = (each.name for each in history.tweaks if not each.builtin)
                    self._names.replace([*(each.name for each in history.recorders), *own_tweaks])
            result.SetStatus(lldb.eReturnStatusSuccessFinishResult)
        except FlightrecError as error:
            result.SetError(one_line(str(error)))
        except BrokenPipeError:
            pass
        except KeyboardInterrupt:
            result.SetError("interrupted")
        finally:
            self._context, self._reply, self.terminal, self.colour = outer

    def _await_news_of_a_kill(self) -> None:
        """For a moment after `kill`, LLDB 14 still calls the process stopped."""
        process = self.process
        if process.GetState() != lldb.eStateStopped or process.GetPluginName() != "gdb-remote":
            return
        # A remote process is not found here either, so each is waited for only once.
        if process.GetUniqueID() != self._awaited and not process.GetProcessInfo().IsValid():
            self._awaited = process.GetUniqueID()
            deadline = time.monotonic() + _KILL_SHOWS_WITHIN
            while process.GetState() == lldb.eStateStopped and time.monotonic() < deadline:
                time.sleep(0.002)

    @contextmanager
    def paging(self, *, declined: bool) -> Iterator[None]:
        reply = self._reply
        with ExitStack() as undo, ExitStack() as ending:
            if reply and self.terminal and not (declined or reply.is_nested) and _has_keyboard():
                from flightrec.commands.pager import Pager, pager_command

                if command := pager_command():
                    make_room = partial(self._hide_statusline, undo)
                    reply.pager = Pager(command, reply.hold, self.note, make_room)
                    ending.callback(reply.end_paging)
                    ending.callback(self.clear_progress)
            yield

    def _hide_statusline(self, undo: ExitStack) -> None:
        """From version 21 on, LLDB keeps the terminal's last line out of what scrolls."""
        name = self.debugger.GetInstanceName()
        if list(lldb.SBDebugger.GetInternalVariableValue("show-statusline", name)) == ["true"]:
            os.write(1, _SCROLL_ALL)  # switching the setting off and on would garble the prompt
            undo.callback(lambda: os.write(1, _SCROLL_TO % (os.get_terminal_size(1).lines - 1)))

    def show_progress(self, text: str) -> None:
        if not (self._reply and self._reply.pager and self._reply.pager.is_running):
            super().show_progress(text)

    def write(self, text: str) -> None:
        self.check_interrupt()
        self.clear_progress()
        if self._reply is None:
            print(text, end="")
        else:
            self._reply.write(text)

    def note(self, text: str) -> None:
        if self._reply is None:
            self.debugger.GetErrorFile().Write(f"warning: {one_line(text)}\n".encode())
        else:
            self._reply.result.AppendWarning(one_line(text))

    def check_interrupt(self) -> None:
        if self.debugger.GetCommandInterpreter().WasInterrupted():
            raise KeyboardInterrupt

    def moment(self) -> object:
        process = self.process
        return process.GetUniqueID(), process.GetStopID(), process.GetState() in NO_PROCESS

    def may_change_unseen(self) -> bool:
        from .memory import is_core

        # Nothing tells of `memory write` or of an assignment in an expression.
        return not is_core(self.process)

    def own_paths(self) -> tuple[str | None, str | None]:
        return self.target.GetExecutable().fullpath, None

    def open_memory(self) -> Memory:
        from flightrec.target.direct import direct_if_possible

        from .memory import LldbMemory

        if self.process.GetState() in NO_PROCESS:
            raise FlightrecError(
                "there is no process or core to read: "
                "use `run`, `attach PID` or `target create --core CORE`"
            )
        return direct_if_possible(
            LldbMemory(self.process, self.exe, self.sysroot), self.exe, self.sysroot
        )


def debugger_program() -> str:
    return os.path.basename(os.path.realpath("/proc/self/exe"))


def is_batch() -> bool:
    with open("/proc/self/cmdline", "rb") as file:
        options = takewhile(lambda word: word != b"--", file.read().split(b"\0"))
    return any(word in (b"-b", b"--batch") for word in options)


def _has_keyboard() -> bool:
    """A breakpoint's commands run in another thread, while LLDB's first one reads the keys."""
    return os.isatty(0) and threading.get_native_id() == os.getpid() and not is_batch()


def _is_command_line_debugger() -> bool:
    """Not lldb-dap or another program that embeds LLDB, which shows only a command's result."""
    return debugger_program().rstrip("-.0123456789") == "lldb"
