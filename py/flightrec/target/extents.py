"""An address space whose pieces lie in a file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target.files import Content

#: In place of an offset: the extent is all zeros, and the file does not store it.
ZEROS = -1


class Extent(NamedTuple):
    """The addresses from `start` up to `end` are in the file from `offset` on."""

    start: int
    end: int
    offset: int
    writable: bool = True

    def starting_at(self, address: int) -> Extent:
        offset = ZEROS if self.offset == ZEROS else self.offset + address - self.start
        return Extent(address, self.end, offset, self.writable)


class Extents:
    """Reads by address. Where extents overlap, the one that starts lower counts."""

    def __init__(self, content: Content, extents: Iterable[Extent], label: str) -> None:
        self._content = content
        self._label = label
        self.held: list[Extent] = []
        for extent in sorted(extents):
            if self.held and extent.start < self.held[-1].end:
                extent = extent.starting_at(self.held[-1].end)
            if extent.offset != ZEROS and extent.end - extent.start > content.size - extent.offset:
                extent = extent._replace(end=extent.start + content.size - extent.offset)
            if extent.start < extent.end:
                self.held.append(extent)
        self._starts = [extent.start for extent in self.held]

    def read(self, address: int, size: int) -> bytes:
        """Return exactly these bytes. Nothing is allocated unless all of them are there."""
        places = []
        index = bisect_right(self._starts, address) - 1
        end = address + size
        while address < end:
            extent = self.held[index] if 0 <= index < len(self.held) else None
            if extent is None or not extent.start <= address < extent.end:
                raise UnreadableError(f"{self._label} does not hold address {address:#x}")
            stop = min(end, extent.end)
            places.append((extent.starting_at(address).offset, stop - address))
            address = stop
            index += 1
        return b"".join(
            [bytes(n) if at == ZEROS else self._content.read(at, n) for at, n in places]
        )
