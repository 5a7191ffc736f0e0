"""Shows custom conversions, and copied structs and arrays, through a debugger's own printers."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from flightrec.errors import FlightrecError, UsageError
from flightrec.printf import custom
from flightrec.printf.spec import CUT_MARK

if TYPE_CHECKING:
    from flightrec.values import Blob

_LINE_BREAK = re.compile(r"\s*\n\s*")
_TYPE_NAME = re.compile(r"([^*]*?)([* ]*)((?:\[\d{1,9}\] ?)*)")
_QUALIFIER = re.compile(r"\b(const|volatile|restrict|__restrict)\b(?![^<]*>) ?")
_LONGEST_TYPE_NAME = 500
_printer: TypePrinter | None = None


class TypeName(NamedTuple):
    """A type as C spells it, taken apart: debuggers look up only plain names."""

    base: str
    pointers: int = 0
    dimensions: tuple[int, ...] = ()  # the innermost first

    @classmethod
    def parse(cls, text: str) -> TypeName:
        text = " ".join(text[:_LONGEST_TYPE_NAME].encode(errors="replace").decode().split())
        match = _TYPE_NAME.fullmatch(_QUALIFIER.sub("", text))
        if not match:
            return cls(text)
        sizes = [int(size) for size in re.findall(r"\d+", match[3])]
        return cls(match[1], match[2].count("*"), tuple(reversed(sizes)))


class TypePrinter(ABC):
    """A debugger's knowledge of C types. It reads memory and calls nothing in the target."""

    service = "types"

    def __init__(self) -> None:
        global _printer
        _printer = self
        custom.register_blob_printer(self._show_blob)

    @abstractmethod
    def size_of(self, type_name: str) -> int | None:
        """None if the debugger has no such type."""

    @abstractmethod
    def is_word(self, type_name: str) -> bool:
        """Whether an argument of the type is the value itself: a number or an enumeration."""

    @abstractmethod
    def show_bytes(self, type_name: str, data: bytes, count: int | None) -> str:
        """A value made of these bytes; with a count, an array of that many."""

    @abstractmethod
    def show_word(self, type_name: str, word: int) -> str:
        """A number or enumeration that has this value."""

    @abstractmethod
    def show_at(self, type_name: str, address: int) -> str:
        """The object that is at the address now. Raises if it cannot be read."""

    @abstractmethod
    def script_names(self) -> dict[str, object]:
        """The globals of the debugger's Python prompt, where users define formatters."""

    def _show_blob(self, blob: Blob) -> str | None:
        type_name = blob.type_name.removesuffix("[]")
        size = self.size_of(type_name)
        if not size:
            return None
        if type_name == blob.type_name:
            if len(blob.data) != size:
                return None  # it was cut, or the type is not the one that the program had
            return _one_line(self.show_bytes(type_name, blob.data, None))
        count, rest = divmod(len(blob.data), size)
        if (rest and not blob.cut) or (blob.cut and not count):
            return None
        shown = self.show_bytes(type_name, blob.data[: count * size], count) if count else "{}"
        return _one_line(shown) + (CUT_MARK if blob.cut else "")


class TypeFormatter:
    """The formatter of a letter that is bound to a C type."""

    def __init__(self, printer: TypePrinter, type_name: str) -> None:
        self.type_name = type_name
        self._printer = printer
        # "person" and "person *" mean the same, since no word can hold a person.
        self._is_pointer = type_name.endswith("*")
        self._target = type_name.removesuffix("*").strip()
        if not printer.size_of(self._target):
            raise FlightrecError(
                f"the debugger knows no type '{self._target}': "
                "check its spelling, and that the program has debug information"
            )

    def __call__(self, word: int) -> str | None:
        if not self._is_pointer and self._printer.is_word(self._target):
            return _one_line(self._printer.show_word(self._target, word))
        return _one_line(self._printer.show_at(self._target, word)) if word else None


def bind_type(letter: str, c_type: str) -> None:
    """Show `%letter` as the debugger shows a `c_type`.

    The argument is the value of a number or an enumeration, and the address of anything else.
    What an address leads to is shown as it is now, not as it was when it was recorded.
    """
    if _printer is None:
        raise FlightrecError("this needs a debugger: start one with `flightrec gdb PROGRAM`")
    if not c_type.strip():
        raise UsageError("the name of a type is missing")
    custom.register_formatter(letter, TypeFormatter(_printer, c_type.strip()))


def _one_line(text: str) -> str:
    return _LINE_BREAK.sub(" ", text.strip())
