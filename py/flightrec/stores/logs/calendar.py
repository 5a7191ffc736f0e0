"""Which instant a line's time means, when it leaves out its zone, its year or its whole date.

A log's lines follow one another, so each time is read as the first of its meanings that is not
well before the line above. That carries a log over midnight, New Year and a repeated hour.
"""

from __future__ import annotations

import re
from datetime import tzinfo
from functools import lru_cache

from flightrec.base.times.stamps import Civil, Interval, Reading, readings
from flightrec.base.times.units import DAY, HOUR, MINUTE, SECOND, local_time
from flightrec.stores.logs.forms import Form, read_stamp

#: Which part of a date such as 01/02/03 comes first.
FIELD_ORDERS = ("month", "day", "year")
#: How far a line may be out of order before it counts as a day, a year or an hour later.
DAY_SLACK, YEAR_SLACK, _HOUR_SLACK = 2 * HOUR, 30 * DAY, 5 * MINUTE

_SWAPPABLE = re.compile(r"[A-Za-z,. ]*(\d\d?)([-/.])\d\d?(?!\d)")
_LATEST = 2**63 - DAY
_stamp_of = lru_cache(maxsize=1024)(read_stamp)


class Calendar:
    def __init__(self, zone: tzinfo, first_field: str = "month") -> None:
        self.zone, self.first_field = zone, first_field
        #: What has been met, for the notes.
        self.lacks_zone = self.lacks_year = self.lacks_date = self.is_swappable = False
        self.doubts: dict[str, str] = {}
        self._hours = lru_cache(maxsize=256)(self._meanings)

    def second(self, form: Form, whole: str, rest: str, previous: int) -> int | None:
        """The instant of a form's groups, without the fraction. None if no clock shows it."""
        if form.example is None:
            return int(whole.replace(".", "").ljust(10, "0")) * SECOND  # or 1.7e+09
        split = -len(form.full_hour)
        minutes, seconds = int(whole[split:][:2]), int(whole[-2:]) if split < -2 else 0
        if minutes > 59 or seconds > 60:
            return None
        within = minutes * MINUTE + min(seconds, 59) * SECOND
        text = whole[:split] + form.full_hour + rest
        hours, slack = self._hours(text, bool(form.example.days), previous // DAY)
        if len(hours) <= 1:
            return hours[0].interval.start + within if hours else None
        times = [each.interval.start + within for each in hours]
        index = next((n for n, time in enumerate(times) if time >= previous - slack), -1)
        twins = [time for time in times if abs(time - times[index]) <= DAY_SLACK]
        if len(twins) == 1:
            return times[index]
        if skipped := hours[index].skipped:
            self.doubts.setdefault("skipped", f"{skipped}, so that may not be the log's zone")
            return twins[-1]
        self.doubts.setdefault(
            "repeated",
            f"the hour of {whole} occurs twice in {self.zone}: "
            "a line is in the first unless the log's times have gone back",
        )
        return next((time for time in twins if time >= previous - _HOUR_SLACK), twins[-1])

    def _meanings(self, text: str, has_date: bool, day: int) -> tuple[list[Reading], int]:
        stamp = _stamp_of(text)
        if stamp is None or bool(stamp.days) != has_date:
            return [], 0
        if has_date and (date := _SWAPPABLE.match(text)):
            self.is_swappable = True
            days = [
                d for d in stamp.days if (getattr(d, self.first_field) or 0) % 100 == int(date[1])
            ]
            if not days:
                return [], 0
            stamp = stamp._replace(days=tuple(days[:1]))
        lacks_year = has_date and stamp.days[0].year is None
        self.lacks_zone |= not stamp.zones
        self.lacks_year |= lacks_year
        self.lacks_date |= not has_date
        if len(stamp.zones) > 1:
            stamp = stamp._replace(zones=(self._likeliest_zone(stamp, text, day * DAY),))
        found = readings(stamp, self.zone, [Interval(day * DAY, (day + 1) * DAY)])
        slack = YEAR_SLACK if lacks_year else DAY_SLACK
        return [each for each in found if 0 <= each.interval.start < _LATEST], slack

    def _likeliest_zone(self, stamp: Civil, text: str, near: int) -> tzinfo:
        offset = local_time(near, self.zone).utcoffset()
        for zone in stamp.zones:
            if zone.utcoffset(None) == offset:
                return zone
        word = re.findall(r"[A-Z]{3,}", text)[-1:] or ["its zone's name"]
        self.doubts.setdefault(
            "zone", f"{word[0]} was read as {stamp.zones[0]}; --log-zone chooses another meaning"
        )
        return stamp.zones[0]
