"""Which of the timestamps in a log line is the line's own, and whether it was read whole."""

from __future__ import annotations

import re
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.times.dates import DATE_FORMS, days_in
from flightrec.base.times.parse import Found, find_times, pattern, quoted
from flightrec.base.times.stamps import Civil, Interval
from flightrec.base.times.units import MICROSECOND, MILLISECOND, SECOND

#: The end of the text before a value: JSON's or Python's `"key": "`, or logfmt's `key="`.
_KEY = r"""(?:["']([\w@$. -]+)\\?["'] *(?::|=>)|([\w@.-]+)=) *\\?["'\[]?$"""
#: What loggers call the moment of the entry, without case or punctuation; the surest first.
_OWN_KEYS = (
    r"(log|event|source)?(t|ts|time|timestamp|datetime|date|realtimetimestamp|asctime)"
    r"(local|utc|iso(8601)?|unix|epoch)?(s|ms|millis|us|micros|ns|nanos?)?|epoch(second|millis)?",
    r"created|logged(at)?|when|at|msec|millis|sec|seconds|tvsec|starttime|startutc",
)
_LONGEST_KEY = 80
_DATE_GAP = len('", "time": "')
_FRACTION_KEYS = (
    ("nanoofsecond|nanos|nanoseconds|(?:tv_)?nsecs?", 1),
    ("micros|microseconds|(?:tv_)?usecs?", MICROSECOND),
    ("millis|milliseconds|msecs?", MILLISECOND),
)
_BETWEEN_FIELDS = r"""[\s\[\]()<>|,;:"'*#@/_-]*"""
_OTHER_MONTHS = (
    "janv|f[eé]v|avr|mai|juin|juil|ao[uû]|d[eé][czs]|m[aä]r|mrz|okt|ene|abr|ago|dic|gen|mag|giu|lug"
    "|set|ott|out|mrt|mei|maj"
)
#: Text that ends like a date, though in no form that is known.
_LIKE_A_DATE = (
    r"(?<![\w.])\d{1,4}(?P<mark>[-/.])(?:\d\d|[ivx]+)(?P=mark)\d{1,4}\.?",
    r"(?<![\w.])\d{1,4}(?P<mark>[-/])\d(?P=mark)\d{1,4}",
    r"(?<![\w.:])\d\d?\b(?:\W{1,2}[^\W\d]+){0,3}\W{1,2}(?:19|20)\d\d(?: ?[^\W\d]\.)?",
    r"(?<![\w.:])(?:19|20)\d\d(?:\D{1,6}\d\d?){2}[^\x00-\x7f]*",
    r"\d[^\x00-\x7f] ?\d\d?[^\x00-\x7f]?",
    rf"(?:^|[\[(])(?:\w+,? )?(?:{_OTHER_MONTHS})\w?\.? +\d\d?",
    rf"(?:^|[\[(])(?:\w+,? )?\d\d?\.? (?:{_OTHER_MONTHS})\w*\.?",
    r"(?<![\w.])(?:[0-3]\d[0-3]\d20\d\d|20\d\d-[0-3]\d\d)",
    r"^[^\x00-\x7f]+\.? +\d\d?",
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day)?,? \d\d?",
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\W{0,2}\d{2,4}",
)

#: Digits that cling to a whole second, unless they are the next field of a table.
_LIKE_A_FRACTION = r"(?:(?<=\d)([^\w\s\[\]()<>\"]|_)\d+(?!\d|\1))|(?<=\d)\. \d+|\.\d+"


class OwnTime(NamedTuple):
    """The time of a line, the text that was read for it, and the line without that."""

    stamp: Civil | Interval
    read: str
    rest: str
    notes: tuple[str, ...] = ()
    #: Where it stands, with a date that comes shortly before it.
    span: tuple[int, int] = (0, 0)
    #: False if it has a key, or a place, that speaks for some other time or number.
    is_own: bool = True


def own_time(line: str) -> OwnTime | None:
    """None if the line has no timestamp. An error if it is unclear which, or what it says."""
    times = find_times(line)
    if not times:
        return None
    ranks = {found: _rank(line, found) for found in times}
    best = min(ranks.values())
    chosen, *rivals = [found for found in times if ranks[found] == best]
    if _key_before(line, chosen.start) and any(r.stamp != chosen.stamp for r in rivals):
        listed = " or ".join(quoted(_with_key(line, each)) for each in (chosen, *rivals[:3]))
        raise FlightrecError(
            f"it is unclear which time is the line's own, {listed}: give that alone"
        )
    # A collector's coarse time may stand before the program's own.
    chosen = next((each for each in times if _refines(each, chosen, ranks[each])), chosen)
    notes = []
    if _is_foreign(ranks[chosen]):
        notes.append(f"the line's only time, {quoted(_with_key(line, chosen))}, may not be its own")
    elif others := [each for each in rivals if not _refines(chosen, each, best)]:
        more = quoted(_with_key(line, others[0]))
        notes.append(f"the line has another time, {more}: the first was taken for its own")
    stamp, date = _with_date(line, chosen, times)
    stamp, fraction = _with_fraction(line, chosen._replace(stamp=stamp), notes)
    read = " ".join(filter(None, (date, _with_key(line, chosen), fraction)))
    rest = f"{line[: chosen.start]} {line[chosen.end :]}"
    dated = line.rfind(date, max(0, chosen.start - len(date) - _DATE_GAP), chosen.start)
    span = dated if date and dated >= 0 else chosen.start, chosen.end
    return OwnTime(stamp, read, rest, tuple(notes), span, not _is_foreign(ranks[chosen]))


# ---------------------------------------------------------------- which time

_HEADING, _OWN_KEY, _LIKELY_KEY, _IN_TEXT, _VAGUE, _OTHER_KEY, _OTHER_NUMBER = range(7)


def _rank(line: str, found: Found) -> tuple[int, int]:
    """The lowest is the likeliest. Of equal keys, that of the outermost object."""
    before, is_epoch = line[: found.start], isinstance(found.stamp, Interval)
    if key := _key_before(line, found.start):
        plain = re.sub(r"[^a-z\d]", "", key.lower())
        for rank, keys in zip((_OWN_KEY, _LIKELY_KEY), _OWN_KEYS):
            if pattern(keys).fullmatch(plain):
                return rank, before.count("{") - before.count("}")
        return _OTHER_NUMBER if is_epoch else _OTHER_KEY, 0
    # Ten digits in the midst of a line are more often an identifier than an epoch time.
    if is_epoch and found.start > 1 and not re.search(r"(audit\(|\] \[|^\W+)$", before):
        return _VAGUE if line.startswith(".", found.start + 10) else _OTHER_NUMBER, 0
    if _width(found.stamp) > SECOND:
        return _VAGUE, 0
    return _IN_TEXT if re.search(r'\{"|\w="[^"]*$', before) else _HEADING, 0


def _is_foreign(rank: tuple[int, int]) -> bool:
    return rank[0] >= _OTHER_KEY


def _key_before(line: str, start: int) -> str | None:
    match = pattern(_KEY).search(line, max(0, start - _LONGEST_KEY), start)
    return match[1] or match[2] if match else None


def _with_key(line: str, found: Found) -> str:
    key, text = _key_before(line, found.start), line[found.start : found.end]
    return f"{key}={text}" if key else text


def _width(stamp: Civil | Interval) -> int:
    return stamp.width if isinstance(stamp, Civil) else stamp.end - stamp.start


def _refines(fine: Found, coarse: Found, rank: tuple[int, int]) -> bool:
    """Whether it gives the same second with more digits, and no less of the date."""
    one, other = fine.stamp, coarse.stamp
    if rank[0] > _LIKELY_KEY or not isinstance(one, Civil) or not isinstance(other, Civil):
        return False
    days = [{(day.month, day.day) for day in stamp.days} for stamp in (one, other)]
    return (
        one.width < other.width
        and 0 <= one.since_midnight - other.since_midnight < other.width
        and (not days[1] or bool(days[0] & days[1]))
        and (not other.zones or one.zones == other.zones)
    )


# ---------------------------------------------------------------- what stands apart from it


def _with_date(line: str, found: Found, times: list[Found]) -> tuple[Civil | Interval, str]:
    """The date may have a field of its own."""
    stamp = found.stamp
    if not isinstance(stamp, Civil) or stamp.days:
        return stamp, ""
    for each in times:  # the dates of other times are theirs
        if each is not found:
            line = line[: each.start] + "\0" * (each.end - each.start) + line[each.end :]
    dates = [
        match
        for form in DATE_FORMS
        for match in pattern(rf"(?<![\w.:/-]){form}(?![\w:/-]|\.\d)").finditer(line)
        if _is_plainly_a_date(match) and _belongs_to(match, found)
    ]
    if dates:
        date = min(dates, key=lambda match: (match.start(), -match.end()))
        if days := days_in(date.groupdict()):
            return stamp._replace(days=days), date[0]
        raise FlightrecError(f"no calendar has the date {quoted(date[0])}")
    before = line[max(0, found.start - _LONGEST_KEY) : found.start]
    for form in _LIKE_A_DATE:
        if unread := re.search(rf"(?P<date>{form})T?{_BETWEEN_FIELDS}$", before, re.IGNORECASE):
            raise FlightrecError(
                f"{quoted(unread['date'])} looks like a date, in a form that is not known:"
                " write it like 2026-04-29, or give the time alone"
            )
    return stamp, ""


def _is_plainly_a_date(match: re.Match[str]) -> bool:
    fields = match.groupdict()
    if fields.get("one"):
        year = fields["year"] or ""
        return len(year) == 4 or (fields["mark"] != "." and len(fields["other"]) == 2)
    return "ordinal" not in fields and fields.get("day") != "0"


def _belongs_to(date: re.Match[str], clock: Found) -> bool:
    line = date.string
    if date.end() > clock.start and date.start() < clock.end:
        return False
    if key := _key_before(line, date.start()):
        return key.lower() in ("date", "day", "d")
    gap = line[date.end() : clock.start] or line[clock.end : date.start()]
    is_next = bool(pattern(_BETWEEN_FIELDS).fullmatch(gap))
    in_heading = date.start() < clock.start and not _key_before(line, clock.start)
    is_whole = bool(date.groupdict().get("mark") or date.groupdict().get("month_name"))
    return is_next or (in_heading and is_whole and len(date[0]) > len("12/27"))


def _with_fraction(line: str, found: Found, notes: list[str]) -> tuple[Civil | Interval, str]:
    """The part of the second may have a field of its own, or an odd separator."""
    stamp = found.stamp
    if _width(stamp) != SECOND:
        return stamp, ""
    for keys, unit in _FRACTION_KEYS:
        field = pattern(rf"""["']?[, ] *["']?({keys})["']? *[:=] *(\d{{1,9}})(?!\d)""")
        if (match := field.match(line, found.end)) and int(match[2]) * unit < SECOND:
            return _narrowed(stamp, int(match[2]) * unit, unit), f"{match[1]}={match[2]}"
    if match := pattern(r" (\d{3}|\d{6})(?![\w.:/%-])").match(line, found.end):
        level = r"\]| +\W?(?:trace|debug|info|warn|error|fatal)"
        if match[1][0] == "0" or pattern(level).match(line, match.end()):
            unit = SECOND // 10 ** len(match[1])
            return _narrowed(stamp, int(match[1]) * unit, unit), match[1]
        notes.append(f"the {match[1]} after the time was not taken for a part of the second")
    elif match := pattern(_LIKE_A_FRACTION).match(line, found.end):
        raise FlightrecError(
            f"{quoted(match[0])} may be a part of the second, in a form that is not known:"
            " write it after a point, or leave it out"
        )
    return stamp, ""


def _narrowed(stamp: Civil | Interval, part: int, width: int) -> Civil | Interval:
    if isinstance(stamp, Interval):
        return Interval(stamp.start + part, stamp.start + part + width)
    return stamp._replace(since_midnight=stamp.since_midnight + part, width=width)
