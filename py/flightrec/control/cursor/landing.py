"""Choosing the record that a number, a time or a pasted line leads to."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.times.log_lines import OwnTime, own_time
from flightrec.base.times.parse import find_times, parse_time, quoted
from flightrec.base.times.stamps import Interval, Relative, Stamp
from flightrec.base.times.units import SECOND, format_duration
from flightrec.control.cursor.lines import Line
from flightrec.control.cursor.messages import NEAR, MessageFinder, Watch
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import LAST_KEY, ends_of, key_after, key_before, record_at, spell_key
from flightrec.history.placing import TOLERANCE, Place, other_readings, places_of, zone_hint
from flightrec.history.search import Stretch, elapsed_clock, stretches_of, wall_clock

#: How many readings of an ambiguous time are searched for a line's message.
_READINGS_SEARCHED = 8
#: How far back a line with neither number nor time is looked for.
_RECORDS_SEARCHED = 50_000


class Landing(NamedTuple):
    """Where a jump ends, what in a pasted line led there, and what else the user should know."""

    record: Record
    way: str | None = None
    notes: Sequence[str] = ()
    read: str = ""  # the part of the line


def land_on_key(history: History, key: Key) -> Landing:
    """That very record, or the nearest with an explanation."""
    if found := record_at(history, key):
        return Landing(found)
    oldest, newest = ends_of(history)
    before = history.newest(Window(last=min(key, LAST_KEY)))
    after = history.oldest(Window(first=key)) if key < newest.key else None
    order, suborder = key
    # Asides from the program's start outlast its records, but are not what a number is after.
    nearest = min(
        filter(None, (before, after)),
        key=lambda record: (record.order == 0 != order, abs(record.order - order)),
        default=oldest,  # a damaged index may hide records from a search
    )
    number = spell_key(key)
    if order > newest.order:
        reason = f"record {number} is in the future: the program has not come that far"
    elif suborder or not order or not history.process.exact_order:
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
        # Containers may agree in the pid too.
        alike = sorted((each for each in numbered if each.pid == line.pid), key=line.contradicts)
        landing = Landing(alike[0]) if alike else landing
    landing = landing._replace(way="order number", read=line.read)
    has_number = (landing.record.order, landing.record.suborder) == line.key
    if line.doubtful:
        return _weigh_number(history, line, landing, zone, cursor, watch)
    if has_number and line.contradicts(landing.record):
        differs = f"record {landing.record.number} differs from the line: is that from another run?"
        return landing._replace(notes=[differs])
    return landing


def land_on_lines_time(history: History, line: Line, zone: tzinfo, cursor: Record) -> Landing:
    """By a time that stands alone, or by that of a whole line whatever else it says."""
    try:
        stamp = parse_time(line.text)
    except FlightrecError:
        if line.elapsed is not None:
            return _by_elapsed(history, line._replace(message=None), line.elapsed, zone)
        if time := own_time(line.text):
            return _by_own_time(history, time, zone, cursor)
        raise
    return land_on_time(history, stamp, zone, cursor)


def is_mark(record: Record) -> bool:
    """Whether flightrec_order() took it, for the program to print its number."""
    return record.recorder == "recorder_marks"


def _has_other_losses(history: History) -> bool:
    tallies = map(history.tally, history.recorders)
    return any(tally.dropped or tally.unfinished for tally in tallies)


def _weigh_number(
    history: History, line: Line, numbered: Landing, zone: tzinfo, cursor: Record, watch: Watch
) -> Landing:
    """A number that may be the program's own needs the history to bear it out."""
    record = numbered.record
    fits = not line.contradicts(record) if line.recorder else is_mark(record)
    if fits and (record.order, record.suborder) == line.key:
        try:
            time = own_time(line.text)
            places = places_of(history, time.stamp, zone, cursor) if time else []
        except FlightrecError:
            return numbered
        if not places or any(p.interval.distance(p.stretch.clock(record)) <= NEAR for p in places):
            return numbered
        if places[0].gap:  # as in a log of another zone
            apart = f"the line's time, {places[0].spell(zone)}, is not in the history"
            return numbered._replace(notes=[apart])
    elif not find_times(line.text) and not _by_message_alone(history, line, cursor):
        guess = (
            f"the line has no time and no known message, but {quoted(line.read)} may not be ours"
        )
        return numbered._replace(notes=[guess, *numbered.notes])
    landing = _land_without_number(history, line, zone, cursor, watch)
    passed = f"{quoted(line.read)} was taken for a number of the program's own"
    return landing._replace(notes=[passed, *landing.notes])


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
        return land_on_time(history, stamp, zone, cursor)._replace(way="time", read=line.text)
    if time := own_time(line.text):
        by_message = _by_message(history, time, zone, cursor, watch)
        return by_message or _by_own_time(history, time, zone, cursor)
    if landing := _by_message_alone(history, line, cursor):
        return landing
    if line.text[:1].isdigit() and ":" in line.text[:20]:
        raise complaint
    raise FlightrecError(
        "that has no order number and no timestamp: give a number, start, end,"
        " or a line from a dump or a log"
    )


def _by_message_alone(history: History, line: Line, cursor: Record) -> Landing | None:
    earlier = history.records(Window(last=cursor.key), reverse=True)
    finder = MessageFinder(line.text)
    found = finder.best(islice(earlier, _RECORDS_SEARCHED)) or finder.best(
        islice(history.records(Window(first=cursor.key)), _RECORDS_SEARCHED)
    )
    way = "message, as it has no order number or time"
    return Landing(found, way, read=found.message) if found else None


def _by_own_time(history: History, time: OwnTime, zone: tzinfo, cursor: Record) -> Landing:
    try:
        landing = land_on_time(history, time.stamp, zone, cursor)
    except FlightrecError as error:
        raise FlightrecError(f"the line's time is {quoted(time.read)}: {error}") from None
    return Landing(landing.record, "time alone", [*time.notes, *landing.notes], time.read)


def _by_message(
    history: History, time: OwnTime, zone: tzinfo, cursor: Record, watch: Watch
) -> Landing | None:
    finder = MessageFinder(time.rest)  # a message of digits must not be found in the timestamp
    try:
        places = places_of(history, time.stamp, zone, cursor)
    except FlightrecError:
        return None
    for place in places[:_READINGS_SEARCHED]:
        if place.gap <= TOLERANCE and (found := finder.best_near(place, watch)):
            off = _how_far(place, found)
            way = f"message, recorded {off} its time" if off else "message and time"
            notes = [*time.notes, *other_readings(places, place, zone)]
            return Landing(found, way, notes, time.read)
    return None


def _by_elapsed(history: History, line: Line, seconds: str, zone: tzinfo) -> Landing:
    whole, _, fraction = seconds.partition(".")
    start = int(whole) * SECOND + int(fraction[:9].ljust(9, "0"))
    interval = Interval(start, start + 10 ** max(9 - len(fraction), 0))
    place = Place(interval, Stretch(history, *ends_of(history), elapsed_clock))
    if found := MessageFinder(line.message or "").best_near(place):
        return Landing(found, "message and time", read=seconds)
    return _land_on_places(history, Relative(0), [place], zone)._replace(
        way="time alone", read=seconds
    )


def _land_on_places(history: History, stamp: Stamp, places: list[Place], zone: tzinfo) -> Landing:
    place = places[0]
    is_alone = isinstance(stamp, Relative) or not history.time_breaks()
    stretches = [place.stretch] if is_alone else stretches_of(history)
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
    """Without the library's asides, which reach back to the start however long ago that was."""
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
