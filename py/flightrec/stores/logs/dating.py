"""Gives each block of a log the time of its first line, so that any block can be read alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.times.parse import parse_time
from flightrec.base.times.stamps import Civil
from flightrec.base.times.units import DAY, MINUTE, instant, local_time
from flightrec.stores.logs.calendar import DAY_SLACK, FIELD_ORDERS, YEAR_SLACK, Calendar
from flightrec.stores.logs.files import Block
from flightrec.stores.logs.forms import Form

#: Of a longer log, only the blocks that may hold a surprise have all their lines looked at.
_FEW_BLOCKS = 16
#: Time that goes back by more than this, and stays there, was stepped.
_LEAST_STEP = MINUTE
_MOST_STEPS = 100
_YEAR = 365 * DAY
#: A file's own time says little about the zone of its lines.
_ZONE_SLACK = 15 * 60 * MINUTE
_MOST_TRIES = 12


class Mark(NamedTuple):
    """A line's time, as it was written."""

    line: int
    form: Form
    whole: str
    rest: str


def marks_in(lines: Sequence[str], first_line: int, forms: Sequence[Form]) -> Iterator[Mark]:
    for number, line in enumerate(lines, first_line):
        for form in forms:
            if match := form.regex.match(line):
                yield Mark(number, form, match[2], match[4])
                break


class Dating(NamedTuple):
    calendar: Calendar
    #: For each block, the time of its first line that has one, else that of the line above.
    starts: list[int]
    #: For each block, the latest time that was seen above it.
    peaks: list[int]
    end: int
    #: The lines at which time went back.
    steps: list[int]
    unreadable: int
    #: No time at all could be read.
    is_void: bool
    doubts: list[str]


class Dater:
    def __init__(
        self, blocks: Sequence[Block], openings: Sequence[Mark | None], forms: Sequence[Form]
    ) -> None:
        self._blocks, self._openings, self._forms = blocks, openings, forms
        self._all_marks = lru_cache(maxsize=4 * _FEW_BLOCKS)(self._read_marks)

    def best(
        self, zone: tzinfo, date: str | None, written_ns: int, near_ns: int | None
    ) -> tuple[Dating, bool]:
        """With whether the day and the month could as well be swapped."""
        try:
            given = None if date is None else instant(first_day(date).replace(tzinfo=zone))
        except ValueError as error:
            raise UsageError(str(error)) from None
        found = []
        for field in FIELD_ORDERS:
            found.append(self._dated(Calendar(zone, field), given, written_ns, near_ns))
            if not found[0].calendar.is_swappable:
                return found[0], False

        def faults(dating: Dating) -> tuple[int, int]:
            return dating.unreadable, len(dating.steps)

        def distance(dating: Dating) -> int:
            if given is not None:
                return abs(dating.starts[0] - given)
            return abs(dating.end - (near_ns or written_ns))

        best = min(found, key=lambda each: (faults(each), distance(each)))
        rivals = [e for e in found if faults(e) == faults(best) and e.starts != best.starts]
        return best, bool(rivals) and given is None

    def _dated(
        self, calendar: Calendar, given: int | None, written: int, near: int | None
    ) -> Dating:
        dating = self.walk(calendar, written)
        if not (calendar.lacks_date or calendar.lacks_year):
            # No line stands above the first, so nothing puts it in the second of a repeated hour.
            is_doubtful = "repeated" in calendar.doubts
            return self.walk(calendar, dating.starts[0] - DAY) if is_doubtful else dating
        period, slack = (DAY, DAY_SLACK) if calendar.lacks_date else (_YEAR, YEAR_SLACK)
        if given is not None:
            return self.walk(calendar, given + slack)
        # The latest reading that does not end after the file was last written.
        latest = written + (slack if calendar.lacks_date else _ZONE_SLACK)
        for _ in range(_MOST_TRIES):
            if dating.end <= latest:
                break
            # 29 February throws a wrong year far out, so years are tried one by one.
            laps = -((latest - dating.end) // DAY) if calendar.lacks_date else 1
            dating = self.walk(calendar, dating.starts[0] - laps * period)
        if near is not None and not dating.starts[0] - slack <= near <= dating.end + slack:
            # A copy has lost its time, but the sources that it is merged with have theirs.
            middle = (dating.starts[0] + dating.end) // 2
            laps = round((near - middle) / period)
            moved = self.walk(calendar, dating.starts[0] + laps * period)
            if moved.starts[0] - slack <= near <= moved.end + slack:
                return moved
        return dating

    def walk(self, calendar: Calendar, previous: int) -> Dating:
        """The first line is read as if one at `previous` stood above it."""
        calendar.doubts.clear()
        starts: list[int | None] = []
        peaks, peak = [], 0
        steps, unreadable, has_begun = [], 0, False
        fall: tuple[int, int] | None = None  # a line that went back, and from what time
        for index, opening in enumerate(self._openings):
            start = previous if has_begun else None
            peaks.append(peak)
            marks = [opening] if opening else []
            if opening and not self._is_plain_sailing(calendar, index, opening, previous):
                marks = self._all_marks(index)
            for mark in marks:
                time = calendar.second(mark.form, mark.whole, mark.rest, previous)
                if time is None:
                    unreadable += 1
                    continue
                if fall and time < fall[1] - _LEAST_STEP:
                    steps.append(fall[0])
                fall = (
                    (mark.line, previous) if has_begun and time < previous - _LEAST_STEP else None
                )
                start = time if mark.line == marks[0].line or start is None else start
                previous, peak, has_begun = time, max(peak, time), True
            starts.append(start)
        first = next((each for each in starts if each is not None), previous)
        known = [first if each is None else each for each in starts]
        doubts = list(calendar.doubts.values())
        steps = steps[:_MOST_STEPS]
        return Dating(calendar, known, peaks, previous, steps, unreadable, not has_begun, doubts)

    def _is_plain_sailing(self, calendar: Calendar, index: int, mark: Mark, previous: int) -> bool:
        """Whether the next block's first line leaves no doubt about what lies between."""
        if len(self._blocks) <= _FEW_BLOCKS or index + 1 == len(self._blocks):
            return False
        following = self._openings[index + 1]
        now = calendar.second(mark.form, mark.whole, mark.rest, previous)
        if following is None or now is None:
            return False
        form, whole, rest = following.form, following.whole, following.rest
        then = calendar.second(form, whole, rest, now)
        if then is None or then < now - _LEAST_STEP:
            return False
        if calendar.second(form, whole, rest, then + 10 * MINUTE) != then:
            return False  # in an hour that occurs twice
        if calendar.lacks_date or calendar.lacks_year:
            return then - now < (DAY_SLACK if calendar.lacks_date else YEAR_SLACK)
        return True

    def _read_marks(self, index: int) -> list[Mark]:
        """The first two of each minute, and the last."""
        block = self._blocks[index]
        marks = list(marks_in(block.lines(), block.first_line, self._forms))
        minutes = ["", "", *(mark.whole[:-2] for mark in marks)]
        return [mark for n, mark in enumerate(marks) if len({*minutes[n : n + 3]}) > 1] + marks[-1:]


def first_day(date: str) -> datetime:
    """Of a year, or the day itself. A ValueError says how to write those."""
    if re.fullmatch(r"(19[7-9]|2[01]\d)\d", date):
        return datetime(int(date), 1, 1)
    try:
        stamp = parse_time(date)
    except FlightrecError:
        stamp = None
    if isinstance(stamp, Civil) and len(stamp.days) == 1 and stamp.width == DAY:
        year, month, day = stamp.days[0]
        if year is not None and 1970 <= year < 2200:
            return datetime(year, month, day)
    raise ValueError(f"'{date}' is no year or date: write 2026, or 2026-04-29")


def assumptions(dating: Dating, is_swappable: bool, *, zone: bool, date: bool) -> Iterator[str]:
    """What had to be assumed. `zone` and `date` tell whether the user gave those."""
    calendar = dating.calendar
    first = local_time(dating.starts[0], calendar.zone)
    if calendar.lacks_zone and not zone:
        yield f"its times have no zone: assuming {calendar.zone}; --log-zone ZONE changes that"
    if calendar.lacks_date and not date:
        yield (
            f"its times have no date: assuming that it begins on {first.date()}; "
            "--log-date DATE changes that"
        )
    elif calendar.lacks_year and not date:
        yield (
            f"its times have no year: assuming that it begins in {first.year}; "
            "--log-date YEAR changes that"
        )
    if is_swappable:
        yield (
            f"its dates can be read in several ways: assuming the {calendar.first_field} first, "
            f"so that it begins on {first.date()}; --log-date DATE changes that"
        )
    yield from dating.doubts
