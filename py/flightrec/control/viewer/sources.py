"""The viewer's sources as one history, which is read anew while some of them still grow."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.commands.progress import Progress
from flightrec.history.base import History
from flightrec.history.model import Process
from flightrec.sources import Options, Source, is_process_id, open_source
from flightrec.sources._gathering import Gatherer
from flightrec.stores.layout import read_history
from flightrec.stores.layout.own.history import StoredHistory
from flightrec.stores.logs.history import LogHistory
from flightrec.stores.merging.timeline import MergedHistory
from flightrec.target.image import ImageMemory
from flightrec.target.process import ProcessMemory

#: No key should wait longer for a background job's read than a round of this size takes.
_ROUND_SLOTS = 1 << 13

OffsetOf = Callable[[str, Process], int]


class Sources:
    history: History

    def __init__(self, host: Host, words: Sequence[str], offset_of: OffsetOf | None) -> None:
        self._host, self._words, self._offset_of = host, list(dict.fromkeys(words)), offset_of
        self._found: list[tuple[str, History]] = []
        self._ended: set[str] = set()
        self._listing = self._directories()
        #: Of sources that were left out, and of programs that have ended.
        self.notes: list[str] = []
        #: Rises whenever `history` has changed.
        self.version = 0
        with Progress(host, "opening") as progress:
            self._open(progress.update)
        self._join()

    @property
    def paths(self) -> list[str]:
        """What no output may replace."""
        rings = (history.process.ring_file for _, history in self._found)
        return [*self._words, *(label for label, _ in self._found), *filter(None, rings)]

    @property
    def may_grow(self) -> bool:
        return bool(self._listing) or any(self._is_live(*each) for each in self._found)

    @property
    def is_running(self) -> bool:
        """Of a log or a directory, nobody knows."""
        return any(
            self._is_live(*each) for each in self._found if not isinstance(each[1], LogHistory)
        )

    def offset_of(self, history: History) -> int:
        label = next((label for label, each in self._found if history in each.sources), "")
        return self._offset_of(label, history.process) if self._offset_of else 0

    def refresh(self) -> None:
        listing, has_news = self._directories(), False
        logs = (each for _, each in self._found if isinstance(each, LogHistory))
        if listing != self._listing or any(log.was_replaced() for log in logs):
            try:
                self._open(lambda done, total: None)
            except FlightrecError as error:
                if listing or not self._listing:  # a file that has only just been begun
                    return
                self.notes.append(str(error))  # the directory is gone, or empty
            self._listing = listing
            self._join()
            return
        for index, (label, history) in enumerate(self._found):
            if isinstance(history, LogHistory):
                has_news |= history.grow()
            elif self._is_live(label, history) and (newer := self._read_again(label, history)):
                self._found[index], has_news = (label, newer), True
        if has_news:
            self._join()

    def _open(self, progress: Callable[[int, int | None], None]) -> None:
        host, (word, *others) = self._host, self._words
        if not others and not os.path.isdir(word):
            source = Source(word, Options(host.exe, host.sysroot, progress, host.logs))
            self._found, self.notes = [(word, source.history())], [*source.notes]
            return
        complaints: list[str] = []
        found = Gatherer(complaints.append, host.exe, host.sysroot, progress, host.logs).gather(
            self._words
        )
        if not found:
            raise FlightrecError(complaints[0].removeprefix("left out ").partition(": ")[2])
        self._found, self.notes = found, complaints

    def _join(self) -> None:
        for _, history in self._found:
            if isinstance(history, StoredHistory):
                history.decoder.round_slots = min(history.decoder.round_slots, _ROUND_SLOTS)
        if len(self._found) == len(self._words) == 1 and not self._offset_of:
            self.history = self._found[0][1]
        else:
            self.history = MergedHistory(self._found, self._offset_of or (lambda *_: 0))
        self.version += 1

    def _directories(self) -> list[tuple[str, int]]:
        """A spool's segments grow, and a directory of ring files gets new ones."""
        found = []
        for word in filter(os.path.isdir, self._words):
            with suppress(OSError), os.scandir(word) as entries:
                found += [
                    (e.path, not e.name.endswith(".ring") and e.stat().st_size) for e in entries
                ]
        return sorted(found)

    def _is_live(self, label: str, history: History) -> bool:
        if isinstance(history, LogHistory):
            return True
        is_running = (
            history.memory.running if isinstance(history, StoredHistory) else is_process_id(label)
        )
        return is_running and label not in self._ended

    def _read_again(self, label: str, history: History) -> History | None:
        """None if it has nothing new."""
        places = self._host.exe, self._host.sysroot
        memory = history.memory if isinstance(history, StoredHistory) else None
        try:
            if isinstance(memory, ImageMemory) and memory.has_ended():
                self._end(label, "")
                return (
                    open_source(label, *places) if os.path.exists(label) else read_history(memory)
                )
            newer = read_history(memory) if memory else open_source(label, *places)
            old, new = history.newest(), newer.newest()
        except FlightrecError:
            if not _has_ended(label):
                raise
        else:
            if not _has_ended(label):
                return newer if (old and old.key) != (new and new.key) else None
        if history.process.ring_file and os.path.exists(history.process.ring_file):
            self._end(label, "")
            return open_source(history.process.ring_file, *places)
        self._end(label, " and its memory with it, so its last records are missing")
        return None

    def _end(self, label: str, how: str) -> None:
        self._ended.add(label)
        self.notes.append(f"{label}: the process has ended{how}")


def _has_ended(label: str) -> bool:
    try:
        return is_process_id(label) and ProcessMemory(int(label)).has_ended()
    except FlightrecError:
        return True
