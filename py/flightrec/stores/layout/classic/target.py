"""Words and C strings of a target whose word size and byte order are settled."""

from __future__ import annotations

import struct
from functools import lru_cache

from flightrec.base.errors import UnreadableError
from flightrec.base.values import CutText, Text
from flightrec.target import Memory

LONGEST_TEXT = 1 << 16
_PAGE = 4096


class Target:
    def __init__(self, memory: Memory, word_size: int, endian: str) -> None:
        self.memory = memory
        self.word_size = word_size
        self.endian = endian
        self.code = "Q" if word_size == 8 else "I"
        self.text = lru_cache(maxsize=1 << 16)(self._text)

    def pack(self, word: int) -> bytes:
        return struct.pack(self.endian + self.code, word)

    def unpack(self, data: bytes, offset: int, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"{self.endian}{count}{self.code}", data, offset)

    def signed(self, word: int) -> int:
        bits = 8 * self.word_size
        return word - (word >> bits - 1 << bits)

    def words(self, address: int, count: int) -> tuple[int, ...] | None:
        if address <= 0 or address % self.word_size:
            return None
        try:
            return self.unpack(self.memory.read(address, count * self.word_size), 0, count)
        except UnreadableError:
            return None

    def variable(self, name: str) -> int:
        """The word that a symbol names, or 0."""
        words = self.words(self.memory.symbol(name) or 0, 1)
        return words[0] if words else 0

    def _text(self, address: int) -> Text | None:
        """The string there, from a matching binary if need be; None if it cannot be read."""
        data = b""
        step = 256
        while address and len(data) < LONGEST_TEXT and step:
            at = address + len(data)
            try:
                piece = self.memory.read_constant(at, min(step, _PAGE - at % _PAGE))
            except UnreadableError:
                step //= 4  # a segment of a file need not end with a page
                continue
            head, end, _ = piece.partition(b"\0")
            data += head
            if end:
                return Text(data.decode("utf-8", "surrogateescape"))
        return CutText(data.decode("utf-8", "surrogateescape")) if data else None
