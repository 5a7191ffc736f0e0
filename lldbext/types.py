"""C types, through LLDB's formatters."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import lldb

from flightrec.base.errors import UnreadableError
from flightrec.control.tracing.conversions import TypeName, TypePrinter, TypeQuery, is_same_type

if TYPE_CHECKING:
    from flightrec.lldbext.host import LldbHost

_MOST_CHILDREN = 200
_MOST_LEVELS = 20
_KEYWORDS = ("struct", "union", "enum", "class")


class LldbTypePrinter(TypePrinter):
    def __init__(self, host: LldbHost) -> None:
        super().__init__(host)
        self._host = host
        self._types: dict[TypeQuery, lldb.SBType] = {}
        self._moment: object = None

    def size_of(self, query: TypeQuery) -> int | None:
        found = self._type(query)
        return found.GetByteSize() if found.IsValid() else None

    def is_word(self, query: TypeQuery) -> bool:
        flags = self._type(query).GetCanonicalType().GetTypeFlags()
        return bool(flags & (lldb.eTypeIsInteger | lldb.eTypeIsEnumeration))

    def show_bytes(self, query: TypeQuery, data: bytes, count: int | None) -> str:
        target, found = self._host.target, self._type(query)
        contents = lldb.SBData()
        contents.SetDataWithOwnership(
            lldb.SBError(), data, target.GetByteOrder(), target.GetAddressByteSize()
        )
        shape = found if count is None else found.GetArrayType(count)
        return _show(target.CreateValueFromData("value", contents, shape))

    def show_word(self, query: TypeQuery, word: int) -> str:
        size = self._type(query).GetByteSize()
        big = self._host.target.GetByteOrder() == lldb.eByteOrderBig
        data = (word % (1 << 8 * size)).to_bytes(size, "big" if big else "little")
        return self.show_bytes(query, data, None)

    def show_at(self, query: TypeQuery, address: int) -> str:
        target, found = self._host.target, self._type(query)
        place = target.ResolveLoadAddress(address)
        if not target.ReadMemory(place, found.GetByteSize(), lldb.SBError()):
            raise UnreadableError(f"cannot access memory at address {address:#x}")
        return _show(target.CreateValueFromAddress("value", place, found))

    def script_names(self) -> dict[str, object]:
        main = vars(sys.modules["__main__"])
        return {**main, **main.get(f"{self._host.debugger.GetInstanceName()}_dict", {})}

    def _type(self, query: TypeQuery) -> lldb.SBType:
        moment = self._host.moment(), self._host.target.GetNumModules()
        if moment != self._moment:
            self._types, self._moment = {}, moment
        if query not in self._types:
            self._types[query] = self._look_up(query)
        return self._types[query]

    def _look_up(self, query: TypeQuery) -> lldb.SBType:
        base, pointers, dimensions = TypeName.parse(query.name)
        keyword, _, tag = base.partition(" ")
        found = _named(self._host.target, tag if keyword in _KEYWORDS else base, query)
        for _ in range(pointers):
            found = found.GetPointerType()
        for size in dimensions:
            found = found.GetArrayType(size)
        return found


def _named(target: lldb.SBTarget, name: str, query: TypeQuery) -> lldb.SBType:
    """LLDB finds a name in every scope, and cannot look from a statement's."""
    candidates = list(target.FindTypes(name.removeprefix("(anonymous namespace)::")))
    if query.whole:
        same = [each for each in candidates if is_same_type(name, each.GetName())]
        candidates = same or [each for each in candidates if "::" not in each.GetName()]
    elif not query.file:  # the user's own words
        candidates = [each for each in candidates if each.GetName() == name] or candidates
    shapes = {_shape(each): each for each in candidates}
    if len(shapes) != 1 and query.file:
        units = target.FindCompileUnits(lldb.SBFileSpec(query.file, False))
        names = {each.GetName() for each in candidates} or {name}
        shapes = {
            _shape(each): each
            for unit in units
            for each in unit.GetCompileUnit().GetTypes()
            if any(is_same_type(wanted, each.GetName()) for wanted in names)
        }
    return shapes.popitem()[1] if len(shapes) == 1 else lldb.SBType()


def _shape(found: lldb.SBType) -> object:
    """Each file that includes a header has its own copy of the header's types."""
    plain = found.GetCanonicalType()
    members = ((each.GetName(), each.GetType().GetName()) for each in plain.fields)
    constants = (each.GetName() for each in plain.GetEnumMembers())
    return plain.GetName(), plain.GetByteSize(), *members, *constants


def _show(value: lldb.SBValue, level: int = 0) -> str:
    """On one line and in GDB's notation; LLDB's own takes a line for each member."""
    scalar, summary = value.GetValue(), value.GetSummary()
    if value.GetType().IsArrayType():
        summary = _as_text(value)
    if scalar or (summary and not value.IsSynthetic()):
        return " ".join(filter(None, (scalar, summary)))
    if level >= _MOST_LEVELS:
        return "{...}"
    count = value.GetNumChildren(_MOST_CHILDREN + 1)
    members = []
    for child in map(value.GetChildAtIndex, range(min(count, _MOST_CHILDREN))):
        name = child.GetName()
        label = f"{name} = " if name and not name.startswith("[") else ""
        members.append(label + _show(child, level + 1))
    if summary and not members:
        return str(summary)
    return "{" + ", ".join(members) + ("...}" if count > _MOST_CHILDREN else "}")


def _as_text(array: lldb.SBValue) -> str | None:
    """LLDB's own summary of characters needs them to have an address, and a copy has none."""
    element = array.GetType().GetArrayElementType().GetCanonicalType()
    if element.GetUnqualifiedType().GetName() != "char":
        return None
    data = array.GetData().ReadRawData(lldb.SBError(), 0, array.GetByteSize()) or b""
    return '"' + data.partition(b"\0")[0].decode(errors="surrogateescape") + '"'


def create(host: LldbHost) -> TypePrinter:
    return LldbTypePrinter(host)
