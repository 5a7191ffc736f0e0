"""Deciding which moment of a history a written time means."""

from __future__ import annotations

from datetime import tzinfo
from typing import NamedTuple

from flightrec.cursor.numbers import ends_of
from flightrec.cursor.search import Stretch, elapsed_clock, stretches_of, wall_clock
from flightrec.errors import FlightrecError
from flightrec.history.base import History
from flightrec.history.model import Record
from flightrec.times.stamps import Interval, Reading, Relative, Stamp, readings
from flightrec.times.units import MINUTE, SECOND, format_time

#: How far outside the history a time may lie and still lead to that end.
TOLERANCE = MINUTE

_MOST_MENTIONED = 3


class Place(NamedTuple):
    """One reading of a time, and the part of the history to look for it in."""

    interval: Interval
    stretch: Stretch

    @property
    def gap(self) -> int:
        return self.interval.gap(self.stretch.period)

    def spell(self, zone: tzinfo) -> str:
        """The time, with as many decimals as it was given."""
        if self.stretch.clock is elapsed_clock:
            return f"{self.interval.start / SECOND:.9f} s after the start"
        width = self.interval.end - self.interval.start
        return format_time(self.interval.start, zone, max(0, 10 - len(str(width))))


def places_of(history: History, stamp: Stamp, zone: tzinfo, cursor: Record) -> list[Place]:
    """The readings that lie in the history, closest to the cursor first; else the nearest one."""
    if isinstance(stamp, Relative):
        return [_from_cursor(history, stamp, cursor)]
    stretches = stretches_of(history)
    if not stretches:
        raise FlightrecError(
            "this history has no wall-clock times: give an order number, or a distance such as -20ms"
        )
    meanings = readings(stamp, zone, (stretch.period for stretch in stretches))
    pairs = [(Place(r.interval, stretch), r) for r in meanings for stretch in stretches]
    inside = [place for place, reading in pairs if place.gap == 0 and not reading.skipped]
    if inside:
        here = next((stretch for stretch in stretches if stretch.holds(cursor.key)), stretches[-1])
        now = wall_clock(cursor) - _origin(here)
        return sorted(inside, key=lambda p: p.interval.distance(now + _origin(p.stretch)))
    return [_nearest_outside(pairs)]


def other_readings(places: list[Place], chosen: Place, zone: tzinfo) -> list[str]:
    """A note on the readings that were passed over, if there are any."""
    others = [place for place in places if place is not chosen]
    if not others:
        return []
    spelled = [
        f"{place.spell(zone)} (record {place.stretch.best_for(place.interval).number})"
        for place in others[:_MOST_MENTIONED]
    ]
    more = len(others) - len(spelled)
    return [
        f"that time is ambiguous: took {chosen.spell(zone)}; it could also mean "
        + ", ".join(spelled)
        + (f" and {more} more" if more else "")
    ]


def _origin(stretch: Stretch) -> int:
    """What makes times comparable across a step of the clock."""
    return wall_clock(stretch.first) - stretch.first.elapsed_ns


def _from_cursor(history: History, stamp: Relative, cursor: Record) -> Place:
    stepped = cursor.time_ns is None or history.time_breaks()
    clock = elapsed_clock if stepped else wall_clock
    time_ns = clock(cursor) + stamp.offset
    return Place(Interval(time_ns, time_ns + 1), Stretch(history, *ends_of(history), clock))


def _nearest_outside(pairs: list[tuple[Place, Reading]]) -> Place:
    for place, reading in sorted(pairs, key=lambda pair: pair[0].gap):
        if not reading.skipped:
            return place
        if not any(other.gap <= TOLERANCE and not r.skipped for other, r in pairs):
            raise FlightrecError(f"{reading.skipped}; check the zone, or add an offset")
    raise FlightrecError("no calendar has that date near this history: add the year")
