"""Choosing the record that a number, a time or a pasted line leads to."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from flightrec.cursor.lines import Line
from flightrec.cursor.messages import MessageFinder, Watch
from flightrec.errors import FlightrecError
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import LAST_KEY, ends_of, key_after, key_before, record_at, spell_key
from flightrec.history.placing import TOLERANCE, Place, other_readings, places_of, zone_hint
from flightrec.history.search import Stretch, elapsed_clock, stretches_of, wall_clock
from flightrec.times.parse import Found, find_times, parse_time
from flightrec.times.stamps import Interval, Relative, Stamp
from flightrec.times.units import SECOND, format_duration

#: How many readings of an ambiguous time are searched for a line's message.
_READINGS_SEARCHED = 8
#: How far back a line with neither number nor time is looked for.
_RECORDS_SEARCHED = 50_000


class Landing(NamedTuple):
    """Where a jump ends, what in a pasted line led there, and what else the user should know."""

    record: Record
    way: str | None = None
    notes: Sequence[str] = ()


def land_on_key(history: History, key: Key) -> Landing:
    """That very record, or the nearest with an explanation."""
    if found := record_at(history, key):
        return Landing(found)
    oldest, newest = ends_of(history)
    before = history.newest(Window(last=min(key, LAST_KEY)))
    after = history.oldest(Window(first=key)) if key < newest.key else None
    # Notes from the program's start outlast its records, but are not what a number is after.
    nearest = min(
        filter(None, (before, after)),
        key=lambda record: (record.order == 0 != key[0], abs(record.order - key[0])),
        default=oldest,  # a damaged index may hide records from a search
    )
    number = spell_key(key)
    if key[0] > newest.order:
        reason = f"record {number} is in the future: the program has not come that far"
    elif key[1] or not key[0] or not history.process.exact_order:
        reason = f"the history has no record {number}"
    elif key < oldest.key or not _has_other_losses(history):
        reason = f"record {number} was overwritten"
    else:
        reason = f"record {number} was overwritten, dropped or left unfinished"
    return Landing(nearest, notes=[f"{reason}; the nearest that exists is {nearest.number}"])


def land_on_time(history: History, stamp: Stamp, zone: tzinfo, cursor: Record) -> Landing:
    places = places_of(history, stamp, zone, cursor)
    return _land_on_places(history, stamp, places, zone)


def land_on_line(
    history: History, line: Line, zone: tzinfo, cursor: Record, watch: Watch = iter
) -> Landing:
    """By the line's order number, else its message near its time, else its time."""
    if line.key is None:
        return _land_without_number(history, line, zone, cursor, watch)
    landing = land_on_key(history, line.key)
    if line.is_number:
        return landing
    if line.pid is not None:  # a merged history has that number once for each process
        numbered = history.records(Window(first=line.key, last=line.key))
        landing = next((Landing(record) for record in numbered if record.pid == line.pid), landing)
    has_number = (landing.record.order, landing.record.suborder) == line.key
    if not has_number and line.recorder is None:
        # The number may be the program's own idea of an order.
        by_message = _by_message(history, line, find_times(line.text), zone, cursor, watch)
        if by_message:
            missing = f"the history has no record {spell_key(line.key)}"
            return by_message._replace(notes=[missing, *by_message.notes])
    elif has_number and line.contradicts(landing.record):
        differs = f"record {landing.record.number} differs from the line: is that from another run?"
        landing = landing._replace(notes=[differs])
    return landing._replace(way="order number")


def _has_other_losses(history: History) -> bool:
    tallies = map(history.tally, history.recorders)
    return any(tally.dropped or tally.unfinished for tally in tallies)


def _land_without_number(
    history: History, line: Line, zone: tzinfo, cursor: Record, watch: Watch
) -> Landing:
    if line.elapsed is not None:
        return _by_elapsed(history, line, line.elapsed, zone)
    complaint = None
    try:
        stamp = parse_time(line.text)
    except FlightrecError as error:
        complaint = error
    else:
        return land_on_time(history, stamp, zone, cursor)._replace(way="time")
    times = find_times(line.text)
    if not times:
        earlier = history.records(Window(last=cursor.key), reverse=True)
        if found := MessageFinder(line.text).best(islice(earlier, _RECORDS_SEARCHED)):
            return Landing(found, "message, as it has no order number or time")
        if line.text[:1].isdigit() and ":" in line.text[:20]:
            raise complaint
        raise FlightrecError(
            "that has no order number and no timestamp: give a number, start, end,"
            " or a line from a dump or a log"
        )
    if by_message := _by_message(history, line, times, zone, cursor, watch):
        return by_message
    failures = []
    for found_time in times:
        try:
            landing = land_on_time(history, found_time.stamp, zone, cursor)
        except FlightrecError as error:
            failures.append(error)
        else:
            return landing._replace(way="time alone")
    raise failures[0]


def _by_message(
    history: History, line: Line, times: list[Found], zone: tzinfo, cursor: Record, watch: Watch
) -> Landing | None:
    for stamp, start, end in times[:_READINGS_SEARCHED]:
        # A message of digits alone must not be found in the timestamp.
        finder = MessageFinder(f"{line.text[:start]} {line.text[end:]}")
        try:
            places = places_of(history, stamp, zone, cursor)
        except FlightrecError:
            continue
        for place in places[:_READINGS_SEARCHED]:
            if place.gap <= TOLERANCE and (found := finder.best_near(place, watch)):
                off = _how_far(place, found)
                way = f"message, recorded {off} its time" if off else "message and time"
                return Landing(found, way, other_readings(places, place, zone))
    return None


def _by_elapsed(history: History, line: Line, seconds: str, zone: tzinfo) -> Landing:
    whole, _, fraction = seconds.partition(".")
    start = int(whole) * SECOND + int(fraction[:9].ljust(9, "0"))
    interval = Interval(start, start + 10 ** max(9 - len(fraction), 0))
    place = Place(interval, Stretch(history, *ends_of(history), elapsed_clock))
    if found := MessageFinder(line.message or "").best_near(place):
        return Landing(found, "message and time")
    return _land_on_places(history, Relative(0), [place], zone)._replace(way="time alone")


def _land_on_places(history: History, stamp: Stamp, places: list[Place], zone: tzinfo) -> Landing:
    place = places[0]
    stretches = [place.stretch] if isinstance(stamp, Relative) else stretches_of(history)
    periods = [stretch.period for stretch in stretches]
    extent = Interval(min(p.start for p in periods), max(p.end for p in periods))
    outside = place.interval.gap(extent)
    side = "before the start" if place.interval.start < extent.start else "after the end"
    summary = f"{place.spell(zone)} is {format_duration(outside)} {side} of the history"
    if outside > TOLERANCE:
        raise FlightrecError(
            f"{summary}, which runs from {place.spell_time(extent.start, zone)}"
            f" to {place.spell_time(extent.end - 1, zone)}"
            + zone_hint(stamp, place.interval, extent, zone)
        )
    record = place.stretch.best_for(place.interval)
    notes = other_readings(places, place, zone)
    if outside:
        notes.append(f"{summary}; went to that end")
    elif off := _how_far(place, record):
        hint = ""
        if place.interval.distance(place.stretch.clock(record)) > TOLERANCE:
            hint = zone_hint(stamp, place.interval, _programs_period(history) or extent, zone)
        notes.append(f"no record at {place.spell(zone)}; the nearest is {off} it{hint}")
        notes += _loss_beside(history, record, place.stretch.clock(record) < place.interval.start)
    return Landing(record, notes=notes)


def _loss_beside(history: History, record: Record, after: bool) -> list[str]:
    """A gap in the history need not be a silence of the program."""
    if history.merged or not history.process.exact_order:
        return []
    if after:
        earlier, later = record, history.oldest(Window(first=key_after(record.key)))
    else:
        earlier, later = history.newest(Window(last=key_before(record.key))) or record, record
    first, last = earlier.order + 1, later.order - (not later.suborder) if later else 0
    if first > last:
        return []
    lost = f"record {first} is" if first == last else f"records {first} to {last} are"
    return [f"{lost} no longer in the history, and may have been closer"]


def _programs_period(history: History) -> Interval | None:
    """Without the library's notes, which reach back to the start however long ago that was."""
    window = Window([recorder for recorder in history.recorders if not recorder.builtin])
    first, last = history.oldest(window), history.newest(window)
    return Interval(wall_clock(first), wall_clock(last) + 1) if first and last else None


def _how_far(place: Place, record: Record) -> str | None:
    """As in "3 us after"; None for a record in the interval."""
    time_ns = place.stretch.clock(record)
    if not place.interval.distance(time_ns):
        return None
    side = "before" if time_ns < place.interval.start else "after"
    return f"{format_duration(place.interval.distance(time_ns))} {side}"
