"""C types, through GDB's printers."""

from __future__ import annotations

import re
import sys
from contextlib import suppress

import gdb

from flightrec.commands.host import Host
from flightrec.control.tracing.conversions import TypeName, TypePrinter, TypeQuery, is_same_type
from flightrec.gdbext.capturing import answer_to

_MOST_FRAMES = 100
_WORD_CODES = (
    gdb.TYPE_CODE_INT,
    gdb.TYPE_CODE_ENUM,
    gdb.TYPE_CODE_FLAGS,
    gdb.TYPE_CODE_BOOL,
    gdb.TYPE_CODE_CHAR,
)

_CODES_WITH_MEMBERS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ENUM)


class GdbTypePrinter(TypePrinter):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._types: dict[TypeQuery, gdb.Type | None] = {}
        for event in (gdb.events.new_objfile, gdb.events.clear_objfiles, gdb.events.stop):
            event.connect(lambda _: self._types.clear())

    def size_of(self, query: TypeQuery) -> int | None:
        if query not in self._types:
            self._types[query] = _look_up(query)
        found = self._types[query]
        return None if found is None else found.sizeof

    def is_word(self, query: TypeQuery) -> bool:
        return self._type(query).strip_typedefs().code in _WORD_CODES

    def show_bytes(self, query: TypeQuery, data: bytes, count: int | None) -> str:
        found = self._type(query)
        return _show(gdb.Value(data, found if count is None else found.array(count - 1)))

    def show_word(self, query: TypeQuery, word: int) -> str:
        return _show(gdb.Value(word).cast(self._type(query)))

    def show_at(self, query: TypeQuery, address: int) -> str:
        value = gdb.Value(address).cast(self._type(query).pointer()).dereference()
        value.fetch_lazy()
        return _show(value)

    def script_names(self) -> dict[str, object]:
        return vars(sys.modules["__main__"])

    def _type(self, query: TypeQuery) -> gdb.Type:
        self.size_of(query)
        found = self._types[query]
        if found is None:
            raise LookupError(f"no type {query.name}")
        return found


def _look_up(query: TypeQuery) -> gdb.Type | None:
    """The name comes from the target, so it is never evaluated as an expression."""
    base, pointers, dimensions = TypeName.parse(query.name)
    blocks = _blocks_at(query.file, query.line)
    if query.whole:
        found = _sole([_wholly_named(base, block) for block in blocks] or [_named(base)])
        found = found or _with_default_arguments(base)
    elif blocks:
        found = _sole([_named(base, block) for block in blocks]) or _anywhere(base)
    elif query.file:
        found = _anywhere(base)
    else:  # the user's own words, which mean what they do in the selected frame
        found = _named(base) or _anywhere(base) or _in_a_frame(base)
    if found is None:
        return None
    for _ in range(pointers):
        found = found.pointer()
    for size in dimensions:
        found = found.array(size - 1)
    return found


def _named(name: str, *block: gdb.Block) -> gdb.Type | None:
    keyword, _, tag = name.rpartition(" ")
    if block and keyword in ("", "struct", "union", "enum"):  # lookup_type ignores a tag's block
        if not keyword:
            with suppress(gdb.error):
                return gdb.lookup_type(tag, *block)
        with suppress(gdb.error):
            symbol = gdb.lookup_symbol(tag, block[0], gdb.SYMBOL_STRUCT_DOMAIN)[0]
            if symbol and symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF:
                return symbol.type
    for spelling in (name, f"struct {name}", f"union {name}", f"enum {name}"):
        with suppress(gdb.error, ValueError):
            return gdb.lookup_type(spelling, *block)
    return None


def _wholly_named(name: str, block: gdb.Block) -> gdb.Type | None:
    """Clang's name for a function's own type has no scope, like that of a global one."""
    found = _named(name, block)
    is_namespaces = found is not None and (found.name or "").endswith(f"::{name}")
    return _named(name, block.static_block or block) if is_namespaces else found


def _blocks_at(file: str, line: int) -> list[gdb.Block]:
    """The scopes of a statement: one for each template instance and inlined copy."""
    if not line or not re.fullmatch(r"[\w/.][\w/.+ -]*", file):
        return []
    try:
        places = gdb.decode_line(f"'{file}':{line}")[1] or ()
        blocks = [gdb.block_for_pc(place.pc) for place in places if place.pc]
    except (gdb.error, RuntimeError):
        return []
    return [block for block in blocks if block is not None]


def _sole(candidates: list[gdb.Type | None]) -> gdb.Type | None:
    """Each file that includes a header has its own copy of the header's types."""
    known = {_shape(found): found for found in candidates if found is not None}
    return known.popitem()[1] if len(known) == 1 else None


def _shape(found: gdb.Type) -> object:
    plain = found.strip_typedefs()
    members = plain.fields() if plain.code in _CODES_WITH_MEMBERS else ()
    return str(plain), plain.sizeof, *((each.name, str(each.type)) for each in members)


def _anywhere(name: str) -> gdb.Type | None:
    """Without the statement's scope, only one candidate is a sure one."""
    if not re.fullmatch(r"[\w:]+", name, re.ASCII):
        return _named(name)
    scoped = set(re.findall(rf"([\w:]+::{name});$", _listing(f"::{name}$"), re.MULTILINE))
    return _sole([_named(each) for each in (name, *scoped)])


def _with_default_arguments(name: str) -> gdb.Type | None:
    template = re.match(r"[\w:]+<", name, re.ASCII)
    listing = _listing(f"^{template[0]}") if template else ""
    listed = set(re.findall(r"\t(.*);$", listing, re.MULTILINE))
    return _sole([_named(each) for each in listed if is_same_type(name, each)])


def _listing(pattern: str) -> str:
    try:
        return answer_to(f"info types -q {pattern}")
    except (gdb.error, UnicodeError):
        return ""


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
    return GdbTypePrinter(host)
