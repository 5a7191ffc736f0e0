"""Reading a time, alone or in the middle of a log line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import tzinfo
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.phrases import abridged
from flightrec.base.times import zones
from flightrec.base.times.dates import BARE_DATE_FORMS, DATE_FORMS, WEEKDAY, days_in, weekday_in
from flightrec.base.times.stamps import Civil, Day, Interval, Relative, Stamp
from flightrec.base.times.units import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND


class Found(NamedTuple):
    """A timestamp and its place in a text."""

    stamp: Civil | Interval
    start: int
    end: int


class _ImpossibleError(FlightrecError):
    """The text has the shape of a time, but no clock or calendar shows it."""


# One character for one, so that places in the text stay the same.
_PLAIN = str.maketrans("\u2212\u2013\u2011\u00a0\u202f\u2009\t\r\n\ufeff", "---       ")
_WRAPPING = " \"'`[](){}<>,;\u201c\u201d\u2018\u2019\u00ab\u00bb"

_UNITS = {
    **dict.fromkeys(("ns", "nsec"), 1),
    **dict.fromkeys(("us", "usec", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), MICROSECOND),
    **dict.fromkeys(("ms", "msec"), MILLISECOND),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), SECOND),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
}
_AMOUNT = r" *(\d{1,20}(?:[.,]\d{0,20})?|[.,]\d{1,20}) *([a-z\u00b5\u03bc]+)"

_THOUSANDS = r"(?:\d{3}){1,3}(?!\d)"
_FRACTION = (
    # Between two commas there may be the next field of a table.
    rf"(?:(?:\.|,(?={_THOUSANDS}|\d+(?![\d,]))|(?<=:\d\d:\d\d)[-:_'](?={_THOUSANDS}))"
    r"(?P<fraction>\d{3}(?:[.:_']\d{3}){1,2}(?!\.?\d)|\d+))?"
)
_HALF = r"(?: ?(?P<half>[ap])(?:m|\.m\.?)(?![a-z]))?"
_NO_MORE = r"(?!:?\d|:[a-f][a-f\d]\b)"  # which would make it a hardware address
_CLOCK = rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?{_FRACTION}{_NO_MORE}{_HALF}"
_BASIC_CLOCK = rf"(?P<hour>\d\d)(?:(?P<minute>\d\d)(?P<second>\d\d)?)?{_FRACTION}(?![\d:])"
_PACKED_CLOCK = rf"(?P<hour>\d\d)[-.]?(?P<minute>\d\d)[-.]?(?P<second>\d\d){_FRACTION}(?![\d:])"
_CHROMIUM_CLOCK = rf"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d){_FRACTION}(?![\w/.])"
_HOUR_ONLY = rf"(?P<hour>\d\d?)(?= ?[ap]\.?m\b){_HALF}"

_JOINT = r"(?:[T_:@/-]|,? +(?:at +|@ +|- +)?|,|\] ?\[)"
#: A clock; what joins it to a date before it; and whether only such a date makes it a clock.
_CLOCK_FORMS = (
    (rf"(?:(?<![\d:])|(?<=\d{{4}}:)|(?<=[^\d:]:)|(?<=\d[a-z]{{3}}\d\d:)){_CLOCK}", _JOINT, False),
    (rf"(?<![\d:.]){_HOUR_ONLY}", _JOINT, False),
    (rf"(?<=\d)T{_BASIC_CLOCK}", "", True),
    (rf"(?<![^ \[])T(?=\d{{4}}){_BASIC_CLOCK}", _JOINT, False),
    (rf"(?:(?<=\d\d[-_ T])|(?<=\d{{8}})(?<!\d{{9}})){_PACKED_CLOCK}", "[-_ T]?", True),
    (rf"(?<=\d{{4}}/){_CHROMIUM_CLOCK}", "/", False),
)
_LONGEST_DATE = 48

_EPOCH = r"(?P<whole>\d{1,20})(?:[.,](?P<fraction>\d{1,30}))?"
_SCIENTIFIC = r"(?P<whole>[1-4])\.(?P<fraction>\d{1,30})e\+?(?P<exponent>0?9|12|15|18)"
_EPOCHS_IN_LINE = (
    r"(?P<whole>[1-4]\d{9}(?:\d{3}){0,3})(?:(?:\.|,(?=\d+[ \]]))(?P<fraction>\d{1,30}))?",
    _SCIENTIFIC,
)
_IANA = r"[a-z]+(?:/[a-z][\w+-]*){1,2}"


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.ASCII)


def parse_time(text: str) -> Stamp:
    """Read a text that is a time and nothing else."""
    plain = " ".join(text.translate(_PLAIN).split())
    bare = plain.strip(_WRAPPING)
    if relative := _relative(bare):
        return relative
    found = min(_civil_times(plain, alone=True), key=_leftmost_longest, default=None)
    if found is None:
        if whole := _epoch_alone(bare) or _date_alone(bare):
            return whole
        raise FlightrecError(
            f"{quoted(text)} is not a time: write it like 16:23:26.897, 4:23 PM,"
            " 2026-04-29T16:23:26Z, @1777479806 or -20ms"
        )
    before, after = (
        plain[: found.start].strip(_WRAPPING),
        plain[found.end :].strip(_WRAPPING + ":."),
    )
    if not before and pattern(_IANA).fullmatch(after):
        zones.zone_named(after)  # says what is wrong with the name
    if before or after:
        raise FlightrecError(
            f"{quoted(before or after)} is no part of a date, time or zone that is known:"
            " leave it out, or give the whole log line to goto or wallclock"
        )
    return found.stamp


def find_times(line: str) -> list[Found]:
    """The timestamps in a log line: from left to right, but those without seconds last."""
    plain = line.translate(_PLAIN)
    kept: list[Found] = []
    for found in sorted(_civil_times(plain, alone=False), key=_leftmost_longest):
        if not kept or found.start >= kept[-1].end:
            kept.append(found)
    for form in _EPOCHS_IN_LINE:
        for match in pattern(rf"(?<![\w.]){form}(?!\w)").finditer(plain):
            kept.append(Found(_epoch(match), *match.span()))
    return sorted(kept, key=_likeliest)


def _likeliest(found: Found) -> tuple[bool, bool, int]:
    """Ten digits in the midst of a line are more often an identifier than an epoch time."""
    stamp = found.stamp
    if isinstance(stamp, Civil):
        return stamp.width > SECOND, False, found.start
    return False, found.start > 1, found.start


def _leftmost_longest(found: Found) -> tuple[int, int]:
    return found.start, -found.end


def quoted(text: str) -> str:
    return repr(abridged(text))


def _relative(text: str) -> Relative | None:
    if not pattern(rf"[-+](?:{_AMOUNT})+").fullmatch(text):
        return None
    amounts = pattern(_AMOUNT).findall(text.lower())
    for _, unit in amounts:
        if unit not in _UNITS:
            raise FlightrecError(f"{unit!r} is no unit of time: use ns, us, ms, s, min, h or d")
    length = sum(Fraction(number.replace(",", ".")) * _UNITS[unit] for number, unit in amounts)
    return Relative(int(-length if text[0] == "-" else length))


def _covered(unit: int, fraction: str | None) -> tuple[int, int]:
    """The value of the digits after the point, and what the last of them covers."""
    digits = re.sub(r"\D", "", fraction or "")[:18]
    scale = 10 ** len(digits)
    return unit * int(digits or 0) // scale, max(unit // scale, 1)


def _epoch(match: re.Match[str]) -> Interval:
    shift, fraction = int(match.groupdict().get("exponent") or 0), match["fraction"] or ""
    whole = int(match["whole"] + fraction[:shift].ljust(shift, "0"))
    units = (SECOND, MILLISECOND, MICROSECOND)
    unit = next((unit for unit in units if whole * unit < 10**11 * SECOND), 1)
    part, width = _covered(unit, fraction[shift:])
    return Interval(whole * unit + part, whole * unit + part + width)


def _epoch_alone(text: str) -> Interval | None:
    match = pattern(rf"(?:@|(?=\d{{9}})){_EPOCH}").fullmatch(text)
    match = match or pattern(rf"@?{_SCIENTIFIC}").fullmatch(text)
    return _epoch(match) if match else None


def _date_alone(text: str) -> Civil | None:
    for form in DATE_FORMS:
        match = pattern(f"{WEEKDAY}?{form}").match(text)
        if match is None or (match.groupdict().get("one") and not match["year"]):
            continue
        if text[match.end() :][:1] not in " Zz+":
            continue
        meant, end = _zones_at(text, match.end(), alone=True)
        if end == len(text):
            return Civil(_real_days(match), 0, DAY, meant)
    return None


def _real_days(match: re.Match[str]) -> tuple[Day, ...]:
    days = days_in(match.groupdict())
    if not days:
        raise _ImpossibleError(f"no calendar has the date {match[0].strip(' ,T:_')!r}")
    return days


def _civil_times(text: str, *, alone: bool) -> Iterator[Found]:
    for clock_form, joint, needs_date in _CLOCK_FORMS:
        position = 0
        while clock := pattern(clock_form).search(text, position):
            position = clock.start() + 1
            before = _date_before(text, clock.start(), joint)
            if needs_date and not (before and len(before.groupdict().get("year") or "") == 4):
                continue
            if before and not alone and not days_in(before.groupdict()):
                before = None  # for the caller to complain of
            if joint == "/" and not before:
                continue
            try:
                found = _civil_time(text, clock, before, alone)
            except _ImpossibleError:
                if alone:
                    raise
                continue
            position = found.end
            yield found


def _date_before(text: str, end: int, joint: str) -> re.Match[str] | None:
    if end < 3:
        return None
    start = max(0, end - _LONGEST_DATE)
    forms = [
        rf"(?<![a-z\d])(?<!\d\.){WEEKDAY}?{form}{joint}$"
        for form in (*DATE_FORMS, *BARE_DATE_FORMS)
    ]
    matches = (pattern(form).search(text, start, end) for form in forms)
    return min(filter(None, matches), key=lambda match: match.start(), default=None)


def _civil_time(text: str, clock: re.Match[str], date: re.Match[str] | None, alone: bool) -> Found:
    since_midnight, width = _time_of_day(clock)
    if alone and since_midnight >= 13 * HOUR and clock.groupdict().get("half") in ("a", "A"):
        raise _ImpossibleError(f"no clock shows {clock[0]!r}")
    meant, end = _zones_at(text, clock.end(), alone)
    start, weekday = clock.start(), None
    days: tuple[Day, ...] = ()
    if date and (alone or _is_date_in_line(date)):
        start, days = date.start(), _real_days(date)
        year = pattern(r" +((?:19|20|21)\d\d)(?![\w:.])").match(text, end)
        if year and date.groupdict().get("month_name") and days[0].year is None:  # as in `date`
            days, end = days_in({**date.groupdict(), "year": year[1]}), year.end()
            if not days:
                raise _ImpossibleError(f"{year[1]} has no 29 February")
            if not meant:
                meant, end = _zones_at(text, end, alone)
    elif after := _date_after(text, end, alone):
        days, end = _real_days(after), after.end()
        if not meant:
            meant, end = _zones_at(text, end, alone)
    elif named := pattern(rf"\b{WEEKDAY}$").search(text, max(0, start - 16), start):
        start, weekday = named.start(), weekday_in(named.groupdict())
    return Found(Civil(days, since_midnight, width, meant, weekday), start, end)


def _is_date_in_line(date: re.Match[str]) -> bool:
    """Numbers such as "1.5" stand before a time in log lines without being its date."""
    fields = date.groupdict()
    if fields.get("ordinal"):
        return date.string[date.end() - 1 : date.end() + 1].upper().count("T") == 1
    if fields.get("one") and not fields["year"]:
        heads_line = not date.string[: date.start()].strip("[( ")
        padded = len(fields["one"]) == len(fields["other"]) == 2
        return fields["mark"] != "." or date[0].count(".") == 2 or (padded and heads_line)
    return True


def _date_after(text: str, start: int, alone: bool) -> re.Match[str] | None:
    if start >= len(text):
        return None
    for form in DATE_FORMS:
        match = pattern(rf",? +(?:on +)?{WEEKDAY}?{form}(?![\w:])").match(text, start)
        if match and (alone or len(match.groupdict().get("year") or "") == 4):
            return match
    return None


def _time_of_day(clock: re.Match[str]) -> tuple[int, int]:
    fields = clock.groupdict()
    hour, minute, second = (int(fields.get(name) or 0) for name in ("hour", "minute", "second"))
    unit = SECOND if fields.get("second") else MINUTE if fields.get("minute") else HOUR
    part, width = _covered(unit, fields.get("fraction"))
    half = (fields.get("half") or "").lower()
    possible = minute < 60 and (second < 60 or (second == 60 and minute % 15 == 14))
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    # The system's clock repeats a second where UTC has a leap second.
    since_midnight = hour * HOUR + minute * MINUTE + min(second, 59) * SECOND + part
    if not possible or since_midnight > DAY:
        raise _ImpossibleError(f"no clock shows {clock[0].lstrip('Tt')!r}")
    return since_midnight, width


def _zones_at(text: str, start: int, alone: bool) -> tuple[tuple[tzinfo, ...], int]:
    """The zone after a time. In a log line the message may begin here, so less is taken."""
    offset = pattern(rf" ?{zones.OFFSET}(?![\w]|[:.]\d)").match(text, start)
    if offset and (alone or _is_offset_in_line(offset)):
        zone = zones.offset_zone(offset)
        if zone is None and alone:
            raise _ImpossibleError(f"no zone has the offset {offset[0].strip()}")
        if zone is not None:
            # Go, Java and JavaScript add the zone's name to its offset.
            name = rf"\[{_IANA}\]| \([a-z ]+\)| [-+]\d\d(?:\d\d)?\b| (?P<word>[a-z]+)\b"
            extra = pattern(name).match(text, offset.end())
            if extra and (extra["word"] is None or extra["word"] in zones.ABBREVIATIONS):
                return (zone,), extra.end()
            return (zone,), offset.end()
    match = pattern(rf" ?[\[(]?({_IANA})[\])]?").match(text, start)
    if match and (alone or match[1][0].isupper()) and (zone := zones.iana_zone(match[1])):
        return (zone,), match.end()
    if match := pattern(r" ?\(?([a-z]+)\b\)?(?![=/])(?:\[UTC\])?").match(text, start):
        word = match[1]
        if alone or word.isupper() or match[0] == "z":
            if meant := zones.abbreviated_zones(word):
                return meant, match.end()
            if alone and word.isalpha() and (zone := zones.iana_zone(word)):
                return (zone,), match.end()
    return (), start


def _is_offset_in_line(offset: re.Match[str]) -> bool:
    if offset[0].lstrip()[0].isalpha():
        return True
    if len(offset["hours"]) != 2 or offset["minutes"] not in (None, "00", "30", "45"):
        return False
    return (
        offset[0][0] != " "
        or bool(offset["minutes"])
        or offset["hours"][0] == "0"
        or bool(pattern(r" \d{4}\b").match(offset.string, offset.end()))
    )


def parse_length(text: str) -> int | None:
    """Nanoseconds, or None if it is no length of time. A bare number counts seconds."""
    signed = text if text.startswith(("+", "-")) else "+" + text
    try:
        stamp = parse_time(signed + "s" * text[-1:].isdigit())
    except FlightrecError:
        return None
    return stamp.offset if isinstance(stamp, Relative) else None
