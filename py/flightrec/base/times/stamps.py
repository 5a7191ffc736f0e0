"""What a written time says, and the intervals that it can mean."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple, Union

from flightrec.base.times.units import DAY, SECOND, instant, local_time


class Interval(NamedTuple):
    """From `start` up to, but without, `end`, in nanoseconds."""

    start: int
    end: int

    def distance(self, time_ns: int) -> int:
        return max(self.start - time_ns, time_ns - self.end + 1, 0)

    def gap(self, other: Interval) -> int:
        return max(self.start - other.end + 1, other.start - self.end + 1, 0)


class Reading(NamedTuple):
    """One meaning of a written time."""

    interval: Interval
    #: Why no clock ever showed it, if the zone skipped that time.
    skipped: str | None = None


class Day(NamedTuple):
    """A date whose year may be missing."""

    year: int | None
    month: int
    day: int


class Civil(NamedTuple):
    """A time on a clock and perhaps a calendar."""

    days: tuple[Day, ...]  # none if the date is missing, several if its fields could be swapped
    since_midnight: int
    width: int  # what its last digit covers
    zones: tuple[tzinfo, ...] = ()  # none for the default zone
    weekday: int | None = None


class Relative(NamedTuple):
    """A distance from the cursor."""

    offset: int


#: An epoch time is simply its interval.
Stamp = Union[Civil, Interval, Relative]

#: A missing date is looked for this many days around each time of interest.
_DAYS_SEARCHED = 400


def readings(stamp: Civil | Interval, zone: tzinfo, around: Iterable[Interval]) -> list[Reading]:
    """All that `stamp` can mean, with what it leaves out taken from in and next to `around`."""
    if isinstance(stamp, Interval):
        return [Reading(stamp)]
    periods = list(around)
    found = {
        reading
        for meant in stamp.zones or (zone,)
        for day in _dates(stamp, meant, periods)
        for reading in _on_day(stamp, day, meant)
    }
    return sorted(found, key=lambda reading: reading.interval)


def _dates(stamp: Civil, zone: tzinfo, periods: list[Interval]) -> set[date]:
    spans = [(local_time(p.start, zone).date(), local_time(p.end, zone).date()) for p in periods]
    if not stamp.days:
        margin = 1 if stamp.weekday is None else 7
        dates = {
            last - timedelta(days=back)
            for first, last in spans
            for back in range(-margin, min((last - first).days, _DAYS_SEARCHED) + margin + 1)
        }
        return {day for day in dates if stamp.weekday in (None, day.weekday())}
    # Four years to each side reach a 29 February.
    years = {year for first, last in spans for year in range(first.year - 4, last.year + 5)}
    dates = set()
    for day in stamp.days:
        for year in years if day.year is None else (day.year,):
            try:
                dates.add(date(year, day.month, day.day))
            except ValueError:
                continue
    return dates


def _on_day(stamp: Civil, day: date, zone: tzinfo) -> Iterator[Reading]:
    seconds, fraction = divmod(stamp.since_midnight, SECOND)
    naive = datetime(day.year, day.month, day.day) + timedelta(seconds=seconds)
    if stamp.width == DAY:  # which has 23 or 25 hours when the clocks change
        start, end = (instant((naive + timedelta(days=n)).replace(tzinfo=zone)) for n in (0, 1))
        yield Reading(Interval(start, end))
        return
    earlier, later = (instant(naive.replace(tzinfo=zone, fold=fold)) for fold in (0, 1))
    # In a repeated hour fold 1 is the later instant; in a skipped one it is the earlier.
    skipped = f"{naive} never existed in {zone}: the clocks skipped it" if later < earlier else None
    for start in (earlier, later):
        yield Reading(Interval(start + fraction, start + fraction + stamp.width), skipped)
