"""Images of the library's store: ring files, and the snapshots that a program writes itself.

`struct frec_image` in native/store/layout.h is their header. Addresses are the program's own.
"""

from __future__ import annotations

import fcntl
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import ImageInfo, Region, missing_files, proc
from flightrec.target.extents import Extent, Extents
from flightrec.target.file_memory import FileMemory
from flightrec.target.files import Content, PlainFile
from flightrec.target.pieces import MOST_PIECES, Pieces

MAGIC = b"\x7fflightring\r\n\x1a\xfe\0"
VERSION = 2
RING_FILE, SNAPSHOT = 1, 2
HEADER_FIELDS = "16sIHHQQII2048s"
HEADER_SIZE = struct.calcsize("<" + HEADER_FIELDS)
CHUNK_CHECK = 0x6B6E756863636572
_STORE_PID = 16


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
    if not 1 <= header.version <= VERSION:
        raise FlightrecError(
            f"{label} has format version {header.version}, and this flightrec reads up to "
            f"{VERSION}: upgrade flightrec"
        )
    is_ring_file = header.kind == RING_FILE and header.alignment in (1 << n for n in range(12, 22))
    if header.word_size not in (4, 8) or not (is_ring_file or header.kind == SNAPSHOT):
        raise FlightrecError(f"the header of {label} is damaged: nothing can be read")
    return header


def chunk_head(word_size: int, endian: str) -> struct.Struct:
    """The start of a `struct frec_chunk`: its own address, its size, and a check of the two."""
    return struct.Struct(endian + ("QQQ" if word_size == 8 else "I4xQQ"))


class ImageMemory(FileMemory):
    """The store begins at `header.store`; an image has no anchor and no control block."""

    def _read_tables(self) -> None:
        self.header = header = read_header(self._content, self.label)
        self.image = ImageInfo(
            header.store,
            header.identity,
            header.version,
            header.word_size,
            "little" if header.endian == "<" else "big",
            header.parent_file or None,
        )
        self._pieces: Pieces | None = None
        if header.kind == RING_FILE:
            self._read_chunks()
        else:
            self._pieces = Pieces(self._content, HEADER_SIZE, header.endian, self.label)
            self._extents = Extents(self._content, self._pieces.store, self.label)
        try:
            store = self._extents.read(header.store, _STORE_PID + 4)
        except UnreadableError:
            raise FlightrecError(
                f"{self.label} is truncated or damaged, and its tables are lost: "
                "nothing can be read"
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
        mappings = proc.parse_maps(proc.contents(f"/proc/{self._writer}/maps"))
        return any(mapping.inode == inode for mapping in mappings)

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        if self.running:
            found = [proc.thread_names(pid, own_pid) for pid in self._likely_writers]
            if not self.has_ended():
                self._names.update(next(filter(None, found), {}))
        return self._names

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        found = (
            (proc.host_ids(pid, own_pid) for pid in self._likely_writers) if self.running else ()
        )
        return next(filter(None, found), {})

    def _own_places(self) -> list[str]:
        writers = self._likely_writers if self.running else ()
        return [*(f"/proc/{pid}/root" for pid in writers), *super()._own_places()]

    @cached_property
    def _likely_writers(self) -> list[int]:
        """By their ids here: the stored id may be another process's, outside its pid namespace."""
        assert isinstance(self._content, PlainFile)
        inode = os.fstat(self._content.fileno()).st_ino
        return proc.lock_holders(inode) or [self._writer] * self._writer_maps(inode)

    def read(self, address: int, size: int) -> bytes:
        try:
            return self._extents.read(address, size)
        except UnreadableError:
            if not self._reload():
                raise
        return self._extents.read(address, size)

    def read_constant(self, address: int, size: int) -> bytes:
        saved = self._pieces.read_string(address, size) if self._pieces else None
        return self._binaries.read_constant(address, size) if saved is None else saved

    def regions(self) -> Sequence[Region]:
        self._reload()
        return [Region(each.start, each.end, True) for each in self._extents.held]

    def mappings(self) -> Sequence[Region]:
        return self._pieces.mappings if self._pieces else []

    def notes(self) -> Sequence[str]:
        if self._pieces:
            return self._pieces.notes + self._binaries.notes
        data = self._content.read_up_to(missing_files.OFFSET, missing_files.SIZE)
        return self._notes + missing_files.describe(data, self.header.endian) + self._binaries.notes

    def _read_chunks(self) -> None:
        self._notes: list[str] = []
        self._gaps: list[int] = []
        self._size = self._content.size
        self._extents = Extents(self._content, self._chunks(), self.label)

    def _reload(self) -> bool:
        """Take in the chunks that a running program has added, and tell if there were any."""
        if not (self.running and isinstance(self._content, PlainFile)):
            return False
        grown = self._content.refresh_size(self._size + 1) != self._size
        if not grown and not any(map(self._chunk_at, self._gaps)):
            return False
        self._read_chunks()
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
