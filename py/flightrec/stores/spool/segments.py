"""One file of a spool: its frames, its index, and what can be saved from a damaged one."""

from __future__ import annotations

import os
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.shapes import KEY, SIGNED, UNSIGNED, Maybe, checked, parsed
from flightrec.history.model import Key
from flightrec.stores.snapshot import frames
from flightrec.target.files import PlainFile

MAGIC = b"\x89FRSPOOL\r\n\x1a\n"
VERSION = 2
HEADER = MAGIC + struct.pack("<I", VERSION)

#: The process and its recorders; an entry, with its block after it; all entries; their sum.
ABOUT, ENTRY, INDEX, CLOSING = b"PROC", b"BLOK", b"INDX", b"DONE"
LOCK_NAME = "spool.lock"
FINISHED, UNFINISHED = "segment", "unfinished"
#: Among an entry's totals, the sum of all recorders, those that are long gone included.
ALL_RECORDERS = 0

_NAME = re.compile(rf"([0-9]{{10}})\.({FINISHED}|{UNFINISHED})")
_ANY_FRAME = re.compile(b"|".join((ABOUT, ENTRY, INDEX, CLOSING)))
_SEARCH_BYTES = 1 << 20

_ENTRY = (KEY, KEY, [(int, UNSIGNED)], [(int, (UNSIGNED,) * 3)], [KEY], *(UNSIGNED,) * 3)
_CLOSING = {"identity": UNSIGNED, "about": UNSIGNED, "index": UNSIGNED, "sum": list}
_ABOUT = {
    "process": {"identity": UNSIGNED},
    "recorders": [(int, dict)],
    "tweaks": list,
    "notes": [str],
    "attachments": dict,
    "origin_ns": Maybe(SIGNED),
}


def segment_path(directory: str, number: int, state: str) -> str:
    return os.path.join(directory, f"{number:010}.{state}")


def segment_files(directory: str) -> list[tuple[int, str]]:
    """The number and path of each, oldest first.

    A mirror that was updated may have a segment under both names: the finished one counts.
    """
    names = filter(None, map(_NAME.fullmatch, sorted(os.listdir(directory), reverse=True)))
    return sorted({int(name[1]): os.path.join(directory, name[0]) for name in names}.items())


def is_spool(directory: str) -> bool:
    try:
        return bool(segment_files(directory)) or LOCK_NAME in os.listdir(directory)
    except OSError:
        return False


class Entry(NamedTuple):
    """What the index says of a block. Recorders go by their numbers."""

    first: Key
    last: Key
    counts: dict[int, int]
    #: Since the process began, for recorders where that changed: spooled, missed and dropped.
    totals: dict[int, tuple[int, ...]]
    time_breaks: list[Key]
    size: int = 0
    checksum: int = 0
    offset: int = 0

    @property
    def records(self) -> int:
        return sum(self.counts.values())

    def pack(self) -> list[Any]:
        counts, totals = list(self.counts.items()), list(self.totals.items())
        place = self.size, self.checksum, self.offset
        return [self.first, self.last, counts, totals, self.time_breaks, *place]

    @classmethod
    def unpack(cls, stored: Any) -> Entry:
        first, last, counts, totals, breaks, *place = checked(stored, _ENTRY)
        totals = {number: tuple(total) for number, total in totals}
        return cls(tuple(first), tuple(last), dict(counts), totals, [*map(tuple, breaks)], *place)


def sum_of(entries: Sequence[Entry]) -> Entry:
    counts: Counter[int] = Counter()
    totals: dict[int, tuple[int, ...]] = {}
    for entry in entries:
        counts.update(entry.counts)
        totals.update(entry.totals)
    first, last = (entries[0].first, entries[-1].last) if entries else ((0, 0), (0, 0))
    return Entry(first, last, counts, totals, [key for e in entries for key in e.time_breaks])


def pack_ending(offset: int, identity: int, about_at: int, entries: Sequence[Entry]) -> bytes:
    """What finishes a segment that has `offset` bytes so far."""
    index = frames.pack_json_frame(INDEX, [entry.pack() for entry in entries])
    whole = {
        "identity": identity,
        "about": about_at,
        "index": offset,
        "sum": sum_of(entries).pack(),
    }
    return index + frames.pack_json_frame(CLOSING, whole) + frames.pack_trailer(offset + len(index))


class SegmentFile:
    """Opening reads only the closing frame. No descriptor is kept."""

    def __init__(self, path: str) -> None:
        self.path = path
        #: Its index was missing or unreadable, so its frames were walked.
        self.was_walked = False
        self.has_holes = False
        #: After a walk: where its last whole block or description ends.
        self.sound_size = 0
        self.identity = self.about_at = self._index_at = 0
        self._entries: list[Entry] | None = None
        with closing(self._open()) as file:
            header = file.read_up_to(0, len(HEADER))
            self.size = file.size
            try:
                whole = parsed(frames.read_frame(file, frames.closing_offset(file)).data, _CLOSING)
                self.identity, self.about_at = whole["identity"], whole["about"]
                self._index_at, self.sum = whole["index"], Entry.unpack(whole["sum"])
            except UnreadableError:
                self.sum = sum_of(self._walk(file))
        version = int.from_bytes(header[len(MAGIC) :], "little")
        if header.startswith(MAGIC) and len(header) == len(HEADER) and not 1 <= version <= VERSION:
            raise UnreadableError(
                f"{path} is a spool segment of version {version}, and this flightrec reads "
                f"up to {VERSION}: upgrade flightrec, unless the file is damaged"
            )

    def _open(self) -> PlainFile:
        try:
            return PlainFile(self.path)
        except FlightrecError as error:
            if not self.path.endswith(UNFINISHED) or os.path.exists(self.path):
                raise UnreadableError(str(error)) from None
        # Its spooler has finished it, and may do so at any moment, so looking first would not do.
        self.path = self.path.removesuffix(UNFINISHED) + FINISHED
        return self._open()

    def about(self) -> Any:
        """The newest description of the process that is readable."""
        with closing(self._open()) as file:
            try:
                return parsed(frames.read_frame(file, self.about_at).data, _ABOUT)
            except UnreadableError:
                self._walk(file)
            return parsed(frames.read_frame(file, self.about_at).data, _ABOUT)

    def entries(self) -> list[Entry]:
        if self._entries is None:
            with closing(self._open()) as file:
                try:
                    stored = parsed(frames.read_frame(file, self._index_at).data, list)
                    self._entries = list(map(Entry.unpack, stored))
                except UnreadableError:
                    return self._walk(file)
        return self._entries

    def block(self, entry: Entry) -> bytes:
        with closing(self._open()) as file:
            packed = file.read(entry.offset, entry.size)
        if zlib.crc32(packed) != entry.checksum:
            raise UnreadableError("its checksum is wrong")
        return packed

    def _walk(self, file: PlainFile) -> list[Entry]:
        self.was_walked, self._entries = True, []
        offset, has_skipped = len(HEADER), False
        while offset < self.size:
            try:
                frame = frames.read_frame(file, offset)
                end = frame.end
                if frame.kind == ABOUT:
                    self.identity = parsed(frame.data, _ABOUT)["process"]["identity"]
                    self.about_at = offset
                elif frame.kind == ENTRY:
                    entry = Entry.unpack(parsed(frame.data, list))._replace(offset=end)
                    end += entry.size
                    if not frame.end <= end <= self.size:
                        break
                    self._entries.append(entry)
                else:
                    break
                offset = self.sound_size = end
                self.has_holes |= has_skipped
            except UnreadableError:
                offset, has_skipped = next(_frame_starts(file, offset + 1), self.size), True
        return self._entries


def _frame_starts(file: PlainFile, offset: int) -> Iterator[int]:
    for start in range(offset, file.size, _SEARCH_BYTES):
        for found in _ANY_FRAME.finditer(file.read_up_to(start, _SEARCH_BYTES + 3)):
            yield start + found.start()
