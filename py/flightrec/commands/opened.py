"""Sources that a debugger reads in place of its target."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.commands.progress import Progress
from flightrec.history.base import History
from flightrec.sources import Options, Source


class Opened:
    """One history of all the sources. It fails unless each that is named can be read."""

    def __init__(self, host: Host, words: Sequence[str]) -> None:
        names = list(dict.fromkeys(name for word in words for name in _as_in_a_shell(word)))
        self.label = " ".join(words)
        # Some are read on demand, by when the debugger may be in another directory.
        self.paths = [os.path.abspath(name) if os.path.exists(name) else name for name in names]
        #: None if there are several.
        self.source: Source | None = None
        if len(names) == 1:
            self.source, self.history = _read_one(host, *self.paths)
        else:
            self.history = _merge(host, self.paths)
        #: What holds for each command that is given no --exe or --sysroot of its own.
        self.exe: str | None = None
        self.sysroot: str | None = None


def _as_in_a_shell(word: str) -> list[str]:
    path = os.path.expanduser(word)
    return [path] if os.path.lexists(path) else sorted(glob.glob(path)) or [path]


def _read_one(host: Host, path: str) -> tuple[Source, History]:
    with Progress(host, "opening", unit="bytes") as progress:
        source = Source(path, Options(host.exe, host.sysroot, progress.update, host.logs))
        for note in source.notes:
            host.note(note)
        try:
            return source, source.history()
        except BaseException:
            source.close()
            raise


def _merge(host: Host, paths: Sequence[str]) -> History:
    from flightrec.sources._gathering import Gatherer
    from flightrec.stores.merging.timeline import MergedHistory

    complaints: list[str] = []
    with Progress(host, "opening") as progress:
        gatherer = Gatherer(complaints.append, host.exe, host.sysroot, progress.update, host.logs)
        found = gatherer.gather(paths)
    # As when it is given alone, a directory may hold some ring files that cannot be read.
    for complaint in complaints:
        if not found or any(complaint.startswith(f"left out {path}: ") for path in paths):
            raise FlightrecError(complaint.removeprefix("left out ").partition(": ")[2])
    history = MergedHistory(found)
    history.notes[:0] = complaints
    return history
