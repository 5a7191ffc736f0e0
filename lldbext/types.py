"""C types, through LLDB's formatters."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import lldb

from flightrec.errors import UnreadableError
from flightrec.tracing.conversions import TypeName, TypePrinter

if TYPE_CHECKING:
    from flightrec.lldbext.host import LldbHost

_MOST_CHILDREN = 200
_MOST_LEVELS = 20
_KEYWORDS = ("struct", "union", "enum", "class")


class LldbTypePrinter(TypePrinter):
    def __init__(self, host: LldbHost) -> None:
        super().__init__()
        self._host = host
        self._types: dict[str, lldb.SBType] = {}
        self._moment: object = None

    def size_of(self, type_name: str) -> int | None:
        found = self._type(type_name)
        return found.GetByteSize() if found.IsValid() else None

    def is_word(self, type_name: str) -> bool:
        flags = self._type(type_name).GetCanonicalType().GetTypeFlags()
        return bool(flags & (lldb.eTypeIsInteger | lldb.eTypeIsEnumeration))

    def show_bytes(self, type_name: str, data: bytes, count: int | None) -> str:
        target, found = self._host.target, self._type(type_name)
        contents = lldb.SBData()
        contents.SetDataWithOwnership(
            lldb.SBError(), data, target.GetByteOrder(), target.GetAddressByteSize()
        )
        shape = found if count is None else found.GetArrayType(count)
        return _show(target.CreateValueFromData("value", contents, shape))

    def show_word(self, type_name: str, word: int) -> str:
        size = self._type(type_name).GetByteSize()
        big = self._host.target.GetByteOrder() == lldb.eByteOrderBig
        data = (word % (1 << 8 * size)).to_bytes(size, "big" if big else "little")
        return self.show_bytes(type_name, data, None)

    def show_at(self, type_name: str, address: int) -> str:
        target, found = self._host.target, self._type(type_name)
        place = target.ResolveLoadAddress(address)
        if not target.ReadMemory(place, found.GetByteSize(), lldb.SBError()):
            raise UnreadableError(f"cannot access memory at address {address:#x}")
        return _show(target.CreateValueFromAddress("value", place, found))

    def script_names(self) -> dict[str, object]:
        main = vars(sys.modules["__main__"])
        return {**main, **main.get(f"{self._host.debugger.GetInstanceName()}_dict", {})}

    def _type(self, type_name: str) -> lldb.SBType:
        moment = self._host.moment(), self._host.target.GetNumModules()
        if moment != self._moment:
            self._types, self._moment = {}, moment
        if type_name not in self._types:
            self._types[type_name] = self._look_up(type_name)
        return self._types[type_name]

    def _look_up(self, type_name: str) -> lldb.SBType:
        base, pointers, dimensions = TypeName.parse(type_name)
        keyword, _, tag = base.partition(" ")
        found = self._host.target.FindFirstType(tag if keyword in _KEYWORDS else base)
        for _ in range(pointers):
            found = found.GetPointerType()
        for size in dimensions:
            found = found.GetArrayType(size)
        return found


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
