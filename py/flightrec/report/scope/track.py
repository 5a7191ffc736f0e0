"""A channel's recent samples in the scope's memory, and the lines that are drawn from them."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flightrec.report.scope.rolling import Floats, Rolling

#: The lines of each view.
LINES = {"n": ("value",), "a": ("average",), "m": ("min", "max"), "t": ("timing",)}

_ROLLING = ("average", "min", "max")
_LARGEST_DRAWN = 1e150
_FIRST_CAPACITY = 4096
_MOST_KEPT = 1 << 22


class _Bins(NamedTuple):
    """A line's extremes in equal steps of time. Only those before `complete` are final."""

    step: float
    start: int
    complete: int
    numbers: NDArray[np.int64]
    lows: Floats
    highs: Floats
    joined: NDArray[np.bool_]  # to the bin before


class Track:
    """Columns with one element a sample. Elements are never changed, so copies may share them.

    times: nanoseconds, as recorded. raw: the values, exactly. orders: where there are any.
    place: seconds, made never to fall. joined: no sample was missed just before.
    value, and the other LINES: floats to draw; timing is in microseconds.
    """

    def __init__(self, name: str, description: str, unit: str, keep: int, ratio: float) -> None:
        self.name, self.description, self.unit = name, description, unit
        self.limits: tuple[float, float] | None = None
        self.seconds_kept = 0.0
        self.problem = ""
        self.count = 0
        self.received = 0
        self.missed = 0
        self.not_finite = 0
        self._keep, self._ratio = keep, ratio
        self._gap = False
        self._columns: dict[str, NDArray[Any]] = {}
        self._start_derived()

    def _start_derived(self) -> None:
        self._rolling = Rolling(self._ratio)
        self._rolled = np.empty((len(_ROLLING), 0))
        self._rolled_count = 0
        self._bins: dict[str, _Bins] = {}

    def frozen(self) -> Track:
        """A copy that new samples leave alone."""
        other = copy.copy(self)
        other._columns, other._bins = dict(self._columns), {}
        other._rolling, other._rolled = copy.copy(self._rolling), self._rolled.copy()
        return other

    def miss(self, count: int) -> None:
        self.missed += count
        self._gap = self._gap or count > 0

    def append(self, times: NDArray[np.int64], raw: NDArray[Any], **more: NDArray[Any]) -> None:
        if not len(times):
            return
        if self.count and raw.dtype != self._columns["raw"].dtype:
            self._columns, self.count = {}, 0
            self._start_derived()
        place = times * 1e-9
        if self.count:
            place[0] = max(place[0], self.newest)
        before = self._columns["times"][self.count - 1] if self.count else times[0]
        timing = np.empty(len(times))
        timing[0], timing[1:] = times[0] - before, times[1:] - times[:-1]
        timing *= 1e-3
        joined = np.ones(len(times), dtype=bool)
        if self._gap or not self.count:
            joined[0], timing[0], self._gap = False, np.nan, False
        value = raw.astype(np.float64)
        if raw.dtype.kind == "f" and not np.abs(value).max() <= _LARGEST_DRAWN:
            odd = ~np.isfinite(value)
            self.not_finite += int(np.count_nonzero(odd))
            value = np.where(odd, np.nan, value.clip(-_LARGEST_DRAWN, _LARGEST_DRAWN))
        if (place[1:] < place[:-1]).any():
            place = np.maximum.accumulate(place)
        self._store(
            times=times, raw=raw, place=place, joined=joined, value=value, timing=timing, **more
        )

    def _store(self, **new: NDArray[Any]) -> None:
        added = len(new["times"])
        if self.count + added > len(self._columns.get("times", ())):
            dropped = self._expendable()
            kept = self.count - dropped
            capacity = max(_FIRST_CAPACITY, 2 * kept + added)
            for name, column in new.items():
                larger = np.empty(capacity, column.dtype)
                larger[:kept] = self._columns.get(name, column)[dropped : self.count]
                self._columns[name] = larger
            self.count = kept
            self._rolled = self._rolled[:, dropped:]
            self._rolled_count = max(0, self._rolled_count - dropped)
            self._bins = {
                line: bins._replace(start=bins.start - dropped, complete=bins.complete - dropped)
                for line, bins in self._bins.items()
            }
        for name, column in new.items():
            self._columns[name][self.count : self.count + added] = column
        self.count += added
        self.received += added

    def _expendable(self) -> int:
        if self.count <= self._keep:
            return 0
        older = self.between(self.newest - self.seconds_kept, self.newest).start
        return max(min(older, self.count - self._keep), self.count - max(self._keep, _MOST_KEPT))

    def has(self, name: str) -> bool:
        return name in self._columns

    def column(self, name: str) -> NDArray[Any]:
        if not self.count:
            return np.empty(0, bool if name == "joined" else float)
        if name not in _ROLLING:
            return self._columns[name][: self.count]
        done = self._rolled_count
        if done < self.count:
            if self._rolled.shape[1] < self.count:
                larger = np.empty((len(_ROLLING), len(self._columns["value"])))
                larger[:, :done] = self._rolled[:, :done]
                self._rolled = larger
            self._rolled[:, done : self.count] = self._rolling.extend(self.column("value")[done:])
            self._rolled_count = self.count
        return self._rolled[_ROLLING.index(name), : self.count]

    @property
    def newest(self) -> float:
        return float(self._columns["place"][self.count - 1])

    def between(self, start: float, end: float) -> range:
        places = self.column("place")
        return range(int(places.searchsorted(start)), int(places.searchsorted(end, "right")))

    def nearest(self, place: float, among: range) -> int:
        places = self.column("place")
        after = min(max(int(places.searchsorted(place)), among.start), among.stop - 1)
        return min(after, max(after - 1, among.start), key=lambda i: abs(places[i] - place))

    def points(
        self, line: str, shown: range, pixels: int
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Places, values, and whether each is joined to the next. No extreme is left out."""
        places = self.column("place")[shown.start : shown.stop]
        if len(shown) <= 2 * pixels:
            values = self.column(line)[shown.start : shown.stop]
            joined = np.append(self.column("joined")[shown.start + 1 : shown.stop], False)
        else:
            step = _round_step(max(places[-1] - places[0], 1e-9, abs(places[-1]) / 1e10) / pixels)
            bins = self._binned(line, shown, step)
            places = np.repeat(((bins.numbers + 0.5) * step).clip(places[0], places[-1]), 2)
            # Each bin is crossed the way that the line is going; in noise, up and down in turn.
            rising, falling = bins.lows[1:] >= bins.highs[:-1], bins.highs[1:] <= bins.lows[:-1]
            down = np.append(False, falling | (~rising & (bins.numbers[1:] & 1 == 1)))
            values = np.empty(len(places))
            values[::2] = np.where(down, bins.highs, bins.lows)
            values[1::2] = np.where(down, bins.lows, bins.highs)
            joined = np.ones(len(values), dtype=bool)
            joined[1:-1:2], joined[-1] = bins.joined[1:], False
        finite = np.isfinite(values)
        if finite.all():
            return places, values, joined[: len(values)]
        joined = joined[: len(values)] & finite & np.append(finite[1:], False)
        return places[finite], values[finite], joined[finite]

    def _binned(self, line: str, shown: range, step: float) -> _Bins:
        """Bins lie on a fixed grid, so a frame has to work out only its first and its new ones."""
        old = self._bins.get(line)
        places = self.column("place")
        second = int(places.searchsorted((places[shown.start] // step + 1) * step))
        if (
            old
            and old.step == step
            and old.start <= shown.start < second <= old.complete < shown.stop
        ):
            head = self._bins_of(line, shown.start, second, step)
            tail = self._bins_of(line, old.complete, shown.stop, step)
            middle = slice(*old.numbers.searchsorted((head.numbers[0] + 1, tail.numbers[0])))
            columns = (
                np.concatenate((first, kept[middle], last))
                for first, kept, last in zip(head[3:], old[3:], tail[3:])
            )
            bins = _Bins(step, shown.start, tail.complete, *columns)
        else:
            bins = self._bins_of(line, shown.start, shown.stop, step)
        self._bins[line] = bins
        return bins

    def _bins_of(self, line: str, start: int, stop: int, step: float) -> _Bins:
        places, values = self.column("place")[start:stop], self.column(line)[start:stop]
        numbers = np.arange(int(places[0] // step), int(places[-1] // step) + 2)
        bounds = places.searchsorted(numbers * step)
        bounds[0], bounds[-1] = 0, len(places)
        filled = bounds[:-1] < bounds[1:]
        starts, numbers = bounds[:-1][filled], numbers[:-1][filled]
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        joined = self.column("joined")[start:stop][starts]
        return _Bins(step, start, start + int(starts[-1]), numbers, lows, highs, joined)


def _round_step(seconds: float) -> float:
    """A little less, in so few bits that its multiples are exact and that it seldom changes."""
    fraction, exponent = math.frexp(seconds)
    return math.ldexp(math.floor(fraction * 16), exponent - 4)
