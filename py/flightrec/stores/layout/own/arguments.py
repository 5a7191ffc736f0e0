"""Turns a group's stored words into values."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from flightrec.base.errors import UnreadableError
from flightrec.base.values import (
    OVERWRITTEN,
    WITHHELD,
    WITHHELD_TEXT,
    Blob,
    CutText,
    Kind,
    Pointer,
    Text,
    Value,
)
from flightrec.history.model import Extras
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.groups import Group
from flightrec.stores.layout.own.structs import COPY_CUT, COPY_PRESENT
from flightrec.stores.layout.own.tables import Tables, decode, read_string

_CODES = {Kind.INT32: "q", Kind.INT64: "q", Kind.UINT32: "Q", Kind.UINT64: "Q", Kind.DOUBLE: "d"}
_WITHHELD_COPY = WITHHELD_TEXT.encode()
_MOST_CACHED = 1 << 16


class Arguments:
    """Reads arguments, and the permanent strings that they point to."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        # No bound method: a spool has one of these for each slice, and a cycle would outlast it.
        self._constant = lru_cache(maxsize=_MOST_CACHED)(partial(_read_constant, tables))

    def columns(self, group: Group) -> list[Sequence[Value]]:
        return [self._column(group, index) for index in range(len(group.stored.kinds))]

    def _column(self, group: Group, index: int) -> Sequence[Value]:
        stored = group.stored
        kind = stored.kinds[index]
        if kind in _CODES:
            return group.words(index, _CODES[kind])
        words = group.words(index)
        if stored.copied >> index & 1:
            return self._copies(group, index, words)
        if unit := stored.constants.get(index):
            return [self._constant(word, unit) for word in words]
        if kind == Kind.WORD:
            return list(map(partial(stored.site.parsed.value_of_word, index), words))
        return list(map(Pointer, words))

    def _copies(self, group: Group, index: int, words: Sequence[int]) -> list[Value]:
        position, shift, most = (
            structs.COPY_POSITION,
            structs.COPY_LENGTH_SHIFT,
            structs.COPY_MAX_LENGTH,
        )
        places = [(word & position, word >> shift & most) for word in words if word & COPY_PRESENT]
        next_copy = iter(group.lane.copies(places) if places else ()).__next__
        make = self._maker(group, index)
        values: list[Value] = []
        for word in words:
            if not word & COPY_PRESENT:
                values.append(Pointer(word))
            elif (data := next_copy()) is None:
                values.append(OVERWRITTEN)
            elif data == _WITHHELD_COPY:
                values.append(WITHHELD)
            else:
                values.append(make(data, bool(word & COPY_CUT)))
        return values

    def _maker(self, group: Group, index: int) -> Callable[[bytes, bool], Value]:
        if group.stored.kinds[index] == Kind.BLOB:
            return partial(Blob, group.stored.blob_types.get(index, ""))
        if group.stored.wide >> index & 1:
            return lambda data, cut: (CutText if cut else Text)(_wide_text(self._tables, data))
        return lambda data, cut: (CutText if cut else Text)(data, "utf-8", "surrogateescape")

    def extras(self, group: Group) -> list[Extras | None]:
        return [self._extras_at(group, group.lane.position_of(low)) for low in group.field("extra")]

    def _extras_at(self, group: Group, position: int) -> Extras | None:
        abi, size = self._tables.abi, structs.EXTRAS.size
        start = group.lane.peek_bytes(position, size)
        if len(start) < size:
            return None
        head = structs.EXTRAS.unpack(start, abi)
        count = head.frame_count + head.counter_count
        (data,) = group.lane.copies([(position, size + 8 * count)])
        if data is None:
            return None
        words = struct.unpack_from(f"{abi.endian}{count}Q", data, size)
        counters = (number for number in range(32) if head.counter_set >> number & 1)
        return Extras(words[: head.frame_count], tuple(zip(counters, words[head.frame_count :])))


def _wide_text(tables: Tables, data: bytes) -> str:
    return data.decode("utf-32-le" if tables.abi.byte_order == "little" else "utf-32-be", "replace")


def _read_constant(tables: Tables, address: int, unit: int) -> Value:
    if not address:
        return Pointer(0)
    try:
        data = read_string(tables.memory.read_constant, address, unit)
        return Text(_wide_text(tables, data) if unit > 1 else decode(data))
    except UnreadableError:
        tables.note("a %+s string cannot be read, and is shown as its address")
        return Pointer(address)
    finally:
        for note in tables.memory.notes():
            tables.note(note)
