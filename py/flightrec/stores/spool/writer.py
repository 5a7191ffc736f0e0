"""Adds a running program's slices to a spool, and keeps that within its limits."""

from __future__ import annotations

import os
import time
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flightrec.base.errors import UnreadableError
from flightrec.base.open_file import OpenFile
from flightrec.history.model import Key, Tally
from flightrec.stores.layout.own.slices import Slice
from flightrec.stores.layout.own.tailing import Tail
from flightrec.stores.snapshot import description
from flightrec.stores.snapshot.frames import pack_json_frame
from flightrec.stores.spool import segments
from flightrec.stores.spool.blocks import pack_block
from flightrec.stores.spool.directory import Directory, Limits, is_at
from flightrec.stores.spool.segments import (
    ALL_RECORDERS,
    UNFINISHED,
    Entry,
    SegmentFile,
    segment_path,
)

_SEGMENT_BYTES = 16 << 20
_SEGMENT_SECONDS = 3600.0
#: Under a limit there are about this many segments, so that each removal costs a small share.
_SEGMENTS_IN_LIMIT = 8
_BLOCK_SLOTS = 1 << 14
_BYTES_PER_SLOT = 32  # after compression, at a guess that errs high
_ENDING_BYTES_PER_BLOCK = 64
#: A segment describes each recorder that it has records of, so so many destroyed ones end it.
_MOST_DESTROYED = 2048
#: Beside the ending's own size: files take whole blocks of the disk.
_LEAST_RESERVE = 32 << 10
_CHECK_SECONDS = 0.5
#: Readers of the open segment see threads, modules and locks as they were at most this long ago.
_DESCRIPTION_SECONDS = 2.0


class SpoolWriter:
    """Holds the directory's lock until it is closed. Failures to write are OSErrors."""

    def __init__(self, directory: str, tail: Tail, limits: Limits, tell: Callable[[str], None]):
        self.spooled = 0
        #: Records that somebody else removed from the directory.
        self.deleted = 0
        #: The last record that is safely in the spool.
        self.last: Key | None = None
        self._tail, self._tell = tail, tell
        share = limits.size // _SEGMENTS_IN_LIMIT if limits.size else _SEGMENT_BYTES
        self._segment_bytes = min(
            limits.segment_size or min(share, _SEGMENT_BYTES), limits.size or 1 << 62
        )
        age = limits.age_seconds / _SEGMENTS_IN_LIMIT if limits.age_seconds else _SEGMENT_SECONDS
        self._segment_seconds = min(age, _SEGMENT_SECONDS)
        self.block_slots = min(max(self._segment_bytes // _BYTES_PER_SLOT, 64), _BLOCK_SLOTS)
        self._file: OpenFile | None = None
        self._number = 0
        self._opened = self._next_description = self._next_check = 0.0
        # Of the open segment:
        self._size = self._about_at = self._records = self._index_size = 0
        self._about = b""
        self._entries: list[Entry] = []
        self._totals: dict[int, tuple[int, ...]] = {}
        self._described: dict[int, Any] = {}
        self._stored_total: Tally | None = None
        self._unstored: Slice | None = None
        self._origin_ns: int | None = None
        self.directory = Directory(directory, limits)
        try:
            self._take_over()
        except BaseException:
            self.close()
            raise

    # ------------------------------------------------------------ what an earlier spooler left

    def _take_over(self) -> None:
        given: dict[int, int] = {}
        for number, path in segments.segment_files(self.directory.path):
            self._number = number
            try:
                segment = SegmentFile(path)
            except UnreadableError:
                with suppress(OSError):
                    self.directory.keep(path, 0)
                continue
            if not path.endswith(UNFINISHED):
                self.directory.keep(path, segment.sum.records)
            elif not self._mend(segment):
                continue
            if segment.identity == self._tail.process.identity and segment.sum.totals:
                self.last = max(self.last or (0, 0), segment.sum.last)
                given.update((which, kept) for which, (kept, *_) in segment.sum.totals.items())
                with suppress(UnreadableError):
                    self._origin_ns = segment.about().get("origin_ns")
        self.directory.await_disk()
        self.directory.reserve(_LEAST_RESERVE)
        if self.last:
            self._tail.resume(self.last, given, given.get(ALL_RECORDERS, sum(given.values())))
            self._tell(f"going on after record {self.last[0]}, the last in {self.directory.path}")

    def _mend(self, segment: SegmentFile) -> bool:
        """Finishes a segment whose spooler could not; false if nothing of it is left."""
        path, count = segment.path, segment.sum.records
        self._tell(
            f"{path} was left unfinished by a spooler that was killed or could not write: "
            f"{count:,} records in it are whole, and are kept"
        )
        if not (count or segment.sum.totals):
            os.unlink(path)
            self._number -= 1
            return False
        self.directory.free_reserve()  # a killed spooler leaves it, and the disk may be full
        with open(path, "r+b") as file:
            if segment.was_walked:
                end = segment.sound_size
                self.directory.make_room(end, spare=0)
                file.truncate(end)
                file.seek(end)
                file.write(
                    segments.pack_ending(end, segment.identity, segment.about_at, segment.entries())
                )
                file.flush()
            self.directory.finish(path, os.dup(file.fileno()), count)
        self.directory.await_disk()
        return True

    # ------------------------------------------------------------ writing

    def add(self, kept: Slice) -> None:
        self._unstored, block = kept, pack_block(kept)
        counts: Counter[int] = Counter()
        for piece in kept.pieces:
            counts[piece.recorder] += piece.records
        destroyed = len(self._described) - len(self._tail.numbered)
        is_full = self._size + len(block) > self._segment_bytes or destroyed > _MOST_DESTROYED
        if counts and self._entries and is_full:
            self.finish()
        if not self._file:
            self._begin()
        if not self._tail.numbered.keys() <= self._described.keys():
            self._describe()
        totals, breaks = self._new_totals(), self._time_breaks(kept) if counts else []
        entry = Entry(kept.first, kept.last, counts, totals, breaks, len(block), zlib.crc32(block))
        frame = pack_json_frame(segments.ENTRY, entry.pack())
        self._append(frame + block)
        self._entries.append(entry._replace(offset=self._size - len(block)))
        self._totals.update(totals)
        self._records += entry.records
        self._index_size += len(frame)
        self.spooled += entry.records
        self.last, self._unstored = kept.last, None
        self._stored_total = self._tail.ledger.total()
        if counts:  # the index, the sum and the last counts each take about as much as the entries
            self.directory.reserve(_LEAST_RESERVE + 2 * len(self._about) + 3 * self._index_size)

    def _store_counts(self) -> None:
        """They can rise while no record comes: then they go into a block without records."""
        total, last = self._tail.ledger.total(), self.last or (0, 0)
        if total.written and total != self._stored_total:
            self.add(Slice(last, last, [], {}, [], {}, b""))

    def maintain(self) -> None:
        """Applies the age limit, and keeps the description fresh; to be called often."""
        now = time.monotonic()
        if now > self._next_check:
            self._next_check = now + _CHECK_SECONDS
            self._notice_deletion()
            if not self._tail.held():
                self._store_counts()
        if self._file and now - self._opened > self._segment_seconds:
            self.finish()
        if self._file and now > self._next_description:
            self._describe()
        self._make_room(0)

    def finish(self) -> None:
        """Gives the open segment its index and its final name."""
        self._notice_deletion()
        if not self._file:
            return
        if self._entries:
            self.directory.await_disk()
            self._describe()  # threads and modules may have come, or a fault
            identity = self._tail.process.identity or 0
            self._append(segments.pack_ending(self._size, identity, self._about_at, self._entries))
            self.directory.finish(self._path, os.dup(self._file.descriptor), self._records)
        else:
            os.unlink(self._path)
        self._leave_segment()

    def conclude(self) -> None:
        """Stores the last counts, and waits until all is on the disk."""
        self.directory.free_reserve()
        self._notice_deletion(thorough=True)
        if self._tail.has_ended and not self._file:  # its fault and schedule need a segment
            self._stored_total = None
        self._store_counts()
        self.finish()
        self.directory.await_disk()

    def give_up(self, cause: str) -> None:
        """After a failure to write: counts the rest as missed, in the spool too if that can be."""
        self._tail.abandon(self._unstored)
        later = "" if self._tail.has_ended else "; what the program wrote later is not counted"
        self._tail.note(f"the spooler stopped early, as it could not write ({cause}){later}")
        self._stored_total = None
        for _ in ("the open segment", "a new one, as the size of a file may be limited"):
            with suppress(OSError):
                self.conclude()
                return
            if self._file and not self._entries:
                with suppress(OSError):
                    os.unlink(self._path)
                    self._number -= 1
            self._leave_segment()
            self._stored_total = None

    def close(self) -> None:
        self._leave_segment()
        self.directory.close()

    @property
    def _path(self) -> str:
        return segment_path(self.directory.path, self._number, UNFINISHED)

    def _notice_deletion(self, *, thorough: bool = False) -> None:
        """Goes on in a new segment, whose totals count what was deleted as lost."""
        is_gone = self._file is not None and not is_at(self._file.descriptor, self._path)
        if not (is_gone or thorough or not self.directory.is_in_place()):
            return
        deleted = self._records * is_gone
        if is_gone:
            self._leave_segment()
        self.deleted += deleted  # before anything can fail
        finished = self.directory.recover()
        self.deleted += finished
        if is_gone or finished:
            self._stored_total = None
        if deleted + finished:
            self._tell(
                f"{deleted + finished:,} records were deleted from {self.directory.path} while "
                "it was being written, and count as lost"
            )

    def _begin(self) -> None:
        self._notice_deletion()
        self._number += 1
        # Like a core, it holds the program's strings.
        self._file = OpenFile(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        self._opened = time.monotonic()
        self._append(segments.HEADER)

    def _leave_segment(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._about = None, b""
        self._size = self._records = self._index_size = 0
        self._entries, self._totals, self._described = [], {}, {}

    def _append(self, data: bytes) -> None:
        assert self._file
        self._make_room(len(data) + _ENDING_BYTES_PER_BLOCK * len(self._entries))
        try:
            self._file.write(self._size, data)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file.descriptor, self._size)
            raise
        self._size += len(data)

    def _describe(self) -> None:
        """Stores the description if it has changed."""
        tail, at = self._tail, self._size
        described = {n: stored for n, stored in self._described.items() if n in self._totals}
        for number, each in tail.numbered.items():
            described[number] = description.pack_recorder(each, 0, each.argument_names)
        about: dict[str, Any] = {
            "process": description.pack_process(tail.process),
            "recorders": list(described.items()),
            "tweaks": [description.pack_tweak(tweak) for tweak in tail.tweaks],
            "notes": tail.notes,
            "attachments": description.pack_attachments(tail.attachments()),
            "origin_ns": self._origin_ns,
        }
        frame = pack_json_frame(segments.ABOUT, about)
        if frame != self._about:
            self._append(frame)
            self._about, self._about_at = frame, at
        self._described = described
        self._next_description = time.monotonic() + _DESCRIPTION_SECONDS

    def _new_totals(self) -> dict[int, tuple[int, ...]]:
        tallies = {number: self._tail.tally(each) for number, each in self._tail.numbered.items()}
        tallies[ALL_RECORDERS] = self._tail.ledger.total()
        totals = {n: (t.kept, t.overwritten, t.dropped) for n, t in tallies.items() if t.written}
        return {n: total for n, total in totals.items() if self._totals.get(n) != total}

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

    def _make_room(self, more: int) -> None:
        """The newest records are spared: they tell a later spooler where to go on."""
        self.directory.make_room(self._size + more, spare=not self._records)
