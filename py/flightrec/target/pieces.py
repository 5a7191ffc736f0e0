"""What follows the header in a snapshot from `flightrec_save`: native/self_dump/snapshot.c.

A snapshot from `save` holds records, not memory: stores/snapshot reads that.
"""

from __future__ import annotations

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from flightrec.base.errors import FlightrecError
from flightrec.target.extents import ZEROS, Extent
from flightrec.target.files import Content
from flightrec.target.proc import parse_maps

MOST_PIECES = 1 << 20
_LARGEST_PIECE = 1 << 40
_LONGEST_MAP = 1 << 26


class Pieces:
    """The store's pieces, then those of %+s strings, and then the memory map as text."""

    def __init__(self, content: Content, offset: int, endian: str, label: str) -> None:
        self._content, self._offset, self._label = content, offset, label
        self._head = struct.Struct(endian + "QQQ")
        self.store = _layered(self._next_list())
        self._strings: list[Extent] = []
        self.notes: list[str] = []
        try:
            self._strings = _layered(sorted(self._next_list()))
            text, ended, _ = content.read_up_to(self._offset, _LONGEST_MAP).partition(b"\0")
        except FlightrecError:
            text = ended = b""
        if not ended:
            lost = "the end of its memory map" if text else "its %+s strings or its memory map"
            self.notes.append(f"{label} is truncated or damaged: it lacks {lost}")
        self.mappings = [mapping.region for mapping in parse_maps(text)]

    def read_string(self, address: int, size: int) -> bytes | None:
        """Bytes of a %+s string, with zeros after its end. None if none was saved there."""
        data = b""
        index = bisect_right(self._strings, (address, 1 << 65)) - 1
        while 0 <= index < len(self._strings) and len(data) < size:
            string, at = self._strings[index], address + len(data)
            if not string.start <= at < string.end:
                break
            data += self._content.read(string.starting_at(at).offset, min(string.end - at, size))
            index += 1
        if data or self._ends_open_string(index, address):
            return data[:size].ljust(size, b"\0")
        return None

    def _ends_open_string(self, index: int, address: int) -> bool:
        """A string that a precision bounds is kept without a terminator."""
        if index < 0 or self._strings[index].end != address:
            return False
        return any(self._content.read(self._strings[index].starting_at(address - 1).offset, 1))

    def _next_list(self) -> Iterator[Extent]:
        offset = self._offset
        for _ in range(MOST_PIECES):
            if offset + self._head.size > self._content.size:
                break
            address, size, stored = self._head.unpack(self._content.read(offset, self._head.size))
            offset += self._head.size
            if not size:
                self._offset = offset
                return
            if not stored <= size <= _LARGEST_PIECE:
                break
            yield Extent(address, address + stored, offset)
            yield Extent(address + stored, address + size, ZEROS)
            offset += stored
        # The last pieces say how far each ring was valid: without them nothing is sure.
        raise FlightrecError(
            f"{self._label} is a snapshot that is truncated or damaged, and its tables are lost: "
            "copy it again"
        )


def _layered(pieces: Iterable[Extent]) -> list[Extent]:
    """What shows when each piece is laid over those before it."""
    shown: list[Extent] = []
    for piece in pieces:
        if piece.start == piece.end:
            continue
        low = high = bisect_left(shown, (piece.start,))
        low -= low > 0 and shown[low - 1].end > piece.start
        while high < len(shown) and shown[high].start < piece.end:
            high += 1
        parts = [piece]
        if low < high and shown[low].start < piece.start:
            parts.insert(0, shown[low]._replace(end=piece.start))
        if low < high and shown[high - 1].end > piece.end:
            parts.append(shown[high - 1].starting_at(piece.end))
        shown[low:high] = parts
    return shown
