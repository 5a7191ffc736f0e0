"""Looks up a few names in a binary's symbol tables, without unpacking the rest."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from flightrec.base.errors import UnreadableError
from flightrec.target import elf
from flightrec.target.files import PlainFile


class SymbolTables:
    """Empty where the file has none or is damaged, or pyelftools is absent, as in a debugger."""

    def __init__(self, file: PlainFile, header: elf.Header) -> None:
        self._endian = header.endian
        # The name's offset, then the value and the section in the order of this word size.
        self._wide = header.word_size == 8
        self._entry = struct.Struct(header.endian + ("I2xHQ8x" if self._wide else "II6xH"))
        self._tables = list(_read_tables(file))

    def find(self, name: str) -> int | None:
        """The value of `name`, or of a static that the compiler has called `name.SOMETHING`."""
        pattern = re.compile(re.escape(name.encode()) + rb"(?:\.[\w.]+)?\0")
        for entries, names in self._tables:
            for match in pattern.finditer(names):
                key = struct.pack(self._endian + "I", match.start())
                at = -1
                while 0 <= (at := entries.find(key, at + 1)) <= len(entries) - self._entry.size:
                    _, first, second = self._entry.unpack_from(entries, at)
                    section, value = (first, second) if self._wide else (second, first)
                    if at % self._entry.size == 0 and section:
                        return int(value)
        return None


def _read_tables(file: PlainFile) -> Iterator[tuple[bytes, bytes]]:
    try:
        from elftools.common.exceptions import ELFError
        from elftools.elf.elffile import ELFFile
    except ImportError:
        return
    try:
        with open(file.fileno(), "rb", closefd=False) as stream:
            binary = ELFFile(stream)
            for section in binary.iter_sections():
                if section["sh_type"] in ("SHT_SYMTAB", "SHT_DYNSYM"):
                    names = binary.get_section(section["sh_link"])
                    yield (
                        file.read(section["sh_offset"], section["sh_size"]),
                        file.read(names["sh_offset"], names["sh_size"]),
                    )
    except (ELFError, UnreadableError, OSError, OverflowError, ValueError):
        return
