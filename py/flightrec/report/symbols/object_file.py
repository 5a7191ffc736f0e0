"""One executable or library, with its separate debug file if it has one."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.report.symbols.demangling import demangle
from flightrec.report.symbols.lines import LineTable
from flightrec.report.symbols.location import Location
from flightrec.target.binaries import Binary
from flightrec.target.elf.symbols import Symbol, SymbolTable

_FRAME_PROLOGUE = re.compile(
    rb"(?:\xf3\x0f\x1e[\xfa\xfb])?\x55\x48?\x89\xe5"  # x86: [endbr;] push bp; mov bp, sp
    rb"|(?:....){1,5}?\xfd..\x91",  # AArch64: add x29, sp, N
    re.DOTALL,
)


class InSymbol(NamedTuple):
    name: str
    offset: int


class ObjectFile:
    """Answers by the file's own addresses. Damage costs names, and leaves a `note`."""

    def __init__(self, binary: Binary, find_debug_file: Callable[[], Binary | None]) -> None:
        self.note: str | None = None
        self._binary = binary
        self._path = binary.path
        self._find_debug_file = find_debug_file  # only when it is needed: it may be a download

    @property
    def debug_path(self) -> str:
        """Of the file that has its debug information, if any has."""
        return (self._find_debug_file() or self._binary).path

    def symbol_at(self, address: int) -> InSymbol | None:
        """The function or variable that covers an address, and how far into it that lies."""
        index = bisect_right(self._symbols, (address + 1,)) - 1
        if self._table is None or index < 0:
            return None
        symbol = Symbol._make(self._symbols[index])  # of several aliases, the highest in rank
        if address - symbol.address >= max(symbol.size, 1):
            return None
        name = self._table.name_of(symbol).partition("@")[0]
        return InSymbol(demangle(name), address - symbol.address)

    def locate(self, address: int, bare: Location) -> Location:
        """Fill in what the file knows."""
        symbol = self.symbol_at(address)
        frames = [
            bare._replace(function=name and demangle(name), file=file, line=line)
            for name, file, line in self._lines.frames_at(address)
        ] or [bare]
        if symbol:  # debug information leaves the scope and parameters out of local C++ names
            frames[-1] = frames[-1]._replace(function=symbol.name)
        return frames[0]._replace(inlined_in=tuple(frames[1:]))

    def keeps_frame_pointer(self, address: int) -> bool:
        symbol = self.symbol_at(address)
        if symbol is None:
            return False
        try:
            prologue = self._binary.read_constant(address - symbol.offset, 24)
        except FlightrecError:
            return False
        return bool(_FRAME_PROLOGUE.match(prologue))

    def source_text(self, path: str, line: int) -> str | None:
        try:
            if not os.path.isfile(path) or os.path.getmtime(path) > os.path.getmtime(self._path):
                return None
            with open(path, encoding="utf-8", errors="replace", newline="\n") as source:
                return next(islice(source, line - 1, None), "").strip()[:200] or None
        except OSError:
            return None

    def close(self) -> None:
        if "_lines" in vars(self):
            self._lines.close()

    @cached_property
    def _lines(self) -> LineTable:
        return LineTable(self.debug_path)

    @cached_property
    def _symbols(self) -> list[tuple[int, int, int, int]]:
        return self._table.by_address() if self._table else []

    @cached_property
    def _table(self) -> SymbolTable | None:
        for binary, section in self._symbol_places():
            try:
                if binary and (table := SymbolTable(binary.elf, section)):
                    return table
            except UnreadableError:
                self.note = f"a symbol table of {self._path} is damaged, so names may be missing"
        return None

    def _symbol_places(self) -> Iterator[tuple[Binary | None, bytes]]:
        yield self._binary, b".symtab"
        yield self._find_debug_file(), b".symtab"
        yield self._binary, b".dynsym"
