"""Opens many sources with few descriptors, and goes on past those that cannot be read."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from flightrec.errors import FlightrecError
from flightrec.history.base import History
from flightrec.merging.spill import Spill
from flightrec.merging.timeline import MergedHistory
from flightrec.sources import open_source
from flightrec.sources.directory import ring_files_in
from flightrec.spool.segments import is_spool

#: So many sources are read in place. Of the rest, only a few that are too large to copy.
_FEW, _MOST_OPEN = 16, 48
_LARGE_RECORDS = 1 << 20


class Gatherer:
    def __init__(
        self,
        complain: Callable[[str], None],
        exe: str | None = None,
        sysroot: str | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.failures = 0
        #: The files that were read.
        self.paths: list[str] = []
        self._complain, self._places, self._progress = complain, (exe, sysroot), progress
        self._spill: Spill | None = None
        self._open = 0

    def gather(self, sources: Sequence[str]) -> list[tuple[str, History]]:
        """Each history, with the file or process id that it came from."""
        wanted = [path for text in dict.fromkeys(sources) for path in _expanded(text)]
        found: list[tuple[str, History]] = []
        for done, path in enumerate(wanted):
            self._progress(done, len(wanted))
            self.paths.append(path)
            try:
                histories = self._read(path, among=len(wanted))
            except FlightrecError as error:
                self.failures += 1
                self._complain(f"left out {path}: {error}")
            else:
                found += [(path, each) for each in histories]
        return found

    def _read(self, path: str, *, among: int) -> list[History]:
        if os.path.isdir(path) and is_spool(path):  # it holds no descriptor
            from flightrec.spool.reader import open_spool

            return open_spool(path)
        history = open_source(path, *self._places)
        if among <= _FEW:
            return [history]
        try:
            size = sum(history.tally(recorder).kept for recorder in history.recorders)
            if size > _LARGE_RECORDS and self._open < _MOST_OPEN:
                self._open += 1
                return [history]
            self._spill = self._spill or Spill(among)
            inner = history.sources if isinstance(history, MergedHistory) else [history]
            copies = [copy for each in inner for copy in self._spill.copy(each)]
        except BaseException:
            history.close()
            raise
        history.close()
        return copies


def _expanded(text: str) -> Iterator[str]:
    files = ring_files_in(text) if os.path.isdir(text) and os.access(text, os.R_OK) else []
    yield from files
    if not files or is_spool(text):
        yield text
