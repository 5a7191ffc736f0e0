"""The ways to write a date."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, timedelta

from flightrec.base.times.stamps import Day

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_MONTH = (
    r"(?P<month_name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"

WEEKDAY = (
    r"(?:(?P<weekday>mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|day|sday|nesday|rsday|urday)?\.?,? +)"
)

#: Regular expressions, to be matched without regard to case.
DATE_FORMS = (
    rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"[IWEFDV]?(?P<year>(?:19|20|21)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)",  # ISO basic, glog
    r"[IWEFDV](?P<month>[01]\d)(?P<day>[0-3]\d)",  # glog
    rf"{_YEAR}-?W(?P<week>\d\d)-?(?P<week_day>[1-7])",
    rf"{_YEAR}-?(?P<ordinal>[0-3]\d\d)",
    rf"(?:{_YEAR}[- /.]?)?{_MONTH}(?: *|[-/]){_DAY}(?:(?:,? +|[-/])(?P<late_year>\d{{4}}))?",
    rf"{_DAY}\.?[- /]?{_MONTH}(?:(?:,? |[-/.])?(?P<year>\d{{4}}|\d\d(?= |:$)))?",
    r"(?P<one>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?:(?P=mark)(?P<year>\d{4}|\d\d)|\.)?",
)
#: Mere digits, which are a date only just before a clock.
BARE_DATE_FORMS = (
    r"(?<![/.=-])(?P<month>[01]\d)(?P<day>[0-3]\d)(?=/)",  # Chromium
    r"(?:^|(?<=^\[))(?P<month>[01]\d)(?P<day>[0-3]\d)(?= $)",  # strace has two spaces after a pid
    r"(?:^|(?<=^\[))(?P<year>[0-3]\d)(?P<month>[01]\d)(?P<day>[0-3]\d)",  # MariaDB
)


def weekday_in(fields: Mapping[str, str | None]) -> int | None:
    name = fields.get("weekday")
    return _WEEKDAYS.index(name.lower()) if name else None


def days_in(fields: Mapping[str, str | None]) -> tuple[Day, ...]:
    """The dates that a match of one of DATE_FORMS can mean; none if no calendar has it."""
    numbers = {name: int(text) for name, text in fields.items() if text and text.isdigit()}
    year = numbers.get("year", numbers.get("late_year"))
    short_year = len(fields.get("year") or "") == 2
    if year is not None and short_year:
        year = _full_year(year)
    if "week" in numbers or "ordinal" in numbers:
        return _counted_day(numbers)
    if "one" in numbers:
        one, other = numbers["one"], numbers["other"]
        days = [Day(year, one, other), Day(year, other, one)]
        if short_year:
            days.append(Day(_full_year(one), other, numbers["year"]))
    else:
        name = fields.get("month_name")
        month = _MONTHS.index(name[:3].lower()) + 1 if name else numbers["month"]
        days = [Day(year, month, numbers["day"])]
    return tuple(day for day in dict.fromkeys(days) if _exists(day))


def _full_year(two_digits: int) -> int:
    return two_digits + (1900 if two_digits >= 69 else 2000)  # as POSIX has it


def _counted_day(numbers: Mapping[str, int]) -> tuple[Day, ...]:
    year = numbers["year"]
    try:
        if "week" in numbers:
            found = date.fromisocalendar(year, numbers["week"], numbers["week_day"])
        else:
            found = date(year, 1, 1) + timedelta(days=numbers["ordinal"] - 1)
    except (ValueError, OverflowError):
        return ()
    day = Day(found.year, found.month, found.day)
    return (day,) if _exists(day) and ("week" in numbers or found.year == year) else ()


def _exists(day: Day) -> bool:
    leap_year = 2000
    try:
        return 1 < date(leap_year if day.year is None else day.year, day.month, day.day).year < 9999
    except ValueError:
        return False
