"""How many of the selected records there are over time, and where errors and losses lie."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from flightrec.base.levels import level_number
from flightrec.control.viewer.scene import Scene
from flightrec.history.base import History, Window
from flightrec.history.batches import Batch, Round
from flightrec.history.model import TEXT_LOG, Record
from flightrec.history.numbers import FIRST_KEY

#: Several for each character of a wide terminal.
_BINS = 4096
#: A batch within so few is spread evenly, which spares reading each record's time.
_FEW_BINS = 12
_WARNING, _ERROR = level_number("warning"), level_number("error")


class Column(NamedTuple):
    #: In a bin, on average; None until that time has been read.
    records: float | None
    level: int
    has_loss: bool


class Overview:
    """A job fills it from the newest records back, while the screen shows what is there."""

    def __init__(self, scene: Scene, offset_of: Callable[[History], int]) -> None:
        assert scene.ends
        self._scene, self._offset_of = scene, offset_of
        self.ends = scene.ends
        self._start = scene.clock(self.ends[0])
        self._length = max(scene.clock(self.ends[1]) - self._start, 0) + 1
        self._field = "time_ns" if scene.history.merged else "elapsed_ns"
        self._counts, self._levels, self._losses = [0.0] * _BINS, [0] * _BINS, [False] * _BINS
        self._unread = _BINS
        self._offset = 0

    def share_at(self, record: Record) -> float:
        return min(max((self._scene.clock(record) - self._start) / self._length, 0), 1)

    def columns(self, count: int) -> list[Column]:
        edges = [_BINS * n // count for n in range(count + 1)]
        return [
            Column(
                sum(self._counts[low:high]) / (high - low) if high > self._unread else None,
                max(self._levels[low:high]),
                any(self._losses[low:high]),
            )
            for low, high in zip(edges, edges[1:])
            if high > low
        ]

    def fill(self) -> None:
        """Each source is read by itself, as that is many times quicker than their timeline."""
        sources = self._scene.history.sources
        for source in sources:
            self._offset = self._offset_of(getattr(source, "inner", source))
            self._read(source)
            self._unread = 0
        self._unread = 0

    def _read(self, source: History) -> None:
        selection = self._scene.selection
        chosen = selection.window.recorders
        if selection.slower_than_ns is not None:  # its pass over the history is not to be watched
            next(selection.matching(source, Window(None, FIRST_KEY, FIRST_KEY)), None)
        is_one_run = len({each.process for each in source.recorders}) == 1
        is_numbered = is_one_run and source.process.exact_order
        if not is_numbered:
            self._mark_overwritten(source)
        watched = self._watched(source.rounds(reverse=True), is_numbered)
        wanted = None if chosen is None else set(chosen)
        if wanted is not None:
            watched = (r.picked(lambda b: range(b.count * (b.origin in wanted))) for r in watched)
        for taken in selection.passed(source, watched, back=True):
            for batch in taken.batches:
                self._count(batch)

    def _bin(self, time_ns: int | None) -> int:
        place = ((time_ns or 0) + self._offset - self._start) * _BINS // self._length
        return min(max(place, 0), _BINS - 1)

    def _bins_of_ends(self, batch: Batch) -> tuple[int, int]:
        if self._field == "elapsed_ns":
            least, most = batch.elapsed_range()
        else:
            times = list(filter(None, batch.column(self._field))) or [0]
            least, most = min(times), max(times)
        return self._bin(least), self._bin(most)

    def _count(self, batch: Batch) -> None:
        low, high = self._bins_of_ends(batch)
        counts: Mapping[int, float] = {}
        if high - low < _FEW_BINS:
            counts = dict.fromkeys(range(low, high + 1), batch.count / (high + 1 - low))
        else:
            shift, length = self._offset - self._start, self._length
            counts = Counter(
                [((t or 0) + shift) * _BINS // length for t in batch.column(self._field)]
            )
        level = batch.site.level
        for place, count in counts.items():
            place = min(max(place, 0), _BINS - 1)
            self._counts[place] += count
            if level >= _WARNING:
                self._levels[place] = max(self._levels[place], min(level, _ERROR))

    def _watched(self, rounds: Iterator[Round], is_numbered: bool) -> Iterator[Round]:
        """Where order numbers are exact, each that is missing is a lost record."""
        later: tuple[int, int] | None = None  # the least number so far, and its bin
        for taken in rounds:
            numbered = [batch for batch in taken.batches if not batch.suborders]
            if is_numbered and numbered:
                later = self._mark_gaps(numbered, later)
            yield taken
            self._unread = min(self._unread, self._bins_of_ends(taken.batches[0])[0])
        if later and later[0] > 1:
            self._mark(0, later[1])

    def _mark_gaps(
        self, batches: Sequence[Batch], later: tuple[int, int] | None
    ) -> tuple[int, int]:
        first = min(batches, key=lambda batch: batch.orders[0])
        least = first.orders[0]
        end = later[0] if later else max(batch.orders[-1] for batch in batches) + 1
        if sum(batch.count for batch in batches) < end - least:
            pairs = chain.from_iterable(zip(b.orders, b.column(self._field)) for b in batches)
            places = sorted((order, self._bin(time)) for order, time in pairs)
            places += [later] if later else []
            for (order, low), (following, high) in zip(places, places[1:]):
                if following > order + 1:
                    self._mark(low, high)
        return least, self._bins_of_ends(first)[0]

    def _mark_overwritten(self, source: History) -> None:
        for recorder in source.recorders:
            if recorder.scheme != TEXT_LOG and source.tally(recorder).overwritten > 0:
                ends = source.oldest(), source.oldest(Window([recorder])) or source.newest()
                self._mark(*(self._bin(getattr(each, self._field, 0)) for each in ends))

    def _mark(self, low: int, high: int) -> None:
        high = max(low, high)
        self._losses[low : high + 1] = [True] * (high + 1 - low)
