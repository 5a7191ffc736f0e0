"""Names for locks: `cache.lock`, `server->shards[3].lock`, `((struct job *)0x5a10)->lock`.

A lock keeps its bare address wherever the debug information leaves a doubt.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from flightrec.history.model import Module, Process
from flightrec.report.symbols import Location, Symbolizer
from flightrec.target import Memory

if TYPE_CHECKING:
    from flightrec.report.symbols.heap import Heap
    from flightrec.report.symbols.lock_statements import Field
    from flightrec.report.symbols.shapes import Found
    from flightrec.report.symbols.variables import Variables

T = TypeVar("T")

#: pyelftools holds all of a file's debug information in memory.
_LARGEST_FILE = 512 << 20
_MOST_PLACES = 4


class LockNames:
    """For one process. Without its `memory`, no pointer can be followed."""

    def __init__(self, symbols: Symbolizer, process: Process, memory: Memory | None = None) -> None:
        self.note: str | None = None
        self._symbols, self._process = symbols, process
        self._memory = None if memory is None or memory.image else memory
        self._variables: dict[str, Variables | None] = {}
        self._statics: dict[tuple[Module, int], str] = {}
        self._fields: dict[tuple[str, Location], Field | None] = {}
        self._heaps: dict[object, Heap] = {}

    def static(self, address: int, order: int | None) -> str | None:
        """Of a lock in a static variable."""
        module, file = self._symbols.owner_of(address, order)
        symbol = module and file and file.symbol_at(address - module.bias)
        if not (module and symbol):
            return None
        if (module, address) not in self._statics:

            def path() -> Found | None:
                variables = self._variables_at(address, order)
                shape = variables and variables.shape_at(address - module.bias - symbol.offset)
                return shape.lock_at(symbol.offset) if shape else None

            found = _unless_damaged(path)
            # The compiler numbers the static variables of functions.
            plain = symbol.name.rstrip("0123456789").removesuffix(".")
            name = plain if symbol.name[len(plain) :].startswith(".") else symbol.name
            bare = self._symbols.variable_name(address, order) or name
            self._statics[module, address] = name + found.path if found else bare
        return self._statics[module, address]

    def name(
        self,
        kind: str,
        address: int,
        order: int | None,
        places: Sequence[Location] = (),
        made_at: Location | None = None,
        *,
        in_use: bool = False,
        undestroyed: bool = False,
    ) -> str | None:
        """`places` are the program's lines that used it at that order.

        Pointers tell only what lies there now. So they count if the lock is still `in_use`, or if
        the records show it `undestroyed` since. One that disagrees with the line that it was
        `made_at` may dangle.
        """
        if name := self.static(address, order):
            return name
        places = list(dict.fromkeys(places))[:_MOST_PLACES]
        fields = [each for place in places if (each := self._field(kind, place, order))]
        field = fields[0] if len({(f.path, f.offset) for f in fields}) == 1 else None
        if in_use or undestroyed:
            found = _unless_damaged(partial(self._reached, address, order, places))
            if found and found.lock.lock_kind == kind:
                agrees = bool(field and found.path.endswith((f".{field.path}", f">{field.path}")))
                made = made_at and self._field(kind, made_at, order)
                dangles = made and _last_name(made.path) != _last_name(found.path)
                doubted = fields or dangles or (found.lock.is_standard_class and not in_use)
                if agrees or not doubted:
                    return found.path
        if field and field.owner.spelling:
            return f"(({field.owner.spelling} *){address - field.offset:#x})->{field.path}"
        return None

    def _field(self, kind: str, place: Location, order: int | None) -> Field | None:
        if (kind, place) not in self._fields:
            self._fields[kind, place] = _unless_damaged(
                partial(self._read_line, kind, place, order)
            )
        return self._fields[kind, place]

    def _read_line(self, kind: str, place: Location, order: int | None) -> Field | None:
        from flightrec.report.symbols.lock_statements import locked_field, operands

        line, call = self._symbols.source_text(place, order), place.address - 1
        module, file = self._symbols.owner_of(call, order)
        variables = self._variables_at(call, order) if line and operands(line) else None
        if not (line and module and file and variables):
            return None
        frames = self._symbols.describe(place.address, order).frames
        inlined = [(each.file, each.line) for each in frames].index((place.file, place.line))
        call -= module.bias
        field = locked_field(line, kind, partial(variables.meaning_of, call, inlined))
        for path, number in variables.lines_without_calls(call) if field else ():
            other = file.source_text(path, number) or ""
            if "unlock" not in other and operands(other) not in ([], operands(line)):
                return None
        return field

    def _reached(self, address: int, order: int | None, places: Sequence[Location]) -> Found | None:
        from flightrec.report.symbols.heap import Heap

        process = self._process
        program = [each.start for each in process.modules if each.path == process.program]
        for start in (*(place.address - 1 for place in places), *program) if self._memory else ():
            module, variables = (
                self._symbols.owner_of(start, order)[0],
                self._variables_at(start, order),
            )
            if not (module and variables and self._memory):
                continue
            unit = variables.unit_at(start - module.bias)
            key = module, unit and unit.cu_offset
            if key not in self._heaps:
                statics = variables.statics([start - module.bias])
                loaded = [each._replace(address=each.address + module.bias) for each in statics]
                self._heaps[key] = Heap(self._memory, process, loaded)
            if found := self._heaps[key].lock_at(address):
                return found
        return None

    def _variables_at(self, address: int, order: int | None) -> Variables | None:
        file = self._symbols.owner_of(address, order)[1]
        if file is None:
            return None
        if (path := file.debug_path) not in self._variables:
            from flightrec.report.symbols.variables import Variables

            self._variables[path] = None
            try:
                if os.path.getsize(path) <= _LARGEST_FILE:
                    self._variables[path] = Variables(path)
            except ImportError:
                self.note = "locks in structures have no names without pyelftools: install it"
        return self._variables[path]


def _last_name(path: str) -> str:
    return re.split(r"\W", path)[-1]


def _unless_damaged(work: Callable[[], T | None]) -> T | None:
    try:
        return work()
    except Exception:  # pyelftools meets damage with errors of any kind
        if os.environ.get("FLIGHTREC_DEBUG"):
            raise
        return None
