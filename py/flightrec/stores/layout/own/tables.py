"""Reads the store's small structures through a cache: each read may be a trip to a debugger."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator
from types import SimpleNamespace

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own.structs import Abi, Structure
from flightrec.target import Memory

_PAGE = 4096
MOST_LISTED = 1 << 20
MOST_TEXT = 1 << 20


def decode(data: bytes) -> str:
    """A NUL-terminated field as text."""
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")


def read_string(read: Callable[[int, int], bytes], address: int, unit: int = 1) -> bytes:
    """A C string, without reading on into a page that it does not reach."""
    data = bytearray()
    while len(data) < MOST_TEXT:
        start = len(data) - len(data) % unit
        data += read(address + len(data), 256 - (address + len(data)) % 256)
        end = data.find(bytes(unit), start)
        while end >= 0 and end % unit:
            end = data.find(bytes(unit), end + 1)
        if end >= 0:
            return bytes(data[:end])
    return bytes(data)


class Tables:
    """The store's names and lists in one target."""

    def __init__(self, memory: Memory, abi: Abi, note: Callable[[str], None]) -> None:
        self.memory = memory
        self.abi = abi
        self.note = note
        #: The store's field of that name.
        self.file_error = 0
        self._pages: dict[int, bytes] = {}

    def forget(self) -> None:
        """A running process may have added to a page since it was read."""
        self._pages.clear()

    def read(self, address: int, size: int) -> bytes:
        start = address - address % _PAGE
        try:
            pages = [self._page(page) for page in range(start, address + size, _PAGE)]
        except UnreadableError:  # a truncated core may hold part of a page
            return bytes(self.memory.read(address, size))
        return b"".join(pages)[address - start : address - start + size]

    def _page(self, address: int) -> bytes:
        if address not in self._pages:
            self._pages[address] = bytes(self.memory.read(address, _PAGE))
        return self._pages[address]

    def structure(self, shape: Structure, address: int) -> SimpleNamespace:
        last = next(reversed(shape.offsets))
        size = shape.size if shape.size < 256 else shape.offsets[last] + 8
        return shape.unpack(self.read(address, size), self.abi)

    def uncached(self, shape: Structure, address: int) -> SimpleNamespace:
        """As it is now, in a running process."""
        return shape.unpack(self.memory.read(address, shape.size), self.abi)

    def pointers(self, address: int, count: int) -> list[int]:
        rows = struct.iter_unpack(self.abi.endian + self.abi.pointer, self.read(address, 8 * count))
        return [pointer for (pointer,) in rows]

    def text(self, address: int) -> str:
        return decode(read_string(self.read, address)) if address else ""

    def value(self, entry: SimpleNamespace) -> int:
        """A recorder's or tweak's value: the program's own where it can be read."""
        try:
            data = self.read(entry.value, self.abi.word_size) if entry.value else None
        except UnreadableError:
            data = None
        if data is None:
            return int(entry.last_value)
        return int(struct.unpack(self.abi.endian + ("q" if len(data) == 8 else "i"), data)[0])

    def records_outside_file(self, lane: SimpleNamespace) -> int:
        """Those of a lane that a full disk kept out of the ring file that is being read."""
        if not (self.file_error and self.memory.image):
            return 0
        try:
            self.memory.read(lane.slots, 1)
        except UnreadableError:
            cause = os.strerror(min(self.file_error, 4095))
            self.note(f"the ring file could not grow ({cause}): some rings were in memory only")
            return max(int(lane.head - lane.spent), 0)
        return 0

    def walk(
        self, shape: Structure, address: int, what: str
    ) -> Iterator[tuple[int, SimpleNamespace]]:
        """The nodes of a list, as far as it is sound."""
        seen: set[int] = set()
        while address:
            if address in seen or len(seen) >= MOST_LISTED or address % 8:
                self.note(f"the list of {what} is damaged; some may be missing")
                return
            seen.add(address)
            try:
                node = self.structure(shape, address)
            except UnreadableError:
                self.note(f"the list of {what} leads to unreadable memory; some may be missing")
                return
            yield address, node
            address = node.next
