"""Breakpoints that call Python functions, which LLDB itself finds only by a global name."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from itertools import count

import lldb

Callback = Callable[[lldb.SBFrame], bool]
Finder = Callable[[lldb.SBModule], Iterable[int]]

_NAME = "flightrec"
_RESOLVER = "flightrec_stop_hook"

_callbacks: dict[int, Callback] = {}
_numbers = count(1)


def call_at(
    target: lldb.SBTarget, point: lldb.SBBreakpoint, callback: Callback
) -> Callable[[], None]:
    """The callback says whether to stop. Returns what deletes the breakpoint."""
    number = next(_numbers)
    _callbacks[number] = callback
    # As in GDB, deleting or disabling all of the user's breakpoints leaves ours alone.
    name = lldb.SBBreakpointName(target, _NAME)
    name.SetAllowList(False)
    name.SetAllowDelete(False)
    name.SetAllowDisable(False)
    point.AddName(_NAME)
    point.SetScriptCallbackBody(
        f"import sys; return sys.modules['{__name__}'].hit({number}, frame)"
    )

    def delete() -> None:
        if _callbacks.pop(number, None):
            target.BreakpointDelete(point.GetID())

    return delete


def hit(number: int, frame: lldb.SBFrame) -> bool:
    callback = _callbacks.get(number)
    return callback is not None and callback(frame)


def resolved_by(target: lldb.SBTarget, find: Finder) -> lldb.SBBreakpoint:
    """A breakpoint at the addresses that `find` gives for each module, whenever one is loaded."""

    class Resolver:
        def __init__(self, point: lldb.SBBreakpoint, _arguments: object, _names: object) -> None:
            self._point = point

        def __callback__(self, context: lldb.SBSymbolContext) -> None:
            for address in find(context.module):
                self._point.AddLocation(target.ResolveLoadAddress(address))

        def __get_depth__(self) -> int:
            return int(lldb.eSearchDepthModule)

    session = f"{target.GetDebugger().GetInstanceName()}_dict"  # the names at its Python prompt
    vars(sys.modules["__main__"])[session][_RESOLVER] = Resolver
    nothing = lldb.SBFileSpecList()
    return target.BreakpointCreateFromScript(_RESOLVER, lldb.SBStructuredData(), nothing, nothing)
