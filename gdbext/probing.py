"""Probes, as GDB breakpoints that never stop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.base.values import Lost, Pointer, Text, Value
from flightrec.commands.host import Host
from flightrec.control.execution.probing import LONGEST_ARRAY, Hit, Placed, Probing
from flightrec.gdbext.execution import setting, thread_id
from flightrec.gdbext.inlined import evaluate_in, function_of, scope_at

_INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
_REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


class _Spot(NamedTuple):
    """What is known of one address of a probe."""

    file: str | None
    line: int | None
    name: str | None
    is_repeat: bool = False
    #: A block of an inlined function for which GDB has made no frame.
    hidden_scope: gdb.Block | None = None

    def is_valid(self) -> bool:
        return self.hidden_scope is None or self.hidden_scope.is_valid()


class _Probe(gdb.Breakpoint):
    def __init__(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> None:
        super().__init__(location, internal=True)
        self._expressions = expressions
        self._on_hit = on_hit
        self._spots: dict[tuple[int, int], _Spot] = {}

    def stop(self) -> bool:
        if gdb.current_recording() and "Replay mode" in gdb.execute("info record", to_string=True):
            return False  # this pass has been recorded already
        frame, thread = gdb.selected_frame(), gdb.selected_thread()
        pid = thread.inferior.pid
        key = pid, frame.pc()
        if key not in self._spots or not self._spots[key].is_valid():
            self._spots[key] = self._spot_of(frame)
        spot = self._spots[key]
        if not spot.is_repeat:
            with setting("may-call-functions", "off"):
                values = [_evaluate(each, spot.hidden_scope, frame) for each in self._expressions]
            self._on_hit(Hit(pid, thread_id(thread), spot.file, spot.line, spot.name, values))
        return False

    def _spot_of(self, frame: gdb.Frame) -> _Spot:
        pc, shown = frame.pc(), frame.find_sal()
        unknown = (shown.symtab.filename, shown.line) if shown.symtab else (None, None)
        sources = {each.address: each.source or unknown for each in getattr(self, "locations", ())}
        file, line = sources.setdefault(pc, unknown)
        scopes = {at: scope_at(at, self.location or "", sources[at]) for at in sources if at <= pc}
        scope = scopes.pop(pc)
        function = function_of(scope)
        if function is None:
            return _Spot(file, line, frame.name())
        # A line has a location in each of its blocks, as a macro makes them. The first counts.
        is_repeat = function in map(function_of, scopes.values())
        if function == function_of(frame.block()):
            return _Spot(file, line, frame.name(), is_repeat)
        return _Spot(file, line, function.name, is_repeat, scope)


class GdbProbing(Probing):
    def place(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> Placed:
        places: Sequence[gdb.Symtab_and_line] = ()
        with suppress(gdb.error):
            rest, found = gdb.decode_line(location)
            places = () if rest else found or ()
        if places:
            _check(location, expressions)
        probe = _Probe(location, expressions, on_hit)
        named = (f"{p.symtab.filename}:{p.line}" if p.symtab else f"{p.pc:#x}" for p in places)
        # GDB 13 tells where a breakpoint really is, after the function's prologue.
        exact = [
            f"{each.source[0]}:{each.source[1]}"
            for each in getattr(probe, "locations", ())
            if each.source
        ]
        return Placed(list(dict.fromkeys(exact or named)), probe.delete)

    def module_count(self) -> int:
        return len(gdb.objfiles())


def _check(location: str, expressions: Sequence[str]) -> None:
    """GDB parses a condition in each scope of the location, and warns of those that do not fit."""
    trial = gdb.Breakpoint(location, internal=True)
    try:
        for expression in expressions:
            one_line = expression.replace("\n", " ")
            gdb.execute(f"condition -- {trial.number} {one_line}", to_string=True)
    except gdb.error as error:
        raise FlightrecError(f"'{expression}' cannot be read at {location}: {error}") from None
    finally:
        trial.delete()


def _evaluate(expression: str, hidden_scope: gdb.Block | None, frame: gdb.Frame) -> Value:
    try:
        if hidden_scope is None:
            value = gdb.parse_and_eval(expression)
        else:
            value = evaluate_in(hidden_scope, frame, expression)
        return Lost("optimized out") if value.is_optimized_out else _plain(value)
    except gdb.MemoryError:
        return Lost("unreadable")
    except gdb.error as error:
        if "optimized out" in str(error):
            return Lost("optimized out")
        return Lost("needs a call" if "may-call-functions" in str(error) else "unavailable")


def _plain(value: gdb.Value) -> Value:
    if value.type.strip_typedefs().code in _REFERENCES:
        value = value.referenced_value()
    kind = value.type.strip_typedefs()
    if kind.code in _INTEGERS:
        return int(value)
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value)
    if kind.code == gdb.TYPE_CODE_PTR:
        # One to an object that exists only in the debug information reads as null.
        is_synthetic = not int(value) and "synthetic" in str(value)
        return Lost("optimized out") if is_synthetic else Pointer(int(value))
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof == 1:
        characters = (int(value[index]) & 0xFF for index in range(min(kind.sizeof, LONGEST_ARRAY)))
        return Text(bytes(takewhile(bool, characters)).decode("utf-8", "surrogateescape"))
    if (kind.tag or "").startswith("std::__cxx11::basic_string<char,"):
        return _plain(value["_M_dataplus"]["_M_p"])
    return Text(" ".join(value.format_string().split()))


def create(_: Host) -> Probing:
    return GdbProbing()
