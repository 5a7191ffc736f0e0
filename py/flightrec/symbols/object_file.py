"""One executable or library, with its separate debug file if it has one."""

from __future__ import annotations

import os
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from elftools.elf.elffile import ELFFile

from flightrec.errors import FlightrecError
from flightrec.memory.binaries import Binary
from flightrec.symbols.demangling import demangle
from flightrec.symbols.lines import LineTable
from flightrec.symbols.location import Location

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
        self._debug_path = _debug_file(binary, sysroot)
        self._lines = LineTable(self._debug_path or binary.path)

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

    @cached_property
    def _symbols(self) -> tuple[list[tuple[int, int, int, int]], bytes]:
        places = [(self._path, ".symtab"), (self._debug_path, ".symtab"), (self._path, ".dynsym")]
        for path, section in places:
            try:
                table = path and _read_symbols(path, section)
            except Exception:  # pyelftools lets all kinds escape from a damaged file
                self.note = f"the symbol table of {path} is damaged, so some names are missing"
                continue
            if table:
                return table
        return [], b""


def _read_symbols(path: str, name: str) -> tuple[list[tuple[int, int, int, int]], bytes] | None:
    """Sorted (address, size, binding, name's offset), and the names."""
    with open(path, "rb") as stream:
        elf = ELFFile(stream)
        section = elf.get_section_by_name(name)
        if section is None or section["sh_type"] == "SHT_NOBITS":
            return None
        data, names = section.data(), elf.get_section(section["sh_link"]).data()
        endian = "<" if elf.little_endian else ">"
    # Unpacked in bulk: pyelftools takes ten seconds over the symbols of a large program.
    if elf.elfclass == 64:
        rows = struct.iter_unpack(endian + "IBxHQQ", data)
    else:
        narrow = struct.iter_unpack(endian + "IIIBxH", data)
        rows = ((text, info, home, start, size) for text, start, size, info, home in narrow)
    # Among aliases the last wins: a global name before a weak one, and that before a local one.
    symbols = sorted(
        (start, size, (0, 2, 1, 2)[info >> 4 & 3], text)
        for text, info, home, start, size in rows
        if home and info & 15 in (_STT_OBJECT, _STT_FUNC)
    )
    return symbols, names


def _debug_file(binary: Binary, sysroot: str | None) -> str | None:
    for path in _debug_places(binary, sysroot):
        try:
            candidate = Binary(path)
        except FlightrecError:
            continue
        candidate.file.close()
        if candidate.build_id == binary.build_id:
            return path
    return None


def _debug_places(binary: Binary, sysroot: str | None) -> Iterator[str]:
    if build_id := binary.build_id:
        for root in filter(None, (sysroot, "/")):
            yield os.path.join(root, f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        directory, name = os.path.split(binary.path)
        name = _debug_link(binary.path) or name + ".debug"
        yield os.path.join(directory, name)
        yield os.path.join(directory, ".debug", name)


def _debug_link(path: str) -> str | None:
    try:
        with open(path, "rb") as stream:
            section = ELFFile(stream).get_section_by_name(".gnu_debuglink")
            return os.fsdecode(section.data().partition(b"\0")[0]) if section else None
    except Exception:  # reading the symbols reports the damage
        return None
