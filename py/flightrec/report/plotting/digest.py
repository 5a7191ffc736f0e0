"""Reduces any number of samples to what a picture can show, and loses no extreme."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from flightrec.stores.channels.series import Run, Series

if TYPE_CHECKING:
    from flightrec.history.model import Key


class Sample(NamedTuple):
    time: int
    value: float
    key: Key | None


class Cursor(NamedTuple):
    key: Key
    time: int
    by_time: bool = False  # the order numbers of several processes cannot be compared


class TimeScale(NamedTuple):
    """A stretch of time, cut into columns of equal length."""

    start: int
    end: int
    columns: int

    def column_of(self, time: int) -> int:
        if self.start == self.end:
            return self.columns // 2
        return (time - self.start) * self.columns // (self.end - self.start + 1)

    def start_of(self, column: int) -> int:
        """The first time that falls in a column, or in a later one."""
        return self.start - (-column * (self.end - self.start + 1) // self.columns)


class Column(NamedTuple):
    """The finite samples that fall in one column."""

    first: Sample
    low: Sample
    high: Sample
    last: Sample

    def joined(self, other: Column) -> Column:
        return Column(
            min(self.first, other.first, key=_when),
            min(self.low, other.low, key=lambda sample: (sample.value, _when(sample))),
            min(self.high, other.high, key=lambda sample: (-sample.value, _when(sample))),
            max(other.last, self.last, key=_when),
        )


@dataclass
class Oddity:
    """The samples that are "nan", "inf" or "-inf"."""

    first: Sample
    count: int = 0
    columns: set[int] = field(default_factory=set)


@dataclass
class Digest:
    series: Series
    count: int
    columns: dict[int, Column] = field(default_factory=dict)
    oddities: dict[str, Oddity] = field(default_factory=dict)
    #: Of the finite samples; None if there is none. Among equal extremes, the earliest.
    whole: Column | None = None
    mean: float | None = None
    #: The last sample up to the cursor.
    at_cursor: Sample | None = None

    def breaks(self, scale: TimeScale) -> set[int]:
        """Columns that no line may cross: a sample is no number, or the program was silent."""
        found = {column for oddity in self.oddities.values() for column in oddity.columns}
        silence = scale.columns * max(1 / 20, 50 / max(self.count, 1))
        filled = sorted(self.columns)
        return found | {a + 1 for a, b in zip(filled, filled[1:]) if b - a > max(silence, 1)}


def scale_of(all_series: Sequence[Series], columns: int) -> TimeScale:
    ends = [time for series in all_series for time in series.period or ()]
    return TimeScale(min(ends, default=0), max(ends, default=0), columns)


def digest(series: Series, scale: TimeScale, cursor: Cursor | None = None) -> Digest:
    result = Digest(series, len(series))
    parts: list[tuple[float, int]] = []  # each run's mean and count
    earlier: list[Sample] = []
    for run in series.runs:
        if cursor and (sample := _last_up_to(run, cursor)):
            earlier.append(sample)
        total = sum(run.values)
        if not math.isfinite(total):
            run = _without_oddities(run, scale, result.oddities)
        count = len(run.values)
        if count:
            mean = total / count if math.isfinite(total) else sum(v / count for v in run.values)
            parts.append((mean, count))
            _thin(run, scale, result.columns)
    for column in result.columns.values():
        result.whole = result.whole.joined(column) if result.whole else column
    if result.whole:
        finite = sum(count for _, count in parts)
        mean = sum(mean * (count / finite) for mean, count in parts)
        result.mean = min(max(mean, result.whole.low.value), result.whole.high.value)  # rounding
    if cursor:
        rank = _when if cursor.by_time else lambda sample: (0, sample.key or (0, 0))
        result.at_cursor = max(earlier, key=rank, default=None)
    return result


def _when(sample: Sample) -> tuple[int, Key]:
    return sample.time, sample.key or (0, 0)


def _sample(run: Run, index: int) -> Sample:
    return Sample(run.times[index], run.values[index], run.key(index))


def _thin(run: Run, scale: TimeScale, columns: dict[int, Column]) -> None:
    start = 0
    while start < len(run.times):
        number = scale.column_of(run.times[start])
        end = max(start + 1, bisect_left(run.times, scale.start_of(number + 1), start))
        values = run.values[start:end]
        places = (0, values.index(min(values)), values.index(max(values)), len(values) - 1)
        column = Column(*(_sample(run, start + place) for place in places))
        columns[number] = columns[number].joined(column) if number in columns else column
        start = end


def _without_oddities(run: Run, scale: TimeScale, oddities: dict[str, Oddity]) -> Run:
    finite = []
    for index, value in enumerate(run.values):
        if math.isfinite(value):
            finite.append(index)
            continue
        oddity = oddities.get(str(value))
        if oddity is None:
            oddity = oddities[str(value)] = Oddity(_sample(run, index))
        elif run.times[index] < oddity.first.time:
            oddity.first = _sample(run, index)
        oddity.count += 1
        oddity.columns.add(scale.column_of(run.times[index]))
    return run.picked(finite)


def _last_up_to(run: Run, cursor: Cursor) -> Sample | None:
    # Samples that share the cursor's time, or nearly, are told apart by their order numbers.
    end = min(len(run.times), bisect_right(run.times, cursor.time) + 64)
    for index in range(end - 1, -1, -1):
        key = run.key(index)
        if key and (run.times[index] <= cursor.time if cursor.by_time else key <= cursor.key):
            return _sample(run, index)
    return None
