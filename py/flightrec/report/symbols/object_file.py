"""One executable or library, with its separate debug file if it has one."""

from __future__ import annotations

import os
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.report.symbols.demangling import demangle
from flightrec.report.symbols.lines import LineTable
from flightrec.report.symbols.location import Location
from flightrec.report.symbols.sections import read_section
from flightrec.target.binaries import Binary
from flightrec.target.elf import Header

_STT_OBJECT, _STT_FUNC = 1, 2
_FRAME_PROLOGUE = re.compile(
    rb"(?:\xf3\x0f\x1e[\xfa\xfb])?\x55\x48?\x89\xe5"  # x86: [endbr;] push bp; mov bp, sp
    rb"|(?:....){1,5}?\xfd..\x91",  # AArch64: add x29, sp, N
    re.DOTALL,
)


class ObjectFile:
    """Answers by the file's own addresses. Damage costs names, and leaves a `note`."""

    def __init__(self, binary: Binary, sysroot: str | None) -> None:
        self.note: str | None = None
        self._binary = binary
        self._path = binary.path
        self._debug = _debug_file(binary, sysroot)
        self._lines = LineTable((self._debug or binary).path)

    def symbol_at(self, address: int) -> tuple[str, int] | None:
        """The function or variable that covers an address, and how far into it that lies."""
        symbols, names = self._symbols
        index = bisect_right(symbols, (address + 1,)) - 1
        if index < 0:
            return None
        start, size, _, name = symbols[index]
        if address - start >= max(size, 1):
            return None
        text = names[name : names.find(b"\0", name)].decode(errors="replace")
        return demangle(text.partition("@")[0]), address - start

    def locate(self, address: int, bare: Location) -> Location:
        """Fill in what the file knows."""
        symbol = self.symbol_at(address)
        frames = [
            bare._replace(function=name and demangle(name), file=file, line=line)
            for name, file, line in self._lines.frames_at(address)
        ] or [bare]
        if symbol:  # debug information leaves the scope and parameters out of local C++ names
            frames[-1] = frames[-1]._replace(function=symbol[0])
        return frames[0]._replace(inlined_in=tuple(frames[1:]))

    def keeps_frame_pointer(self, address: int) -> bool:
        symbol = self.symbol_at(address)
        if symbol is None:
            return False
        try:
            return bool(_FRAME_PROLOGUE.match(self._binary.read_constant(address - symbol[1], 24)))
        except FlightrecError:
            return False

    def source_text(self, path: str, line: int) -> str | None:
        try:
            if not os.path.isfile(path) or os.path.getmtime(path) > os.path.getmtime(self._path):
                return None
            with open(path, encoding="utf-8", errors="replace", newline="\n") as source:
                return next(islice(source, line - 1, None), "").strip()[:200] or None
        except OSError:
            return None

    def close(self) -> None:
        self._lines.close()
        if self._debug:
            self._debug.file.close()

    @cached_property
    def _symbols(self) -> tuple[list[tuple[int, int, int, int]], bytes]:
        places = [(self._binary, b".symtab"), (self._debug, b".symtab"), (self._binary, b".dynsym")]
        for binary, name in places:
            try:
                if binary and (section := read_section(binary, name)):
                    return _sorted_symbols(section[0], binary.header), section[1]
            except UnreadableError:
                self.note = f"a symbol table of {self._path} is damaged, so names may be missing"
        return [], b""


def _sorted_symbols(data: bytes, header: Header) -> list[tuple[int, int, int, int]]:
    """(address, size, binding, name's offset). In bulk, as large programs have millions."""
    if len(data) % (24 if header.word_size == 8 else 16):
        raise UnreadableError("it ends inside a symbol")
    if header.word_size == 8:
        rows = struct.iter_unpack(header.endian + "IBxHQQ", data)
    else:
        narrow = struct.iter_unpack(header.endian + "IIIBxH", data)
        rows = ((text, info, home, start, size) for text, start, size, info, home in narrow)
    # Among aliases the last wins: a global name before a weak one, and that before a local one.
    return sorted(
        (start, size, (0, 2, 1, 2)[info >> 4 & 3], text)
        for text, info, home, start, size in rows
        if home and info & 15 in (_STT_OBJECT, _STT_FUNC)
    )


def _debug_file(binary: Binary, sysroot: str | None) -> Binary | None:
    for path in _debug_places(binary, sysroot):
        try:
            candidate = Binary(path)
        except FlightrecError:
            continue
        if candidate.build_id == binary.build_id:
            return candidate
        candidate.file.close()
    return None


def _debug_places(binary: Binary, sysroot: str | None) -> Iterator[str]:
    if build_id := binary.build_id:
        for root in filter(None, (sysroot, "/")):
            yield os.path.join(root, f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        directory, name = os.path.split(binary.path)
        name = _debug_link(binary) or name + ".debug"
        yield os.path.join(directory, name)
        yield os.path.join(directory, ".debug", name)


def _debug_link(binary: Binary) -> str | None:
    try:
        section = read_section(binary, b".gnu_debuglink")
    except UnreadableError:  # reading the symbols reports the damage
        return None
    return os.fsdecode(section[0].partition(b"\0")[0]) if section else None
