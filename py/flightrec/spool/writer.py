"""Adds a running program's slices to a spool, and keeps that within its limits."""

from __future__ import annotations

import base64
import fcntl
import os
import time
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from flightrec.errors import FlightrecError, UnreadableError
from flightrec.history.model import Key
from flightrec.layout.v1.slices import Slice
from flightrec.layout.v1.tailing import Tail
from flightrec.snapshot import description
from flightrec.spool import segments
from flightrec.spool.blocks import pack_block
from flightrec.spool.segments import FINISHED, UNFINISHED, Entry, SegmentFile, segment_path

_SEGMENT_BYTES = 16 << 20
_SEGMENT_SECONDS = 3600.0
#: Under a limit there are about this many segments, so that each removal costs a small share.
_SEGMENTS_IN_LIMIT = 8
_BLOCK_SLOTS = 1 << 14
_BYTES_PER_SLOT = 32  # after compression, at a guess that errs high
_ENDING_BYTES_PER_BLOCK = 64
_LOCK_ATTEMPTS = 5
#: Readers of the open segment see threads, modules and locks as they were at most this long ago.
_DESCRIPTION_SECONDS = 2.0


class Limits(NamedTuple):
    size: int | None = None
    age_seconds: float | None = None
    segment_size: int | None = None


class _Kept(NamedTuple):
    path: str
    size: int
    written: float


class SpoolWriter:
    """Holds the directory's lock until it is closed. Failures to write are OSErrors."""

    def __init__(self, directory: str, tail: Tail, limits: Limits, tell: Callable[[str], None]):
        self.spooled = self.removed = 0
        #: The last record that is safely in the spool.
        self.last: Key | None = None
        self._directory, self._tail, self._limits, self._tell = directory, tail, limits, tell
        share = limits.size // _SEGMENTS_IN_LIMIT if limits.size else _SEGMENT_BYTES
        self._segment_bytes = min(
            limits.segment_size or min(share, _SEGMENT_BYTES), limits.size or 1 << 62
        )
        age = limits.age_seconds / _SEGMENTS_IN_LIMIT if limits.age_seconds else _SEGMENT_SECONDS
        self._segment_seconds = min(age, _SEGMENT_SECONDS)
        self.block_slots = min(max(self._segment_bytes // _BYTES_PER_SLOT, 64), _BLOCK_SLOTS)
        self._file = -1
        self._size = self._about_at = self._described = self._number = 0
        self._opened = self._next_description = 0.0
        self._about = b""
        self._entries: list[Entry] = []
        self._totals: dict[int, tuple[int, ...]] = {}
        self._origin_ns: int | None = None
        self._kept: list[_Kept] = []
        self._lock = _lock(directory)
        try:
            self._take_over()
        except BaseException:
            self.close()
            raise

    # ------------------------------------------------------------ what an earlier spooler left

    def _take_over(self) -> None:
        given: dict[int, int] = {}
        for number, path in segments.segment_files(self._directory):
            self._number = number
            try:
                segment = SegmentFile(path)
            except UnreadableError:
                with suppress(OSError):
                    self._keep(path)
                continue
            if path.endswith(UNFINISHED) and not self._mend(segment):
                continue
            self._keep(segment.path)
            if segment.identity == self._tail.process.identity and segment.sum.counts:
                self.last = max(self.last or (0, 0), segment.sum.last)
                given.update((which, total[0]) for which, total in segment.sum.totals.items())
                with suppress(UnreadableError):
                    self._origin_ns = segment.about().get("origin_ns")
        if self.last:
            self._tail.resume(self.last, given)
            self._tell(f"going on after record {self.last[0]}, the last in {self._directory}")

    def _keep(self, path: str) -> None:
        status = os.stat(path)
        self._kept.append(_Kept(path, status.st_size, status.st_mtime))

    def _mend(self, segment: SegmentFile) -> bool:
        """Finishes a segment whose spooler could not; false if nothing of it is left."""
        path, count = segment.path, sum(segment.sum.counts.values())
        self._tell(
            f"{path} was left unfinished by a spooler that was killed or could not write: "
            f"{count:,} records in it are whole, and are kept"
        )
        if not count:
            os.unlink(path)
            self._number -= 1
            return False
        if segment.was_walked:
            end = segment.sound_size
            self._make_room(end, spare=0)  # the disk may be full
            with open(path, "r+b") as file:
                file.truncate(end)
                file.seek(end)
                file.write(
                    segments.pack_ending(end, segment.identity, segment.about_at, segment.entries())
                )
        segment.path = path.removesuffix(UNFINISHED) + FINISHED
        os.rename(path, segment.path)
        return True

    # ------------------------------------------------------------ writing

    def add(self, kept: Slice) -> None:
        block = pack_block(kept)
        counts: Counter[int] = Counter()
        for piece in kept.pieces:
            counts[piece.recorder] += piece.records
        if self._entries and self._size + len(block) > self._segment_bytes:
            self.finish()
        if self._file < 0:
            self._begin()
        if self._described != len(self._tail.recorders):
            self._describe()
        breaks = self._time_breaks(kept)
        entry = Entry(
            kept.first, kept.last, counts, self._new_totals(), breaks, len(block), zlib.crc32(block)
        )
        self._append(segments.json_frame(segments.ENTRY, entry.pack()) + block)
        self._entries.append(entry._replace(offset=self._size - len(block)))
        self.spooled += sum(counts.values())
        self.last = kept.last

    def tend(self) -> None:
        """Applies the age limit, and keeps the description fresh; to be called often."""
        now = time.monotonic()
        if self._file >= 0 and now - self._opened > self._segment_seconds:
            self.finish()
        if self._file >= 0 and now > self._next_description:
            self._describe()
        self._make_room(0, spare=not self._entries)

    def finish(self) -> None:
        """Gives the open segment its index and its final name."""
        if self._file < 0:
            return
        path = segment_path(self._directory, self._number, UNFINISHED)
        if self._entries:
            self._describe()  # threads and modules may have come, or a fault
            identity = self._tail.process.identity or 0
            self._append(segments.pack_ending(self._size, identity, self._about_at, self._entries))
            finished = segment_path(self._directory, self._number, FINISHED)
            os.rename(path, finished)
            self._kept.append(_Kept(finished, self._size, time.time()))
        else:
            os.unlink(path)
        os.close(self._file)
        self._file, self._size, self._entries = -1, 0, []

    def conclude(self) -> None:
        """Stores the last counts, which may have risen after the last record, and finishes."""
        if self._entries:
            last = self._entries[-1]
            self._entries[-1] = last._replace(totals={**last.totals, **self._new_totals()})
        self.finish()

    def close(self) -> None:
        for descriptor in (self._file, self._lock):
            if descriptor >= 0:
                os.close(descriptor)
        self._file = self._lock = -1

    def _begin(self) -> None:
        self._number += 1
        path = segment_path(self._directory, self._number, UNFINISHED)
        # Like a core, it holds the program's strings.
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._opened, self._described, self._totals = time.monotonic(), -1, {}
        self._about = b""
        self._append(segments.HEADER)

    def _append(self, data: bytes) -> None:
        more = len(data) + _ENDING_BYTES_PER_BLOCK * len(self._entries)
        self._make_room(more, spare=not self._entries)
        try:
            done = 0
            while done < len(data):
                done += os.pwrite(self._file, memoryview(data)[done:], self._size + done)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file, self._size)
            raise
        self._size += len(data)

    def _describe(self) -> None:
        """Stores the description if it has changed."""
        tail, at = self._tail, self._size
        about: dict[str, Any] = {
            "process": description.pack_process(tail.process),
            "recorders": [
                [number, description.pack_recorder(each, 0, each.argument_names)]
                for number, each in tail.numbered.items()
            ],
            "tweaks": [description.pack_tweak(tweak) for tweak in tail.tweaks],
            "notes": tail.notes,
            "attachments": {n: base64.b64encode(d).decode() for n, d in tail.attachments().items()},
            "origin_ns": self._origin_ns,
        }
        frame = segments.json_frame(segments.ABOUT, about)
        if frame != self._about:
            self._append(frame)
            self._about, self._about_at = frame, at
        self._described = len(tail.recorders)
        self._next_description = time.monotonic() + _DESCRIPTION_SECONDS

    def _new_totals(self) -> dict[int, tuple[int, ...]]:
        changed: dict[int, tuple[int, ...]] = {}
        for number, recorder in self._tail.numbered.items():
            tally = self._tail.tally(recorder)
            total = tally.kept, tally.overwritten, tally.dropped
            if tally.written and self._totals.get(number) != total:
                changed[number] = self._totals[number] = total
        return changed

    def _time_breaks(self, kept: Slice) -> list[Key]:
        """The first record after each step of the wall clock."""
        origins = {segment.origin_ns for segment in kept.clock}
        if self._origin_ns is None and len(origins) == 1:
            (self._origin_ns,) = origins
        breaks = []
        if origins != {self._origin_ns}:
            for record in self._tail.history_of(kept).records():
                origin_ns = (record.time_ns or 0) - record.elapsed_ns
                if origin_ns in origins and origin_ns != self._origin_ns:
                    breaks += [] if self._origin_ns is None else [record.key]
                    self._origin_ns = origin_ns
        return breaks

    # ------------------------------------------------------------ limits

    def _make_room(self, more: int, spare: int) -> None:
        """Spares so many segments: the newest records tell a later spooler where to go on."""
        size, age = self._limits.size, self._limits.age_seconds
        while len(self._kept) > spare:
            oldest = self._kept[0]
            is_over = size and sum(each.size for each in self._kept) + self._size + more > size
            if not (is_over or (age and time.time() - oldest.written > age)):
                return
            with suppress(FileNotFoundError):
                os.unlink(oldest.path)
            del self._kept[0]
            self.removed += 1


def _lock(directory: str) -> int:
    if os.path.exists(directory) and not os.path.isdir(directory):
        raise FlightrecError(f"{directory} is a file: a spool needs a directory")
    os.makedirs(directory, 0o700, exist_ok=True)
    path = os.path.join(directory, segments.LOCK_NAME)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    for _ in range(_LOCK_ATTEMPTS):  # a reader takes the lock for a moment, to see if we hold it
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.05)
    os.close(descriptor)
    raise FlightrecError(
        f"another spooler is writing to {directory}: stop it, or choose another directory"
    )
