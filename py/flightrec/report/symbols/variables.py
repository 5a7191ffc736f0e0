"""A file's variables and their types. pyelftools is slow, so few units are ever parsed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from flightrec.report.symbols.lines import Dwarf, file_name, value_of
from flightrec.report.symbols.shapes import Shape, Shapes, is_c, own_name, scopes_of

_OP_ADDR, _OP_ADDRX = 0x03, 0xA1
#: So many bytes of units are searched for pointers, beside the units that use the lock.
_MOST_SEARCHED = 1 << 20
_LIBRARY_SPACES = ("std", "__gnu_cxx")


class Variable(NamedTuple):
    name: str
    address: int
    shape: Shape


class Variables(Dwarf):
    """Addresses are the file's own."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._shapes = Shapes()
        self._order: Any = "little" if self._info.config.little_endian else "big"

    def shape_at(self, address: int) -> Shape | None:
        """Of the static variable that begins there."""
        for unit in self._units_naming(address):
            for entries in (_outside_functions(unit.get_top_DIE()), unit.iter_DIEs()):
                for entry in entries:
                    if entry.tag == "DW_TAG_variable" and self._address_of(entry) == address:
                        return self._shapes.of(entry)
        return None

    def statics(self, code: Iterable[int]) -> Iterator[Variable]:
        """Those of the units that hold this code, and of the file's first units."""
        units = {unit.cu_offset: unit for unit in filter(None, map(self.unit_at, code))}
        for unit in self._info.iter_CUs():
            if unit.cu_offset + unit.size > _MOST_SEARCHED:
                break
            units.setdefault(unit.cu_offset, unit)
        for unit in units.values():
            for entry in _outside_functions(unit.get_top_DIE()):
                if entry.tag == "DW_TAG_variable" and (address := self._address_of(entry)):
                    declared = _origin(entry)
                    name = "::".join([*scopes_of(declared), own_name(declared)])
                    yield Variable(name, address, self._shapes.of(entry))

    def meaning_of(self, address: int, inlined: int, name: str) -> Shape | None:
        """A variable's type in the code at an address, so many inlined frames further out."""
        unit = self.unit_at(address)
        functions = list(self._scopes(unit.get_top_DIE(), address)) if unit else []
        if inlined >= len(functions):
            return None
        function = functions[-1 - inlined]
        abstract = _origin(function, ("DW_AT_abstract_origin",))
        known = [*_locals(function), *(_locals(abstract) if abstract is not function else ())]

        named = [each for each in known if own_name(_origin(each)) == name]
        if not named and is_c(unit):
            statics = (e for e in unit.get_top_DIE().iter_children() if e.tag == "DW_TAG_variable")
            named = [each for each in statics if own_name(_origin(each)) == name]
        shapes = set(map(self._shapes.of, named))
        if len(shapes) > 1:
            return Shape(self._shapes, function, "other")
        return shapes.pop() if shapes else None

    def lines_without_calls(self, address: int) -> set[tuple[str, int]]:
        """In the function there. An optimiser may have joined such a line's call with another's."""
        unit = self.unit_at(address)
        function = next(self._scopes(unit.get_top_DIE(), address))
        inside = list(_descendants(function))
        returns = [
            value_of(each, "DW_AT_call_return_pc") or value_of(each, "DW_AT_low_pc")
            for each in inside
            if str(each.tag).endswith("call_site")
        ]
        if not returns:  # only optimised code lists its calls
            return set()
        program = self._info.line_program_for_CU(unit)
        rows = (entry.state for entry in program.get_entries() if entry.state)
        places = {(row.file, row.line) for row in rows if self._covers(function, row.address)}
        places |= {(value_of(e, "DW_AT_call_file"), value_of(e, "DW_AT_call_line")) for e in inside}
        lines = {(file_name(unit, program, file), line) for file, line in places if line}
        calling = (frame for each in filter(None, returns) for frame in self.frames_at(each - 1))
        return lines - {(frame.file, frame.line) for frame in calling}

    def _units_naming(self, address: int) -> Iterator[Any]:
        """A search of the raw bytes tells which units may."""
        info = self._info
        word = address.to_bytes(info.config.default_address_size, self._order)
        for offset in _places(info.debug_info_sec, bytes([len(word) + 1, _OP_ADDR]) + word):
            yield info.get_CU_containing(offset)
        for offset in _places(info.debug_addr_sec, word):
            bases = ((value_of(u.get_top_DIE(), "DW_AT_addr_base"), u) for u in info.iter_CUs())
            before = [(base, unit) for base, unit in bases if base is not None and base <= offset]
            if before:
                yield max(before, key=lambda each: each[0])[1]

    def _address_of(self, entry: Any) -> int | None:
        code = value_of(entry, "DW_AT_location")
        if not isinstance(code, list) or not code:
            return None
        if code[0] == _OP_ADDR and len(code) == 1 + entry.cu["address_size"]:
            return int.from_bytes(bytes(code[1:]), self._order)
        if code[0] == _OP_ADDRX and all(byte > 127 for byte in code[1:-1]):
            index = sum((byte & 127) << 7 * place for place, byte in enumerate(code[1:]))
            return int(self._info.get_addr(entry.cu, index))
        return None


def _places(section: Any, wanted: bytes) -> Iterator[int]:
    data, at = section.stream.getvalue() if section else b"", -1
    while (at := data.find(wanted, at + 1)) >= 0:
        yield at


def _origin(
    entry: Any, links: Iterable[str] = ("DW_AT_abstract_origin", "DW_AT_specification")
) -> Any:
    for link in links:
        if link in entry.attributes:
            entry = entry.get_DIE_from_attribute(link)
    return entry


def _outside_functions(parent: Any) -> Iterator[Any]:
    for entry in parent.iter_children():
        if entry.tag != "DW_TAG_namespace":
            yield entry
        elif own_name(entry) not in _LIBRARY_SPACES:
            yield from _outside_functions(entry)


def _locals(scope: Any) -> Iterator[Any]:
    """Of all its blocks: after optimisation, their addresses do not tell which one is meant."""
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_lexical_block":
            yield from _locals(entry)
        elif entry.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter"):
            yield entry


def _descendants(parent: Any) -> Iterator[Any]:
    for entry in parent.iter_children():
        yield entry
        yield from _descendants(entry)
