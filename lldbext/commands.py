"""Registers the container `fr`, with a subcommand for each verb and for each of `frame`'s."""

from __future__ import annotations

import sys

import lldb

from flightrec.commands import table
from flightrec.commands.embedded import Front

from .completion import COMPLETION_TYPE, Vocabulary, can_complete

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from .host import LldbHost

# `fr` abbreviated `frame`. Each first letter is registered, so that no verb makes it ambiguous.
_FRAME_SUBCOMMANDS = ("variable", "select", "info", "diagnose", "recognizer")


class LldbFront(Front):
    def __init__(self, debugger: lldb.SBDebugger) -> None:
        super().__init__(self._new_host)
        self.debugger = lldb.SBDebugger(debugger)  # the caller's object lives only for its call

    def _new_host(self) -> LldbHost:
        from .host import LldbHost

        return LldbHost(self.debugger)


_fronts: dict[int, LldbFront] = {}


def register(debugger: lldb.SBDebugger, entry_module: ModuleType) -> bool:
    """False if this LLDB is too old to have containers.

    LLDB finds a command's class by name, and only in a module that it imported itself.
    """
    if debugger.GetID() in _fronts:
        return True
    container = "command container add -o -h 'Read the flight recorder; also short for frame.' fr"
    result = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand(container, result)
    if not result.Succeeded():
        return False
    front = _fronts[debugger.GetID()] = LldbFront(debugger)
    completes = can_complete()

    def add(name: str, base: type, word: str, completion: str | None) -> None:
        setattr(entry_module, f"fr_{name}", type(name, (base,), {"word": word}))
        options = f"-C {completion}" if completion and completes else ""
        debugger.HandleCommand(
            f"command script add -o {options} -c {entry_module.__name__}.fr_{name} fr {name}"
        )

    verbs = table.entries("lldb")
    for entry in verbs:
        completion = "disk-file" if entry.takes_file else COMPLETION_TYPE
        add(entry.name, _VerbCommand, entry.name, completion)
    Vocabulary(front.debugger).replace(table.flag_names(verbs))
    for word in _FRAME_SUBCOMMANDS:
        for name in (word, word[0]):
            add(name, _FrameCommand, word, "variable-path" if word == "variable" else None)
    return True


class _Command:
    word: str

    def __init__(self, debugger: lldb.SBDebugger, _: object) -> None:
        self._front = _fronts[debugger.GetID()]


class _VerbCommand(_Command):
    def __call__(
        self,
        debugger: lldb.SBDebugger,
        text: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        host: LldbHost = self._front.host  # type: ignore[assignment]
        host.invoke(self.word, text, context, result, from_script=bool(sys._getframe().f_back))

    def get_short_help(self) -> str:
        return table.Entry(self.word).summary

    def get_long_help(self) -> str:
        from flightrec.commands.help import verb_help

        return verb_help("lldb", self.word)

    def get_repeat_command(self, _: str) -> str | None:
        return None if self.word in table.REPEATED_BY_RETURN else ""


class _FrameCommand(_Command):
    def __call__(
        self,
        debugger: lldb.SBDebugger,
        text: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        debugger.GetCommandInterpreter().HandleCommand(f"frame {self.word} {text}", context, result)

    def get_short_help(self) -> str:
        return f"The same as `frame {self.word}`."
