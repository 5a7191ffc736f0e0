"""The arguments of a record, beyond plain integers and floats."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple, Union


class Kind(IntEnum):
    """An argument's C type, as `enum flightrec_kind` has it."""

    WORD = 0  # unknown: only the conversion says how to read it
    INT32 = 1
    UINT32 = 2
    INT64 = 3
    UINT64 = 4
    DOUBLE = 5
    POINTER = 6
    BLOB = 7


class Pointer(int):
    """An address. For a string conversion: a string that was not copied or cannot be read."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"{self:#x}"


class Text(str):
    """A string's bytes, decoded as UTF-8 with surrogateescape."""

    __slots__ = ()


class CutText(Text):
    """The beginning of a string that was longer than the library copies."""

    __slots__ = ()


class TypeSpelling(str):
    """A type's name as a statement spells it, with what tells it from others of that name."""

    #: The whole name of the object's own type, or of its elements, if the compiler gave one.
    exact = ""
    file = ""
    line = 0

    @classmethod
    def of(cls, name: str, exact: str = "", file: str = "", line: int = 0) -> TypeSpelling:
        made = cls(name)
        made.exact, made.file, made.line = exact, file, line
        return made


def origin_of(type_name: str) -> tuple[str, str, int]:
    """The arguments of `TypeSpelling.of` after the name."""
    spelling = type_name if isinstance(type_name, TypeSpelling) else TypeSpelling()
    return spelling.exact, spelling.file, spelling.line


class Blob(NamedTuple):
    """A copied struct or array. An array's type name ends in "[]"."""

    type_name: str
    data: bytes
    cut: bool = False


class Lost(NamedTuple):
    """An argument that is not there: "overwritten", "redacted" or "withheld"."""

    reason: str


OVERWRITTEN = Lost("overwritten")
#: A secret. The library stores a copy of this text in its place: see native/store/withheld.h.
WITHHELD, WITHHELD_TEXT = Lost("withheld"), "<withheld>"


Value = Union[int, float, Pointer, Text, Blob, Lost]
