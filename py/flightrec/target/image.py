"""Images of the library's store: ring files, and the snapshots that a program writes itself.

`struct frec_image` in native/store/layout.h is their header. Addresses are the program's own.
"""

from __future__ import annotations

import fcntl
import os
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import ImageInfo, Memory, Region, missing_files
from flightrec.target.binaries import Binaries, Loaded
from flightrec.target.extents import ZEROS, Extent, Extents
from flightrec.target.files import Content, PlainFile
from flightrec.target.thread_names import lock_holders, names_in_proc

MAGIC = b"\x7fflightring\r\n\x1a\xfe\0"
VERSION = 1
RING_FILE, SNAPSHOT = 1, 2
HEADER_FIELDS = "16sIHHQQII2048s"
HEADER_SIZE = struct.calcsize("<" + HEADER_FIELDS)
CHUNK_CHECK = 0x6B6E756863636572
MOST_PIECES = 1 << 20
LARGEST_PIECE = 1 << 40
_STORE_PID = 16
_LONGEST_MAP = 1 << 26
_MAPPING = re.compile(
    rb"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) .(.).. ([0-9a-f]{1,16}) \S+ \d+ *(.*)\n", re.MULTILINE
)


class ImageHeader(NamedTuple):
    endian: str  # "<" or ">"
    version: int
    word_size: int
    store: int
    identity: int
    kind: int
    alignment: int
    parent_file: str


def read_header(content: Content, label: str) -> ImageHeader:
    data = content.read_up_to(0, HEADER_SIZE)
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise FlightrecError(f"{label} is not a ring file")
    if len(data) < HEADER_SIZE:
        raise FlightrecError(f"{label} is truncated inside its header: nothing survives")
    endian = "<" if data[len(MAGIC)] == 4 else ">"
    *fields, parent = struct.unpack(endian + HEADER_FIELDS, data)[2:]
    header = ImageHeader._make([endian, *fields, os.fsdecode(parent.partition(b"\0")[0])])
    if header.version != VERSION:
        raise FlightrecError(
            f"{label} has format version {header.version}, and this flightrec reads version "
            f"{VERSION}: upgrade flightrec"
        )
    is_ring_file = header.kind == RING_FILE and header.alignment in (1 << n for n in range(12, 22))
    if header.word_size not in (4, 8) or not (is_ring_file or header.kind == SNAPSHOT):
        raise FlightrecError(f"the header of {label} is damaged: nothing can be read")
    return header


def chunk_head(word_size: int, endian: str) -> struct.Struct:
    """The start of a `struct frec_chunk`: its own address, its size, and a check of the two."""
    return struct.Struct(endian + ("QQQ" if word_size == 8 else "I4xQQ"))


class ImageMemory(Memory):
    """The store begins at `header.store`; an image has no anchor and no control block."""

    def __init__(
        self,
        path: str,
        exe: str | None = None,
        sysroot: str | None = None,
        content: Content | None = None,
    ) -> None:
        self._binaries = Binaries((), exe, sysroot)
        self._binaries.directories.append(os.path.dirname(path))
        self.path = self.label = path
        self._content = content or PlainFile(path)
        self.header = header = read_header(self._content, path)
        self.image = ImageInfo(
            header.store,
            header.identity,
            header.version,
            header.word_size,
            "little" if header.endian == "<" else "big",
            header.parent_file or None,
        )
        self._load()
        try:
            store = self._extents.read(header.store, _STORE_PID + 4)
        except UnreadableError:
            raise FlightrecError(
                f"{path} is truncated or damaged, and its tables are lost: nothing can be read"
            ) from None
        (self._writer,) = struct.unpack_from(header.endian + "I", store, _STORE_PID)
        self.running = not self.has_ended()
        self._names: dict[int, str] = {}  # kept for threads that end while we watch

    def shows_faults(self) -> bool:
        return self.running or self.header.kind != RING_FILE

    def has_ended(self) -> bool:
        """Whether nothing writes to the file any more.

        The writer's lock shows across pid namespaces; its id serves where it could take none.
        """
        if self.header.kind != RING_FILE or not isinstance(self._content, PlainFile):
            return True
        try:
            fcntl.flock(self._content, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(self._content, fcntl.LOCK_UN)
        except OSError:
            return False
        return not self._writer_maps(os.fstat(self._content.fileno()).st_ino)

    def _writer_maps(self, inode: int) -> bool:
        try:
            with open(f"/proc/{self._writer}/maps", "rb") as maps:
                return any(int(line.split()[4]) == inode for line in maps)
        except OSError:
            return False

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        if self.running:
            found = [names_in_proc(pid, own_pid) for pid in self._likely_writers]
            if not self.has_ended():
                self._names.update(next(filter(None, found), {}))
        return self._names

    @cached_property
    def _likely_writers(self) -> list[int]:
        """By their ids here: the stored id may be another process's, outside its pid namespace."""
        assert isinstance(self._content, PlainFile)
        inode = os.fstat(self._content.fileno()).st_ino
        return lock_holders(inode) or [self._writer] * self._writer_maps(inode)

    def read(self, address: int, size: int) -> bytes:
        try:
            return self._extents.read(address, size)
        except UnreadableError:
            if not self._reload():
                raise
        return self._extents.read(address, size)

    def read_constant(self, address: int, size: int) -> bytes:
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
        return self._binaries.read_constant(address, size)

    def _ends_open_string(self, index: int, address: int) -> bool:
        """A string that a precision bounds is kept without a terminator."""
        if index < 0 or self._strings[index].end != address:
            return False
        return any(self._content.read(self._strings[index].starting_at(address - 1).offset, 1))

    def expect_modules(self, modules: Iterable[tuple[str, int, int, int, str | None]]) -> None:
        self._binaries.learn(Loaded(*module) for module in modules)

    def regions(self) -> Sequence[Region]:
        self._reload()
        return [Region(each.start, each.end, True) for each in self._extents.held]

    def mappings(self) -> Sequence[Region]:
        return self._mappings

    def notes(self) -> Sequence[str]:
        return self._notes + self._missing_files() + self._binaries.notes

    def _missing_files(self) -> list[str]:
        if self.header.kind != RING_FILE:
            return []
        data = self._content.read_up_to(missing_files.OFFSET, missing_files.SIZE)
        return missing_files.describe(data, self.header.endian)

    def close(self) -> None:
        self._content.close()
        self._binaries.close()

    def _load(self) -> None:
        self._notes: list[str] = []
        self._gaps: list[int] = []
        self._size = self._content.size
        self._strings: list[Extent] = []
        self._mappings: list[Region] = []
        extents = self._chunks() if self.header.kind == RING_FILE else self._load_snapshot()
        self._extents = Extents(self._content, extents, self.label)

    def _load_snapshot(self) -> list[Extent]:
        """The store's pieces. Those of %+s strings follow, and then the memory map as text."""
        self._offset = HEADER_SIZE
        store = _layered(self._pieces())
        try:
            self._strings = _layered(iter(sorted(self._pieces())))
            text, ended, _ = self._content.read_up_to(self._offset, _LONGEST_MAP).partition(b"\0")
        except FlightrecError:
            text = ended = b""
        if not ended:
            lost = "the end of its memory map" if text else "its %+s strings or its memory map"
            self._notes.append(f"{self.label} is truncated or damaged: it lacks {lost}")
        self._mappings = [
            Region(int(start, 16), int(end, 16), mode == b"w", os.fsdecode(path), int(at, 16))
            for start, end, mode, at, path in _MAPPING.findall(text)
        ]
        return store

    def _reload(self) -> bool:
        """Take in the chunks that a running program has added, and tell if there were any."""
        if not (self.running and isinstance(self._content, PlainFile)):
            return False
        grown = self._content.refresh_size(self._size + 1) != self._size
        if not grown and not any(map(self._chunk_at, self._gaps)):
            return False
        self._load()
        return True

    def _chunk_at(self, offset: int) -> Extent | None:
        head = chunk_head(self.header.word_size, self.header.endian)
        address, size, check = head.unpack(self._content.read_up_to(offset, 24).ljust(24, b"\0"))
        if size and size % self.header.alignment == 0 and address ^ size ^ CHUNK_CHECK == check:
            return Extent(address, address + size, offset)
        return None

    def _chunks(self) -> Iterator[Extent]:
        # The program takes space before it writes a chunk's head, so there may be gaps.
        offset, in_gap = self.header.alignment, False
        for _ in range(MOST_PIECES):
            if offset >= self._size:
                break
            chunk = self._chunk_at(offset)
            if chunk is not None:
                yield chunk
            elif not in_gap:
                self._gaps.append(offset)
            in_gap = chunk is None
            offset += self.header.alignment if chunk is None else chunk.end - chunk.start
        if offset > self._size:
            self._notes.append(
                f"{self.label} is truncated: it has {self._size:,} of at least {offset:,} bytes"
            )

    def _pieces(self) -> Iterator[Extent]:
        piece = struct.Struct(self.header.endian + "QQQ")
        offset = self._offset
        for _ in range(MOST_PIECES):
            if offset + piece.size > self._size:
                break
            address, size, stored = piece.unpack(self._content.read(offset, piece.size))
            offset += piece.size
            if not size:
                self._offset = offset
                return
            if not stored <= size <= LARGEST_PIECE:
                break
            yield Extent(address, address + stored, offset)
            yield Extent(address + stored, address + size, ZEROS)
            offset += stored
        # The last pieces say how far each ring was valid: without them nothing is sure.
        raise FlightrecError(
            f"{self.label} is a snapshot that is truncated or damaged, and its tables are lost: "
            "copy it again"
        )


def _layered(pieces: Iterator[Extent]) -> list[Extent]:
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
