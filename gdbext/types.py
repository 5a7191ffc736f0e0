"""C types, through GDB's printers."""

from __future__ import annotations

import sys

import gdb

from flightrec.commands.host import Host
from flightrec.tracing.conversions import TypePrinter

_WORD_CODES = (
    gdb.TYPE_CODE_INT,
    gdb.TYPE_CODE_ENUM,
    gdb.TYPE_CODE_FLAGS,
    gdb.TYPE_CODE_BOOL,
    gdb.TYPE_CODE_CHAR,
)


class GdbTypePrinter(TypePrinter):
    def __init__(self) -> None:
        super().__init__()
        self._types: dict[str, gdb.Type | None] = {}
        for event in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.stop):
            event.connect(lambda _: self._types.clear())

    def size_of(self, type_name: str) -> int | None:
        if type_name not in self._types:
            self._types[type_name] = _look_up(type_name)
        found = self._types[type_name]
        return None if found is None else found.sizeof

    def is_word(self, type_name: str) -> bool:
        return self._type(type_name).strip_typedefs().code in _WORD_CODES

    def show_bytes(self, type_name: str, data: bytes, count: int | None) -> str:
        found = self._type(type_name)
        return _show(gdb.Value(data, found if count is None else found.array(count - 1)))

    def show_word(self, type_name: str, word: int) -> str:
        return _show(gdb.Value(word).cast(self._type(type_name)))

    def show_at(self, type_name: str, address: int) -> str:
        value = gdb.Value(address).cast(self._type(type_name).pointer()).dereference()
        value.fetch_lazy()
        return _show(value)

    def script_names(self) -> dict[str, object]:
        return vars(sys.modules["__main__"])

    def _type(self, type_name: str) -> gdb.Type:
        self.size_of(type_name)
        found = self._types[type_name]
        if found is None:
            raise LookupError(f"no type {type_name}")
        return found


def _look_up(type_name: str) -> gdb.Type | None:
    """The name comes from the target, so it is never evaluated as an expression."""
    name = type_name.rstrip("* ")
    for spelling in (name, f"struct {name}", f"union {name}", f"enum {name}"):
        try:
            found = gdb.lookup_type(spelling)
        except (gdb.error, UnicodeError):
            continue
        for _ in range(type_name.count("*", len(name))):
            found = found.pointer()
        return found
    return None


def _show(value: gdb.Value) -> str:
    return value.format_string(pretty_structs=False, pretty_arrays=False, static_members=False)


def create(host: Host) -> TypePrinter:
    return GdbTypePrinter()
