"""Shows custom conversions, and copied structs and arrays, through a debugger's own printers."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.escaping import escape
from flightrec.base.printf import custom
from flightrec.base.printf.spec import CUT_MARK
from flightrec.base.values import Blob, origin_of
from flightrec.commands.host import Host

_LINE_BREAK = re.compile(r"\s*\n\s*")
_TYPE_NAME = re.compile(r"([^*]*?|.*>[\w:]*)([* ]*)((?:\[\d{1,9}\] ?)*)")
_QUALIFIER = re.compile(r"\b(const|volatile|restrict|__restrict)\b(?![^<]*>) ?")
#: An object of such a type is storage for whatever type the statement names.
_STORAGE = re.compile(r"void|(std::array<)?((un)?signed char|char|std::byte)(, \w+>| ?\[\d+\])?")
_LONGEST_TYPE_NAME = 500
_MOST_TEMPLATES = 5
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


class TypeQuery(NamedTuple):
    """A type to look up: by a name that is `whole`, or as the statement at that place sees it."""

    name: str
    whole: bool = False
    file: str = ""
    line: int = 0


class TypePrinter(ABC):
    """A debugger's knowledge of C types. It reads memory and calls nothing in the target."""

    service = "types"

    def __init__(self, host: Host) -> None:
        global _printer
        _printer = self
        self._note = host.note_once
        self._session = host.session
        custom.register_blob_printer(self._show_blob)

    @property
    def follows_addresses(self) -> bool:
        """Those in an opened source mean nothing in the debugger's target."""
        return not self._session.opened

    @abstractmethod
    def size_of(self, query: TypeQuery) -> int | None:
        """None if the debugger has no such type, or several that differ."""

    @abstractmethod
    def is_word(self, query: TypeQuery) -> bool:
        """Whether an argument of the type is the value itself: a number or an enumeration."""

    @abstractmethod
    def show_bytes(self, query: TypeQuery, data: bytes, count: int | None) -> str:
        """A value made of these bytes; with a count, an array of that many."""

    @abstractmethod
    def show_word(self, query: TypeQuery, word: int) -> str:
        """A number or enumeration that has this value."""

    @abstractmethod
    def show_at(self, query: TypeQuery, address: int) -> str:
        """The object that is at the address now. Raises if it cannot be read."""

    @abstractmethod
    def script_names(self) -> dict[str, object]:
        """The globals of the debugger's Python prompt, where users define formatters."""

    def _show_blob(self, blob: Blob) -> str | None:
        is_array = blob.type_name.endswith("[]")
        why = "the debugger knows no such type, or several"
        for query in _queries_for(blob):
            if not (size := self.size_of(query)):
                continue
            count, rest = divmod(len(blob.data), size)
            if is_array and (count if blob.cut else not rest):
                shown = self.show_bytes(query, blob.data[: count * size], count) if count else "{}"
                return _one_line(shown) + (CUT_MARK if blob.cut else "")
            if len(blob.data) == size and not blob.cut:
                return _one_line(self.show_bytes(query, blob.data, None))
            why = "it was cut at recorder_blob_size" if blob.cut else f"that type has {size} bytes"
        name = origin_of(blob.type_name)[0] or blob.type_name
        self._note(escape(f"a copy of type '{name}' is shown as its bytes in hex: {why}"))
        return None


def _queries_for(blob: Blob) -> list[TypeQuery]:
    """The surest first."""
    exact, file, line = origin_of(blob.type_name)
    spelled = TypeQuery(blob.type_name.removesuffix("[]"), False, file, line)
    if not exact:
        return [spelled]
    own = TypeQuery(exact.replace("{anonymous}", "(anonymous namespace)"), True, file, line)
    if _STORAGE.fullmatch(exact):
        return [spelled, own]
    if local := re.fullmatch(r".*\)(?: const)?::(\w+)", exact.replace("namespace)", "")):
        return [TypeQuery(local[1], False, file, line)]
    return [spelled] if re.search(r"[<(](unnamed|anonymous) (?!namespace)", exact) else [own]


def is_same_type(whole: str, listed: str) -> bool:
    """Whether a debugger's name may be the compiler's, which leaves out default arguments."""
    parts = _canonical(whole).split(">")
    if len(parts) > _MOST_TEMPLATES:
        return _canonical(whole) == _canonical(listed)
    return bool(re.fullmatch("(?:,.*)?>".join(map(re.escape, parts)), _canonical(listed)))


def _canonical(name: str) -> str:
    """GCC says "long unsigned int" and "3" where Clang says "unsigned long" and "3UL"."""

    def in_order(words: re.Match[str]) -> str:
        return "".join(sorted(word for word in words[0].split() if word != "int"))

    name = re.sub(r"(?<=\d)[ULul]+\b|\b__(?:1|cxx11)::", "", name)
    return re.sub(r"\b(?:(?:long|short|unsigned|int)\b ?){2,}", in_order, name).replace(" ", "")


class TypeFormatter:
    """The formatter of a letter that is bound to a C type."""

    def __init__(self, printer: TypePrinter, type_name: str) -> None:
        self.type_name = type_name
        self._printer = printer
        # "person" and "person *" mean the same, since no word can hold a person.
        self._is_pointer = type_name.endswith("*")
        self._target = TypeQuery(type_name.removesuffix("*").strip())
        if not printer.size_of(self._target):
            raise FlightrecError(
                f"the debugger knows no type '{self._target.name}', or several: "
                "check its spelling, and that the program has debug information"
            )

    def __call__(self, word: int) -> str | None:
        if not self._is_pointer and self._printer.is_word(self._target):
            return _one_line(self._printer.show_word(self._target, word))
        if not word or not self._printer.follows_addresses:
            return None
        return _one_line(self._printer.show_at(self._target, word))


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
