"""Convenience variables and `list`, in LLDB."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Mapping

import lldb

from flightrec.base.values import Pointer
from flightrec.control.cursor.companion import LINES_BEFORE, Companion, Variable, text_bytes
from flightrec.lldbext.callbacks import call_at_stops
from flightrec.lldbext.host import LldbHost
from flightrec.lldbext.memory import endian_of, is_core
from flightrec.lldbext.probing import without_running

_LONGEST_TEXT = 1023
_LISTED = 2 * LINES_BEFORE + 1


class LldbCompanion(Companion):
    def __init__(self, host: LldbHost) -> None:
        self._host = host
        self._published: set[str] = set()
        self._followed: list[lldb.SBTarget] = []

    def on_each_stop(self, action: Callable[[], None]) -> None:
        target = self._host.target
        if target.IsValid() and target not in self._followed and not is_core(target.GetProcess()):
            self._followed.append(target)
            call_at_stops(target, action)

    def publish(self, variables: Mapping[str, Variable]) -> None:
        target = self._any_target()
        self._published |= variables.keys()
        # LLDB cannot delete a variable, nor declare it again with another type. This renames it.
        for name in self._published:
            target.CreateValueFromExpression("$__flightrec_old", f"${name}")
        self._published = set(variables)
        if not variables:
            return
        options = without_running()
        options.SetLanguage(lldb.eLanguageTypeC_plus_plus)
        order = endian_of(target)
        statements = (_declaration(f"${name}", value, order) for name, value in variables.items())
        target.EvaluateExpression("".join(statements), options)

    def source_path(self, file: str, line: int) -> str | None:
        if os.path.isabs(file) and os.path.isfile(file):
            return file
        name = lldb.SBFileSpec(os.path.basename(file), False)
        units = self._host.target.FindCompileUnits(name)
        tail = os.path.normpath(file).replace("../", "")
        for context in units:
            unit = context.GetCompileUnit()
            for path in (unit.GetFileSpec().fullpath, _mapped(unit)):
                ending = os.path.basename(tail) if units.GetSize() == 1 else tail
                if path and path.endswith(ending) and os.path.isfile(path):
                    return str(path)
        return None

    def aim_list(self, file: str, path: str, line: int) -> None:
        # `list` shows the lines that follow the last ones shown. Line numbers are 32 bits and wrap,
        # so those may lie before the file's start; only 0 and -1 have other meanings.
        before = max(line - LINES_BEFORE, 1) - _LISTED
        before = (-2 if before in (0, -1) else before) % 2**32
        self._any_target().GetSourceManager().DisplaySourceLinesWithLineNumbers(
            lldb.SBFileSpec(path, False), before, 0, _LISTED - 1, "", lldb.SBStream()
        )

    def _any_target(self) -> lldb.SBTarget:
        """Without a program, as for a source that is open, expressions use the dummy target."""
        target = self._host.target
        return target if target.IsValid() else self._host.debugger.GetDummyTarget()


def _mapped(unit: lldb.SBCompileUnit) -> str | None:
    """Line entries have target.source-map applied; the unit's own name has not."""
    return unit.GetLineEntryAtIndex(0).GetFileSpec().fullpath  # type: ignore[no-any-return]


def _declaration(name: str, value: Variable, order: str) -> str:
    """Numbers only: the interpreter cannot copy a string, and no text can act as code."""
    if isinstance(value, str):
        data = text_bytes(value)[:_LONGEST_TEXT] + b"\0"
        return f"char {name}[{len(data)}];" + _stores(name, data, order)
    if isinstance(value, float):
        return f"double {name};" + _stores(f"&{name}", struct.pack(order + "d", value), order)
    if isinstance(value, Pointer):
        return f"void *{name} = (void *){int(value)}ULL;"
    sign = "unsigned " if value >= 2**63 else ""
    return f"{sign}long long {name} = {value % 2**64}ULL;"


def _stores(address: str, data: bytes, order: str) -> str:
    """The last bytes go one by one, as LLDB 14 would print an array's padding."""
    whole = len(data) - len(data) % 8
    return "".join(
        f"((unsigned long long *){address})[{index}] = {word}ULL;"
        for index, (word,) in enumerate(struct.iter_unpack(order + "Q", data[:whole]))
    ) + "".join(f"((char *){address})[{at}] = {data[at]};" for at in range(whole, len(data)))


def create(host: LldbHost) -> Companion:
    return LldbCompanion(host)
