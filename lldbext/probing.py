"""Probes, as LLDB breakpoints that never stop."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Sequence

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.base.values import Lost, Pointer, Text, Value
from flightrec.control.execution.probing import LONGEST_ARRAY, Hit, Placed, Probing
from flightrec.lldbext.callbacks import call_at
from flightrec.lldbext.host import LldbHost
from flightrec.lldbext.memory import endian_of

# What LLDB looks up directly, far sooner than it compiles an expression.
_VARIABLE_PATH = re.compile(r"\*?\w+(?:(?:\.|->)\w+|\[\d+\])*")


class LldbProbing(Probing):
    def __init__(self, host: LldbHost) -> None:
        self._host = host

    def place(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> Placed:
        repeats: dict[int, bool] = {}

        def hit(frame: lldb.SBFrame) -> bool:
            pc = frame.GetPC()
            if pc not in repeats:
                repeats[pc] = _is_repeat(point, frame.GetPCAddress())
            if repeats[pc]:
                return False
            thread, entry = frame.GetThread(), frame.GetLineEntry()
            file, line = (entry.GetFileSpec().fullpath, entry.GetLine()) if entry else (None, None)
            values = [_evaluate(frame, expression) for expression in expressions]
            pid = thread.GetProcess().GetProcessID()
            on_hit(Hit(pid, thread.GetThreadID(), file, line, frame.GetFunctionName(), values))
            return False

        point = self._breakpoint_at(location)
        for expression in expressions:
            if point.GetNumLocations() and _is_misspelt(self._host.target, point, expression):
                self._host.target.BreakpointDelete(point.GetID())
                raise FlightrecError(
                    f"'{expression}' cannot be read at {location}: no such variable"
                )
        places = dict.fromkeys(_described(place.GetAddress()) for place in point)
        return Placed(list(places), call_at(self._host.target, point, hit))

    def module_count(self) -> int:
        return int(self._host.target.GetNumModules())

    def _breakpoint_at(self, location: str) -> lldb.SBBreakpoint:
        target = self._host.target
        if match := re.fullmatch(r"(?:(.+):)?(\d{1,9})", location):
            frame = self._host.process.GetSelectedThread().GetSelectedFrame()
            file = match[1] or frame.GetLineEntry().GetFileSpec().fullpath or "?"
            return target.BreakpointCreateByLocation(file, int(match[2]))
        if match := re.fullmatch(r"\*?(0x[\da-fA-F]{1,16})", location):
            return target.BreakpointCreateByAddress(int(match[1], 16))
        if match := re.fullmatch(r"([^:]+\.\w+):([^:].*)", location):
            units = lldb.SBFileSpecList()
            units.Append(lldb.SBFileSpec(match[1], False))
            return target.BreakpointCreateByName(match[2], lldb.SBFileSpecList(), units)
        return target.BreakpointCreateByName(location)


def _is_misspelt(target: lldb.SBTarget, point: lldb.SBBreakpoint, expression: str) -> bool:
    """LLDB parses no expression without a frame, but a variable's name can be checked."""
    if not _VARIABLE_PATH.fullmatch(expression):
        return False
    name = re.findall(r"\w+", expression)[0]
    for place in point:
        block = place.GetAddress().GetBlock()
        while block.IsValid():
            names = {
                variable.GetName() for variable in block.GetVariables(target, True, True, True)
            }
            if names & {name, "this"}:
                return False
            block = block.GetParent()
    if target.FindFirstGlobalVariable(name).IsValid() or target.FindSymbols(name).GetSize():
        return False
    # Numbers, enumerators and macros are not variables.
    return not (name[0].isdigit() or name[0].isupper() or name in ("true", "false", "errno"))


def _is_repeat(point: lldb.SBBreakpoint, address: lldb.SBAddress) -> bool:
    """A line has a location in each of its blocks, as a macro makes them. The first counts."""
    function = _function_at(address)
    return function.IsValid() and any(
        other.GetFileAddress() < address.GetFileAddress() and _function_at(other) == function
        for other in (place.GetAddress() for place in point)
    )


def _function_at(address: lldb.SBAddress) -> lldb.SBAddress:
    """The start of the function there, or of one inlined call of it."""
    inlined = address.GetBlock().GetContainingInlinedBlock()
    return inlined.GetRangeStartAddress(0) if inlined else address.GetFunction().GetStartAddress()


def _described(address: lldb.SBAddress) -> str:
    entry = address.GetLineEntry()
    return f"{entry.GetFileSpec().basename}:{entry.GetLine()}" if entry else str(address)


def without_running() -> lldb.SBExpressionOptions:
    options = lldb.SBExpressionOptions()
    options.SetAllowJIT(False)  # so it cannot call into the program
    options.SetSuppressPersistentResult(True)
    options.SetAutoApplyFixIts(False)
    return options


def _evaluate(frame: lldb.SBFrame, expression: str) -> Value:
    value = lldb.SBValue()
    if _VARIABLE_PATH.fullmatch(expression):
        value = frame.GetValueForVariablePath(expression, lldb.eNoDynamicValues)
    if not value.IsValid() or not value.GetType().IsValid():
        value = frame.EvaluateExpression(expression, without_running())
    if value.GetType().IsReferenceType():
        value = value.Dereference()
    if value.GetError().Fail():
        return Lost(_reason(value.GetError().GetCString() or ""))
    return _plain(value)


def _reason(error: str) -> str:
    if "not available" in error or "optimized" in error:
        return "optimized out"
    if "read" in error and "memory" in error or "parent is NULL" in error:
        return "unreadable"
    return "needs a call" if "without a running target" in error else "unavailable"


def _plain(value: lldb.SBValue) -> Value:
    kind = value.GetType().GetCanonicalType()
    flags = kind.GetTypeFlags()
    if kind.IsPointerType():
        return Pointer(value.GetValueAsUnsigned())
    if flags & lldb.eTypeIsFloat:
        return _real(value)
    if flags & (lldb.eTypeIsInteger | lldb.eTypeIsEnumeration):
        signed = flags & (lldb.eTypeIsSigned | lldb.eTypeIsEnumeration)
        return int(value.GetValueAsSigned() if signed else value.GetValueAsUnsigned())
    if kind.IsArrayType() and kind.GetArrayElementType().GetByteSize() == 1:
        data = _bytes_of(value, min(kind.GetByteSize(), LONGEST_ARRAY))
        return Text(data.partition(b"\0")[0].decode("utf-8", "surrogateescape"))
    characters = value.GetNonSyntheticValue().GetValueForExpressionPath("._M_dataplus._M_p")
    if characters.IsValid() and characters.GetType().GetPointeeType().GetByteSize() == 1:
        return Pointer(characters.GetValueAsUnsigned())  # a std::string
    return Text(value.GetSummary() or " ".join(str(value).partition(" = ")[2].split()))


def _real(value: lldb.SBValue) -> float:
    code = {4: "f", 8: "d"}.get(value.GetByteSize())
    if code is None:
        return float(value.GetValue() or "nan")
    order = endian_of(value.GetData())
    return float(struct.unpack(order + code, _bytes_of(value, value.GetByteSize()))[0])


def _bytes_of(value: lldb.SBValue, size: int) -> bytes:
    return (value.GetData().ReadRawData(lldb.SBError(), 0, size) if size else None) or bytes(size)


def create(host: LldbHost) -> Probing:
    return LldbProbing(host)
