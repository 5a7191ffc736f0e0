"""Opens many sources with few descriptors, and goes on past those that cannot be read."""

from __future__ import annotations

import os
import resource
from collections.abc import Callable, Iterator, Sequence

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History
from flightrec.stores.layout.v1.history import StoredHistory
from flightrec.stores.merging.spill import Spill
from flightrec.stores.merging.timeline import MergedHistory
from flightrec.stores.sources import open_source
from flightrec.stores.sources.directory import ring_files_in
from flightrec.stores.spool.segments import is_spool

#: A store is read in place while descriptors last, as it can be read in small rounds. Other sources
#: hold whole blocks, so only so many are, and beyond those a few that are too large to spill.
_FEW, _MOST_LARGE = 16, 32
_LARGE_RECORDS = 1 << 20
#: Each store that is read in place keeps its tables in memory, and has a share of these slots.
_MOST_STORES = 512
_SHARED_SLOTS, _SMALLEST_ROUND = 1 << 16, 128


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
        self._most_stores = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 3, _MOST_STORES)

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
            from flightrec.stores.spool.reader import open_spool

            return open_spool(path)
        history = open_source(path, *self._places)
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


def _expanded(text: str) -> Iterator[str]:
    files = ring_files_in(text) if os.path.isdir(text) and os.access(text, os.R_OK) else []
    yield from files
    if not files or is_spool(text):
        yield text
