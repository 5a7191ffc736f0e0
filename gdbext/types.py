"""C types, through GDB's printers."""

from __future__ import annotations

import re
import sys
from contextlib import suppress

import gdb

from flightrec.commands.host import Host
from flightrec.tracing.conversions import TypeName, TypePrinter

_MOST_FRAMES = 100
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
    base, pointers, dimensions = TypeName.parse(type_name)
    searches = (search(base) for search in (_named, _in_a_namespace, _in_a_frame))
    found = next((each for each in searches if each is not None), None)
    if found is None:
        return None
    for _ in range(pointers):
        found = found.pointer()
    for size in dimensions:
        found = found.array(size - 1)
    return found


def _named(name: str, *block: gdb.Block) -> gdb.Type | None:
    for spelling in (name, f"struct {name}", f"union {name}", f"enum {name}"):
        with suppress(gdb.error, ValueError):
            return gdb.lookup_type(spelling, *block)
    return None


def _in_a_namespace(name: str) -> gdb.Type | None:
    """A statement names a type as its own scope sees it. Only one candidate is a sure one."""
    if not re.fullmatch(r"[\w:]+", name, re.ASCII):
        return None
    try:
        listing = gdb.execute(f"info types -q ::{name}$", to_string=True)
    except (gdb.error, UnicodeError):
        return None
    candidates = set(re.findall(rf"([\w:]+::{name});$", listing, re.MULTILINE))
    return _named(candidates.pop()) if len(candidates) == 1 else None


def _in_a_frame(name: str) -> gdb.Type | None:
    """GDB has no index of the types that functions define; those on the stack can be searched."""
    with suppress(gdb.error):
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(_MOST_FRAMES):
            if frame is None:
                break
            with suppress(RuntimeError):  # a frame without debug information
                found = _named(name, frame.block())
                if found is not None:
                    return found
            frame = frame.older()
    return None


def _show(value: gdb.Value) -> str:
    return value.format_string(pretty_structs=False, pretty_arrays=False, static_members=False)


def create(host: Host) -> TypePrinter:
    return GdbTypePrinter()
