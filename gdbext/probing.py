"""Probes, as GDB breakpoints that never stop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile

import gdb

from flightrec.commands.host import Host
from flightrec.errors import FlightrecError
from flightrec.execution.probing import Hit, Placed, Probing
from flightrec.gdbext.execution import setting, thread_id
from flightrec.values import Lost, Pointer, Text, Value

_INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
_REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
_LONGEST_ARRAY = 256


class _Probe(gdb.Breakpoint):
    def __init__(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> None:
        super().__init__(location, internal=True)
        self._expressions = expressions
        self._on_hit = on_hit
        self._repeats: dict[tuple[int, int], bool] = {}

    def stop(self) -> bool:
        if gdb.current_recording() and "Replay mode" in gdb.execute("info record", to_string=True):
            return False  # this pass has been recorded already
        frame = gdb.selected_frame()
        if self._is_repeat(frame.pc()):
            return False
        place = frame.find_sal()
        with setting("may-call-functions", "off"):
            values = [_evaluate(expression) for expression in self._expressions]
        file, line = (place.symtab.filename, place.line) if place.symtab else (None, None)
        thread = gdb.selected_thread()
        self._on_hit(Hit(thread.inferior.pid, thread_id(thread), file, line, frame.name(), values))
        return False

    def _is_repeat(self, pc: int) -> bool:
        """A line has a location in each of its blocks, as a macro makes them. The first counts."""
        key = gdb.selected_inferior().pid, pc
        if key not in self._repeats:
            earlier = [each.address for each in getattr(self, "locations", ()) if each.address < pc]
            function = _function_at(pc)
            self._repeats[key] = bool(function) and function in map(_function_at, earlier)
        return self._repeats[key]


def _function_at(pc: int) -> tuple[int, int] | None:
    """The extent of the function there, or of one inlined call of it."""
    with suppress(RuntimeError):
        block = gdb.block_for_pc(pc)
        while block is not None and block.function is None:
            block = block.superblock
        if block is not None:
            return block.start, block.end
    return None


class GdbProbing(Probing):
    def place(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> Placed:
        places: Sequence[gdb.Symtab_and_line] = ()
        with suppress(gdb.error):
            rest, found = gdb.decode_line(location)
            places = () if rest else found or ()
        probe = _Probe(location, expressions, on_hit)
        try:
            for expression in expressions if places else ():
                probe.condition = expression  # GDB parses it in the location's scope
        except gdb.error as error:
            probe.delete()
            raise FlightrecError(f"'{expression}' cannot be read at {location}: {error}") from None
        if places:
            probe.condition = None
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


def _evaluate(expression: str) -> Value:
    try:
        value = gdb.parse_and_eval(expression)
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
        return Pointer(int(value))
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof == 1:
        characters = (int(value[index]) & 0xFF for index in range(min(kind.sizeof, _LONGEST_ARRAY)))
        return Text(bytes(takewhile(bool, characters)).decode("utf-8", "surrogateescape"))
    if (kind.tag or "").startswith("std::__cxx11::basic_string<char,"):
        return Pointer(int(value["_M_dataplus"]["_M_p"]))
    return Text(" ".join(value.format_string().split()))


def create(_: Host) -> Probing:
    return GdbProbing()
