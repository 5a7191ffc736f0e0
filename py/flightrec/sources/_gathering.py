"""Opens many sources with few descriptors, and goes on past those that cannot be read."""

from __future__ import annotations

import os
import resource
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History
from flightrec.sources import Options, file_meant, is_log, open_source, open_text_log
from flightrec.sources.open_directory import ring_files_in
from flightrec.stores.layout.own.history import StoredHistory
from flightrec.stores.logs.hints import LogHints
from flightrec.stores.logs.rotation import rotations
from flightrec.stores.merging.spill import Spill
from flightrec.stores.merging.timeline import MergedHistory
from flightrec.stores.spool.segments import is_spool

if TYPE_CHECKING:
    from flightrec.stores.logs.history import LogHistory

#: A store is read in place while descriptors last, as it can be read in small rounds. Other sources
#: hold whole blocks, so only so many are, and beyond those a few that are too large to spill.
_FEW, _MOST_LARGE = 16, 32
_LARGE_RECORDS = 1 << 20
#: Each store that is read in place keeps its tables in memory, and has a share of these slots.
_MOST_STORES = 512
_SHARED_SLOTS, _SMALLEST_ROUND = 1 << 16, 128

_Reader = Callable[[Sequence[str], int], list[tuple[str, History]]]


class Gatherer:
    def __init__(
        self,
        complain: Callable[[str], None],
        exe: str | None = None,
        sysroot: str | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
        logs: LogHints | None = None,
    ) -> None:
        self.failures = 0
        #: The files that were read.
        self.paths: list[str] = []
        self._complain, self._places, self._progress = complain, (exe, sysroot), progress
        self._hints = logs or LogHints()
        #: The other sources may tell on which day, or in which year, these were written.
        self._undated: list[LogHistory] = []
        self._spill: Spill | None = None
        self._open = 0
        self._most_stores = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 3, _MOST_STORES)

    def gather(self, sources: Sequence[str]) -> list[tuple[str, History]]:
        """Each history, with the file or process id that it came from."""
        wanted = [path for text in dict.fromkeys(sources) for path in _expanded(text)]
        texts = set(filter(is_log, wanted))
        # Rotation leaves empty files.
        logs = rotations(path for path in wanted if path in texts or _is_empty(path))
        log_of = {path: files for files in logs if texts.intersection(files) for path in files}
        found: list[tuple[str, History]] = []
        for path in wanted:
            if path not in log_of:
                found += self._tried([path], self._read, len(wanted))
            elif path == log_of[path][0]:
                files = [each for each in log_of[path] if each in texts]
                found += self._tried(files, self._read_log, len(wanted))
        if self._undated:
            ends = (history.newest() for _, history in found if history not in self._undated)
            near_ns = max((end.time_ns for end in ends if end and end.time_ns), default=None)
            for log in self._undated if near_ns else ():
                log.describe(self._hints._replace(near_ns=near_ns))
        return found

    def _tried(self, files: Sequence[str], read: _Reader, among: int) -> list[tuple[str, History]]:
        self._progress(len(self.paths), among)
        try:
            return read(files, among)
        except FlightrecError as error:
            self.failures += 1
            self._complain(f"left out {files[-1]}: {error}")
            return []
        finally:
            self.paths += files

    def _read_log(self, files: Sequence[str], among: int) -> list[tuple[str, History]]:
        def progress(done: int, total: int | None) -> None:
            self._progress(len(self.paths), among)

        log = open_text_log.open_files(files, Options(progress=progress, logs=self._hints))
        log.is_merged = True
        if not log.parts_overlap():
            self._undated += [log] * log.lacks_dates
            held = [log] if log.lacks_dates else self._held(log, among)
            return [(log.process.program or "", each) for each in held]
        log.close()  # worker.1.log and worker.2.log only look like one
        return [each for file in files for each in self._tried([file], self._read_log, among)]

    def _read(self, files: Sequence[str], among: int) -> list[tuple[str, History]]:
        (path,) = files
        if os.path.isdir(path) and is_spool(path):  # it holds no descriptor
            from flightrec.stores.spool.reader import open_spool

            return [(path, each) for each in open_spool(path)]
        notes: list[str] = []
        file = file_meant(path, notes)
        self.paths += [file] * (file != path)
        for note in notes:
            self._complain(note)
        return [(path, each) for each in self._held(open_source(file, *self._places), among)]

    def _held(self, history: History, among: int) -> list[History]:
        room = _FEW
        if isinstance(history, StoredHistory):
            share = max(_SHARED_SLOTS // among, _SMALLEST_ROUND)
            history.decoder.round_slots = min(history.decoder.round_slots, share)
            room = max(self._most_stores, _FEW)
        if self._open < room:
            self._open += 1
            return [history]
        try:
            size = sum(history.tally(recorder).kept for recorder in history.recorders)
            if size > _LARGE_RECORDS and self._open < room + _MOST_LARGE:
                self._open += 1
                return [history]
            self._spill = self._spill or Spill(among)
            inner = history.sources if isinstance(history, MergedHistory) else [history]
            spilled = [part for each in inner for part in self._spill.take_in(each)]
        except BaseException:
            history.close()
            raise
        history.close()
        return spilled


def _is_empty(path: str) -> bool:
    return os.path.isfile(path) and not os.path.getsize(path)


def _expanded(text: str) -> Iterator[str]:
    files = ring_files_in(text) if os.path.isdir(text) and os.access(text, os.R_OK) else []
    yield from files
    if not files or is_spool(text):
        yield text
