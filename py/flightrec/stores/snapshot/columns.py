"""Columns of numbers and argument values, as a JSON outline and bytes that compress well."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from operator import sub
from typing import Any

from flightrec.base.shapes import UNSIGNED, checked, malformed
from flightrec.base.values import Blob, CutText, Lost, Pointer, Text, TypeSpelling, Value, origin_of

#: In the order in which a value of any other class is tried against them.
_TYPES: dict[type, str] = {
    Pointer: "pointer",
    int: "integer",
    float: "real",
    CutText: "cut text",
    Text: "text",
    str: "text",
    Blob: "blob",
    Lost: "lost",
}
_COPIES = ("text", "cut text", "blob")
REDACTED = Lost("redacted")
#: Beyond any number of a program's, and small enough to become a float.
_MOST_BITS = 256
#: The shape of what `origin_of` gives.
TYPE_ORIGIN = (str, str, UNSIGNED)

#: What follows the first word of an outline.
_NUMBER_OUTLINES: dict[str, tuple[object, ...]] = {
    "steps": (),
    "signed": (),
    "unsigned": (),
    "same": (object,),
    "list": (list,),
}
_VALUE_OUTLINES: dict[str, tuple[object, ...]] = {
    "integer": (list,),
    "pointer": (list,),
    "real": (),
    "lost": ([str],),
    "blob": ([(str, UNSIGNED, object)],),
    "text": (list, UNSIGNED),
    "cut text": (list, UNSIGNED),
}


class ColumnWriter:
    """Each method appends a column's bytes to `data`, and returns its outline."""

    def __init__(self, *, redact: bool = False) -> None:
        self.data = bytearray()
        self._redact = redact

    def numbers(self, column: Sequence[Any]) -> list[Any]:
        """Integers of any size, or None."""
        if column.count(column[0]) == len(column):
            return ["same", column[0]]
        try:
            if len(column) > 8 and column[0] <= column[1] <= column[2] <= column[3] <= column[-1]:
                self._words("q", list(map(sub, column, chain((0,), column))))
                return ["steps"]
            signed = min(column) < 0
            self._words("q" if signed else "Q", column)
        except (TypeError, struct.error):
            return ["list", list(column)]
        return ["signed" if signed else "unsigned"]

    def values(self, column: Sequence[Value]) -> list[Any]:
        names = {kind: _type_name(kind) for kind in set(map(type, column))}
        kinds = sorted(set(names.values()))
        if self._redact and any(kind in _COPIES for kind in kinds):
            return self.values([REDACTED if names[type(v)] in _COPIES else v for v in column])
        if len(kinds) == 1:
            return self._uniform(kinds[0], column)
        tags = [kinds.index(names[type(value)]) for value in column]
        outline = ["mixed", self.numbers(tags)]
        for tag, kind in enumerate(kinds):
            outline.append(self._uniform(kind, [v for v, t in zip(column, tags) if t == tag]))
        return outline

    def _uniform(self, kind: str, column: Sequence[Any]) -> list[Any]:
        if kind in ("integer", "pointer"):
            return [kind, self.numbers(list(map(int, column)))]
        if kind == "real":
            self._words("d", column)
            return [kind]
        if kind == "lost":
            return [kind, [value.reason for value in column]]
        if kind == "blob":
            self.data += b"".join(value.data for value in column)
            blobs = [[value.type_name, len(value.data), value.cut] for value in column]
            return [kind, blobs, [origin_of(value.type_name) for value in column]]
        lengths = self.numbers(list(map(len, column)))
        joined = "".join(column).encode("utf-8", "surrogatepass")
        self.data += joined
        return [kind, lengths, len(joined)]

    def _words(self, code: str, column: Sequence[Any]) -> None:
        # All the first bytes, then all the second ones: the high ones make long runs.
        packed = struct.pack(f"<{len(column)}{code}", *column)
        for plane in range(8):
            self.data += packed[plane::8]


class ColumnReader:
    """Undoes `ColumnWriter`, in the same order. Bad input raises UnreadableError."""

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self._data = data
        self._offset = offset

    def numbers(self, outline: Any, count: int, *, optional: bool = False) -> list[Any]:
        form = _form_of(outline, _NUMBER_OUTLINES)
        if form == "steps":
            return list(accumulate(self._words("q", count)))
        if form in ("signed", "unsigned"):
            return list(self._words("q" if form == "signed" else "Q", count))
        given = [outline[1]] if form == "same" else outline[1]
        if not set(map(type, given)) <= ({int, type(None)} if optional else {int}):
            raise malformed("a number is not one")
        if any(each and each.bit_length() > _MOST_BITS for each in given):
            raise malformed("a number is absurd")
        return _exactly(given * count if form == "same" else given, count)

    def values(self, outline: Any, count: int) -> list[Any]:
        if checked(outline, list)[:1] != ["mixed"] or len(outline) < 2:
            return self._uniform(outline, count)
        tags = self.numbers(outline[1], count)
        parts = [self._uniform(part, tags.count(tag)) for tag, part in enumerate(outline[2:])]
        if sum(map(len, parts)) != count:
            raise malformed("a value is of no kind")
        return list(interleave(tags, [iter(part) for part in parts]))

    def _uniform(self, outline: Any, count: int) -> list[Any]:
        kind = _form_of(outline, _VALUE_OUTLINES)
        if kind == "integer":
            return self.numbers(outline[1], count)
        if kind == "pointer":
            return list(map(Pointer, self.numbers(outline[1], count)))
        if kind == "real":
            return list(self._words("d", count))
        if kind == "lost":
            return _exactly(list(map(Lost, outline[1])), count)
        if kind == "blob":
            origins = checked(outline[2], [TYPE_ORIGIN]) if outline[2:] else [()] * count
            blobs = [
                Blob(TypeSpelling.of(name, *origin), self._take(size), bool(cut))
                for (name, size, cut), origin in zip(outline[1], origins)
            ]
            return _exactly(blobs, count)
        make = Text if kind == "text" else CutText
        ends = list(accumulate(self.numbers(outline[1], count)))
        try:
            joined = self._take(outline[2]).decode("utf-8", "surrogatepass")
        except UnicodeDecodeError:
            raise malformed("a string is not UTF-8") from None
        if ends and ends[-1] != len(joined):
            raise malformed("the lengths of the strings do not add up")
        return [make(joined[start:end]) for start, end in zip(chain((0,), ends), ends)]

    def _take(self, size: int) -> bytes:
        data = self._data[self._offset : self._offset + size]
        if len(data) != size:
            raise malformed("a column is short")
        self._offset += size
        return data

    def _words(self, code: str, count: int) -> tuple[Any, ...]:
        packed = bytearray(8 * count)
        for plane in range(8):
            packed[plane::8] = self._take(count)
        return struct.unpack(f"<{count}{code}", packed)


def interleave(tags: Sequence[int], parts: Sequence[Iterator[Any]]) -> Iterator[Any]:
    """For each tag, the next item of the part that it names."""
    return map(next, map(parts.__getitem__, tags))


def _form_of(outline: Any, forms: dict[str, tuple[object, ...]]) -> str:
    (form,) = checked(checked(outline, list)[:1], (str,))
    if form not in forms:
        raise malformed("a column is of no known kind")
    checked(outline[1 : 1 + len(forms[form])], forms[form])
    return str(form)


def _type_name(kind: type) -> str:
    return _TYPES.get(kind) or next(name for base, name in _TYPES.items() if issubclass(kind, base))


def _exactly(column: list[Any], count: int) -> list[Any]:
    if len(column) != count:
        raise malformed("a column has the wrong length")
    return column
