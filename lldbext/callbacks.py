"""Breakpoints that call Python functions, which LLDB itself finds only by a global name."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable

import lldb

Callback = Callable[[lldb.SBFrame], bool]
Finder = Callable[[lldb.SBModule], Iterable[int]]

_NAME = "flightrec"
_STOP_HOOK = "flightrec_variables"

#: For each target that we have been in, the callbacks by breakpoint id.
_targets: list[tuple[lldb.SBTarget, dict[int, Callback]]] = []
_stop_actions: list[tuple[lldb.SBTarget, list[Callable[[], None]]]] = []


def call_at(
    target: lldb.SBTarget, point: lldb.SBBreakpoint, callback: Callback
) -> Callable[[], None]:
    """The callback says whether to stop. Returns what deletes the breakpoint."""
    callbacks, number = _callbacks_in(target), point.GetID()
    callbacks[number] = callback
    point.AddName(_NAME)

    def delete() -> None:
        if callbacks.pop(number, None):
            target.BreakpointDelete(number)

    return delete


def hit(index: int, frame: lldb.SBFrame, location: lldb.SBBreakpointLocation) -> bool:
    callback = _targets[index][1].get(location.GetBreakpoint().GetID())
    return callback is not None and callback(frame)


def _callbacks_in(target: lldb.SBTarget) -> dict[int, Callback]:
    """All our breakpoints get one script by their name: LLDB compiles none within a callback."""
    for known, callbacks in _targets:
        if known == target:
            return callbacks
    hidden_name(target, _NAME).SetScriptCallbackBody(
        f"import sys; return sys.modules['{__name__}'].hit({len(_targets)}, frame, bp_loc)"
    )
    _targets.append((target, {}))
    return _targets[-1][1]


def hidden_name(target: lldb.SBTarget, word: str) -> lldb.SBBreakpointName:
    """As in GDB, deleting or disabling all of the user's breakpoints leaves ours alone."""
    name = lldb.SBBreakpointName(target, word)
    name.SetAllowList(False)
    name.SetAllowDelete(False)
    name.SetAllowDisable(False)
    return name


def resolved_by(target: lldb.SBTarget, name: str, find: Finder) -> lldb.SBBreakpoint:
    """A breakpoint at the addresses that `find` gives for each module, whenever one is loaded."""

    class Resolver:
        def __init__(self, point: lldb.SBBreakpoint, _arguments: object, _names: object) -> None:
            self._point = point

        def __callback__(self, context: lldb.SBSymbolContext) -> None:
            for address in find(context.module):
                self._point.AddLocation(target.ResolveLoadAddress(address))

        def __get_depth__(self) -> int:
            return int(lldb.eSearchDepthModule)

    _name_in_session(target, name, Resolver)
    nothing = lldb.SBFileSpecList()
    return target.BreakpointCreateFromScript(name, lldb.SBStructuredData(), nothing, nothing)


def call_at_stops(target: lldb.SBTarget, action: Callable[[], None]) -> None:
    """All actions share one hook, since LLDB announces its hooks when there are several."""
    for known, actions in _stop_actions:
        if known == target:
            if action not in actions:
                actions.append(action)
            return
    actions = [action]
    _stop_actions.append((target, actions))

    class StopHook:
        def __init__(self, _target: object, _arguments: object, _names: object) -> None:
            pass

        def handle_stop(self, _context: object, _stream: object) -> bool:
            for each in actions:
                each()
            return True

    _name_in_session(target, _STOP_HOOK, StopHook)
    interpreter = target.GetDebugger().GetCommandInterpreter()
    interpreter.HandleCommand(f"target stop-hook add -P {_STOP_HOOK}", lldb.SBCommandReturnObject())


def _name_in_session(target: lldb.SBTarget, name: str, value: object) -> None:
    session = f"{target.GetDebugger().GetInstanceName()}_dict"  # the names at its Python prompt
    vars(sys.modules["__main__"])[session][name] = value
