"""A spool as histories, one for each run of a program in it. A window unpacks only its blocks."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.shapes import malformed
from flightrec.history.base import EVERYTHING, History, Records, Window
from flightrec.history.batches import Round
from flightrec.history.model import Key, Record, RecorderInfo, Tally
from flightrec.history.stand_ins import DESTROYED, remainder, stand_in
from flightrec.stores.layout.own.slices import records_in
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tail_counts import STAND_IN_NUMBERS
from flightrec.stores.snapshot import description
from flightrec.stores.snapshot.reader import lost_block
from flightrec.stores.spool import segments
from flightrec.stores.spool.blocks import BlockReader
from flightrec.stores.spool.segments import Entry, SegmentFile


def open_spool(directory: str) -> list[History]:
    """Its runs, oldest first. What concerns the whole directory is among the first one's notes."""
    notes: list[str] = []
    runs: dict[int, list[SegmentFile]] = {}
    before = None
    for number, path in segments.segment_files(directory):
        if before is not None and number > before + 1:
            notes.append(f"{directory} lacks {number - before - 1} segments before {path}")
        before = number
        try:
            segment = SegmentFile(path)
        except UnreadableError as error:
            notes.append(f"a segment is left out: {error}")
            continue
        notes += _trouble_with(segment, directory)
        if segment.sum.counts or segment.sum.totals:
            # One whose descriptions are all damaged most likely belongs to the run before it.
            runs.setdefault(segment.identity or next(reversed(runs), 0), []).append(segment)
    histories: list[History] = []
    for files_of_run in runs.values():
        try:
            histories.append(SpoolHistory(files_of_run))
        except UnreadableError as error:
            notes.append(str(error))
    if not histories:
        cause = notes[0] if notes else "`flightrec spool` has not written any yet"
        raise FlightrecError(f"the spool {directory} has no records: {cause}")
    histories[0].notes[:0] = notes
    return histories


def _trouble_with(segment: SegmentFile, directory: str) -> list[str]:
    count = segment.sum.records
    if segment.path.endswith(segments.UNFINISHED) and not segment.has_holes:
        if _has_spooler(directory):
            return []
        return [
            f"{segment.path} was left unfinished by a spooler that was killed or could not write: "
            f"{count:,} records in it are whole, and later ones are missing"
        ]
    if segment.was_walked:
        return [f"{segment.path} is truncated or damaged: {count:,} of its records survive"]
    return []


def _has_spooler(directory: str) -> bool:
    try:
        with open(os.path.join(directory, segments.LOCK_NAME), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class SpoolHistory(History):
    """A damaged block costs its own records."""

    def __init__(self, files: Sequence[SegmentFile]) -> None:
        self.notes = []
        self._files = files
        self._sum = segments.sum_of([file.sum for file in files])
        self._numbered: dict[int, RecorderInfo] = {}
        self._attachments: dict[str, bytes] = {}
        for file in reversed(files):  # an older one may know a recorder that is gone
            if not self._numbered or not file.sum.counts.keys() <= self._numbered.keys():
                try:
                    self._describe(file)
                except UnreadableError:
                    self.note(f"{file.path} is damaged: it no longer describes its process")
        if not self._numbered:
            raise UnreadableError(f"{files[0].path} is damaged, and its records are lost")
        self._tallies = self._count()
        self.recorders = list(self._numbered.values())
        self._numbers = {recorder: number for number, recorder in self._numbered.items()}
        self._abi = Abi(self.process.word_size, self.process.byte_order)
        self._reader = BlockReader()
        self._slice = lru_cache(maxsize=4)(self._read_slice)

    def _describe(self, file: SegmentFile) -> None:
        about = file.about()
        if not self._numbered:
            self.process = description.unpack_process(about["process"])
            self.tweaks = [description.unpack_tweak(each) for each in about["tweaks"]]
            self.notes += about["notes"]
            self._attachments = description.unpack_attachments(about["attachments"])
        for number, stored in about["recorders"]:
            if number not in self._numbered:
                self._numbered[number] = description.unpack_recorder(stored, [self.process])

    def _count(self) -> dict[int, Tally]:
        """A recorder that no remaining segment describes is counted among the destroyed."""
        tallies = {number: self._tally_of(number) for number in self._numbered}
        if segments.ALL_RECORDERS in self._sum.totals:
            number = STAND_IN_NUMBERS[DESTROYED]
            tallies.pop(number, None)
            known = Tally.sum_of(tallies.values())
            tallies[number] = remainder(self._tally_of(segments.ALL_RECORDERS), known)
            if tallies[number].written:
                self._numbered.setdefault(number, stand_in(DESTROYED, self.process))
        return tallies

    def _tally_of(self, number: int) -> Tally:
        spooled, missed, dropped = self._sum.totals.get(number, (0, 0, 0))
        kept = self._sum.counts.get(number, 0)
        return Tally(max(spooled, kept) + missed + dropped, kept, dropped)

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        parts = self._parts(window, reverse=reverse)
        return chain.from_iterable(part.records(window, reverse=reverse) for part in parts)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        parts = self._parts(window, reverse=reverse)
        return chain.from_iterable(part.rounds(window, reverse=reverse) for part in parts)

    def tally(self, recorder: RecorderInfo) -> Tally:
        """What was missed, and what went with a removed segment, counts as overwritten."""
        return self._tallies[self._numbers[recorder]]

    def gapless_from(self) -> int:
        """The library's asides take no number, so only the program's records are counted."""
        own = {number for number, each in self._numbered.items() if not each.builtin}
        last_order, _ = self._sum.last
        start = last_order + 1

        def reaches_back(entry: Entry) -> bool:
            nonlocal start
            count = sum(count for number, count in entry.counts.items() if number in own)
            order, suborder = entry.first
            is_whole = start - count == order + bool(suborder)
            start -= count * is_whole
            return is_whole or not entry.counts

        for file in reversed(self._files):
            if not (reaches_back(file.sum) or all(map(reaches_back, self._entries(file)[::-1]))):
                break
        return start

    def time_breaks(self) -> Sequence[Key]:
        return self._sum.time_breaks

    def attachments(self) -> dict[str, bytes]:
        return self._attachments

    def _parts(self, window: Window, *, reverse: bool = False) -> Iterator[Records]:
        recorders, first, last = window
        numbers = set(self._numbered if recorders is None else map(self._numbers.get, recorders))

        def is_touched(entry: Entry) -> bool:
            if (first and entry.last < first) or (last and entry.first > last):
                return False
            return not entry.counts.keys().isdisjoint(numbers)

        for file in reversed(self._files) if reverse else self._files:
            if is_touched(file.sum):
                entries = self._entries(file)
                for index in reversed(range(len(entries))) if reverse else range(len(entries)):
                    if is_touched(entries[index]) and (part := self._slice(file, index)):
                        yield part

    def _entries(self, file: SegmentFile) -> list[Entry]:
        try:
            entries = file.entries()
        except UnreadableError as error:
            self._note_loss(file, file.sum, str(error))
            return []
        lost = file.sum.records - sum(entry.records for entry in entries)
        if file.was_walked and lost > 0:
            self.note(f"{file.path} is damaged: {lost:,} of its records are lost")
        return entries

    def _read_slice(self, file: SegmentFile, index: int) -> Records | None:
        entry = file.entries()[index]
        try:
            kept = self._reader.unpack(file.block(entry), entry.first, entry.last)
            if any(piece.recorder not in self._numbered for piece in kept.pieces):
                raise malformed("it names a recorder that is not described")
            return records_in(kept, self._abi, self._numbered, self.note)
        except UnreadableError as error:
            self._note_loss(file, entry, str(error))
            return None

    def _note_loss(self, file: SegmentFile, entry: Entry, cause: str) -> None:
        if not os.path.exists(file.path):
            self.note(f"{file.path} was removed while the spool was being read")
            return
        self.note(lost_block(file.path, entry.records, entry.first, entry.last, cause))
