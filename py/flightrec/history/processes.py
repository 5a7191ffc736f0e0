"""A history taken apart into those of its processes."""

from __future__ import annotations

from collections.abc import Iterator

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Round
from flightrec.history.model import Process, Record, RecorderInfo, Tally


def by_process(history: History) -> list[History]:
    """Its sources, but a saved timeline is one source of several processes."""
    found: list[History] = []
    for source in history.sources:
        processes = dict.fromkeys(each.process for each in source.recorders)
        found += [_Share(source, each) for each in processes] if len(processes) > 1 else [source]
    return found


class _Share(History):
    def __init__(self, whole: History, process: Process) -> None:
        self._whole = whole
        self.process, self.tweaks, self.notes = process, whole.tweaks, whole.notes
        self.recorders = [each for each in whole.recorders if each.process is process]

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return self._whole.records(self._own(window), reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        return self._whole.rounds(self._own(window), reverse=reverse)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._whole.tally(recorder)

    def attachments(self) -> dict[str, bytes]:
        return self._whole.attachments() if self.process is self._whole.process else {}

    def _own(self, window: Window) -> Window:
        return window._replace(recorders=self.recorders) if window.recorders is None else window
