"""Deciding which moment of a history a written time means."""

from __future__ import annotations

from datetime import timedelta, timezone, tzinfo
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.times.stamps import Civil, Interval, Reading, Relative, Stamp, readings
from flightrec.base.times.units import DAY, MINUTE, SECOND, format_time, local_time
from flightrec.base.times.zones import zone_label
from flightrec.history.base import History
from flightrec.history.model import Record
from flightrec.history.numbers import ends_of
from flightrec.history.search import Stretch, elapsed_clock, stretches_of, wall_clock

#: How far outside the history a time may lie and still lead to that end.
TOLERANCE = MINUTE

_MOST_MENTIONED = 3

#: Minutes east of UTC that some place keeps, the commonest first.
_OFFSETS = (
    *sorted(range(-12 * 60, 15 * 60, 60), key=abs),
    *(330, 570, 630, -210, -150, 210, 270, 345, 390, 525, 765, 825, -570),
)


class Place(NamedTuple):
    """One reading of a time, and the part of the history to look for it in."""

    interval: Interval
    stretch: Stretch

    @property
    def gap(self) -> int:
        return self.interval.gap(self.stretch.period)

    def spell(self, zone: tzinfo) -> str:
        """The time, with as many decimals as it was given."""
        width = self.interval.end - self.interval.start
        return self.spell_time(self.interval.start, zone, max(0, 10 - len(str(width))))

    def spell_time(self, time_ns: int, zone: tzinfo, decimals: int = 6) -> str:
        """Any time of this place's clock."""
        if self.stretch.clock is elapsed_clock:
            return f"second {time_ns / SECOND:.{decimals}f} of the run"
        return format_time(time_ns, zone, decimals)


def places_of(history: History, stamp: Stamp, zone: tzinfo, cursor: Record) -> list[Place]:
    """The readings that lie in the history, closest to the cursor first; else the nearest one."""
    if isinstance(stamp, Relative):
        return [_from_cursor(history, stamp, cursor)]
    stretches = stretches_of(history)
    if not stretches:
        raise FlightrecError(
            "this history has no wall-clock times: give an order number, or a distance like -20ms"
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


def zone_hint(stamp: Stamp, interval: Interval, extent: Interval, zone: tzinfo) -> str:
    """The end of an error message, if another zone would put the time into the history."""
    if not isinstance(stamp, Civil) or stamp.width == DAY:
        return ""
    used = stamp.zones[0] if stamp.zones else zone
    east = (local_time(interval.start, used).utcoffset() or timedelta()) // timedelta(minutes=1)
    if interval.gap(extent) <= TOLERANCE:
        return ""
    for minutes in _OFFSETS:
        for days in (0,) if stamp.days else (0, -1, 1):
            shift = (east - minutes) * MINUTE + days * DAY
            if Interval(interval.start + shift, interval.end + shift).gap(extent) <= TOLERANCE:
                fitting = zone_label(timezone(timedelta(minutes=minutes)))
                remedy = f"if it were {fitting}" if stamp.zones else f"with --timezone {fitting}"
                return (
                    f"; the distance looks like a time zone: it was read as {zone_label(used)},"
                    f" and would fit {remedy}"
                )
    return ""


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
