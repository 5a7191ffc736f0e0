"""A symbol table, searched for one name or sorted by address."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target.elf import Module
from flightrec.target.elf.sections import read_section

_STT_OBJECT, _STT_FUNC = 1, 2


class Symbol(NamedTuple):
    address: int
    size: int
    #: Among aliases, a global name outranks a weak one, and that a local one.
    rank: int
    name_offset: int


class SymbolTable:
    """Empty if the file lacks the section. Damage raises UnreadableError."""

    def __init__(self, file: Module, section_name: bytes) -> None:
        section = read_section(file, section_name)
        self._entries, self._names = section or (b"", b"")
        self._endian, self._wide = file.header.endian, file.header.word_size == 8
        self._entry = struct.Struct(self._endian + ("IBxHQQ" if self._wide else "IIIBxH"))
        if len(self._entries) % self._entry.size:
            raise UnreadableError("it ends inside a symbol")

    def __bool__(self) -> bool:
        return bool(self._entries)

    def address_of(self, name: str) -> int | None:
        """That of `name`, or of a static that the compiler has called `name.SOMETHING`."""
        for match in re.finditer(re.escape(name.encode()) + rb"(?:\.[\w.]+)?\0", self._names):
            key, at = struct.pack(self._endian + "I", match.start()), -1
            while (at := self._entries.find(key, at + 1)) >= 0:
                if at % self._entry.size == 0:
                    [(_, _, section, address, _)] = self._rows(at, at + self._entry.size)
                    if section:
                        return address
        return None

    def by_address(self) -> list[tuple[int, int, int, int]]:
        """The functions and variables, as bare tuples of `Symbol`: there may be millions."""
        return sorted(
            (address, size, (0, 2, 1, 2)[info >> 4 & 3], name)
            for name, info, section, address, size in self._rows(0, len(self._entries))
            if section and info & 15 in (_STT_OBJECT, _STT_FUNC)
        )

    def name_of(self, symbol: Symbol) -> str:
        start = symbol.name_offset
        return self._names[start : self._names.find(b"\0", start)].decode(errors="replace")

    def _rows(self, start: int, end: int) -> Iterable[tuple[int, int, int, int, int]]:
        rows = self._entry.iter_unpack(self._entries[start:end])
        if self._wide:
            return rows
        return ((name, info, section, address, size) for name, address, size, info, section in rows)
