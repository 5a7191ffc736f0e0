"""The one interface through which commands see records, whatever they were read from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from flightrec.history.batches import Batch, Round, rounds_of
from flightrec.history.model import Key, Process, Record, RecorderInfo, Tally, Tweak


class Window(NamedTuple):
    """Some recorders' records between two keys, both included. None means no restriction."""

    recorders: Collection[RecorderInfo] | None = None
    first: Key | None = None
    last: Key | None = None

    @property
    def orders(self) -> tuple[int | None, int | None]:
        """The order numbers of its two keys."""
        return self.first and self.first[0], self.last and self.last[0]

    def holds(self, record: Record) -> bool:
        key = record.key
        is_between = (self.first or key) <= key <= (self.last or key)
        return is_between and (self.recorders is None or record.origin in self.recorders)


EVERYTHING = Window()


class Records(ABC):
    """Records that are read on demand: a window costs what it holds, not the whole."""

    @abstractmethod
    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        """Yield the window's records by key, lazily, in bounded memory."""

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        """The window's records in bulk. Even in `reverse`, each round's own records rise."""
        return rounds_of(self.records(window, reverse=reverse), reverse=reverse)

    def oldest(self, window: Window = EVERYTHING) -> Record | None:
        return next(self.records(window), None)

    def newest(self, window: Window = EVERYTHING) -> Record | None:
        return next(self.records(window, reverse=True), None)

    def __iter__(self) -> Iterator[Record]:
        return self.records()


class History(Records):
    """The records of a source, with what is known about their process."""

    process: Process
    recorders: Sequence[RecorderInfo]
    tweaks: Sequence[Tweak]
    #: What the user should know, one line each. Reading may add more.
    notes: list[str]
    #: Several processes' records in one timeline: each line is labelled.
    merged: bool = False

    @abstractmethod
    def tally(self, recorder: RecorderInfo) -> Tally:
        """Count a recorder's records."""

    def batches(self, window: Window = EVERYTHING) -> Iterator[Batch]:
        """For plots and searches: keys, arguments, and elapsed times `on_one_clock`, unsorted."""
        on_one_clock = self.merged and rounds_of(self.on_one_clock(self.records(window)))
        return (batch for each in on_one_clock or self.rounds(window) for batch in each.batches)

    def on_one_clock(self, records: Iterable[Record]) -> Iterable[Record]:
        """Its records, with elapsed times that can be compared even between processes."""
        return records

    @property
    def sources(self) -> Sequence[History]:
        """What a merged history was made of; any other is its own source."""
        return [self]

    def time_breaks(self) -> Sequence[Key]:
        """The first record after each step of the wall clock; between them, time rises with key."""
        return ()

    def gapless_from(self) -> int | None:
        """An order number from which none is missing, if an index tells. Rings need no index."""
        return None

    def attachments(self) -> dict[str, bytes]:
        """Tables kept beside the rings, such as "locks", by name. Snapshots carry them along."""
        return {}

    def close(self) -> None:
        """Release the source."""

    def tweak(self, name: str, default: int) -> int:
        return next((tweak.value for tweak in self.tweaks if tweak.name == name), default)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __enter__(self) -> History:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
