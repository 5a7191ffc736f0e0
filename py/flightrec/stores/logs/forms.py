"""Where a log's lines have their time.

`own_time` reads any line, but takes far too long for each of millions. So it reads a few, and what
it found in them becomes a regular expression for their like.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.times.log_lines import OwnTime, own_time
from flightrec.base.times.parse import find_times
from flightrec.base.times.stamps import Civil
from flightrec.base.times.units import HOUR, MINUTE, SECOND
from flightrec.base.times.zones import ABBREVIATIONS

#: How many lines `own_time` is asked about, how much of each, and how many forms are kept.
_MOST_ASKED, _LONGEST_ASKED, _MOST_FORMS = 200, 2048, 8
#: A time in the midst of so small a share of the lines is part of their message.
_LEAST_SHARE = 0.05
#: One time will do, if it is within so many lines of the start.
_TITLE = 5
_MAY_HAVE_A_TIME = re.compile(r"\d:\d\d|\d{6}|\d\d[-.]\d\d[-.]\d\d")
_KEY = re.compile(r"""(["'][\w@$. -]+["'] *: *|[\w@.-]+=)(["']?)$""")
_OFFSET = r"(?:Z|[-+]\d\d(?::?\d\d)?)"
#: Some lines may have one where those that the form was learned from have none.
_CLINGING_OFFSET = r"(?:Z\b|\+\d\d:?\d\d\b|-(?:0\d|1[0-2]):[03]0(?![:\d]))?"
_ZONE_WORDS = "|".join(ABBREVIATIONS)
_SEPARATOR = r"[ \t]*(?:[-|:] +|[,;|])?"
_CLOSING = dict(zip("[(<\"'", "])>\"'"))


class Form(NamedTuple):
    """Its groups are the text before the time, the time's whole part, its fraction and its rest."""

    regex: re.Pattern[str]
    #: A time as it was found, or None for epoch times.
    example: Civil | None = None
    #: What stands for the minutes and seconds at the start of an hour, such as "00:00".
    full_hour: str = ""
    #: The time is the first thing in the line, or has a key that says what it is.
    is_sure: bool = False


#: It has several times, and they come in any order.
JOURNAL = Form(
    re.compile(r'(.*?)"__REALTIME_TIMESTAMP" ?: ?"(\d{10})(\d{6})()"', re.ASCII), is_sure=True
)


class Learner:
    def __init__(self) -> None:
        #: The commonest first.
        self.forms: list[Form] = []
        #: Why some line's time could not be read.
        self.complaint: str | None = None
        self._asked = 0

    def learn(self, lines: Sequence[str], *, is_start: bool = True) -> None:
        """Adds the forms that these lines bear out."""
        lines = [line for line in lines if line.strip()]
        matched = {form: _matching(form, lines) for form in (*self.forms, JOURNAL)}
        covered = set().union(*matched.values())
        for index, line in enumerate(lines):
            if self._asked >= _MOST_ASKED:
                break
            # A title's form may be loose enough to match the lines below it, and misread them.
            is_new = index not in covered or (is_start and index < 2 * _TITLE)
            if (
                is_new
                and not JOURNAL.regex.match(line)
                and _MAY_HAVE_A_TIME.search(line, 0, _LONGEST_ASKED)
            ):
                self._asked += 1
                for form in self._forms_of(line[:_LONGEST_ASKED]):
                    covered |= matched.setdefault(form, _matching(form, lines))
        covered = set().union(*(matched[form] for form in self.forms))
        weights = {f: len(its) * (1 + f.is_sure + 2 * _has_date(f)) for f, its in matched.items()}
        for form in sorted(matched, key=weights.__getitem__, reverse=True):
            new = matched[form] - covered
            is_title = is_start and not self.forms and min(new, default=_TITLE) < _TITLE
            is_wanted = new and (is_title or self._is_borne_out(form, len(new), len(lines)))
            if is_wanted and len(self.forms) < _MOST_FORMS:
                self.forms.append(form)
                covered |= new

    def _is_borne_out(self, form: Form, lines: int, among: int) -> bool:
        if not self.forms:
            return lines >= max(2, 0 if form.is_sure else among * _LEAST_SHARE)
        if form.is_sure and _has_date(form) >= _has_date(self.forms[0]):
            return bool(form.example) or not self.forms[0].example or lines > 2
        return _has_date(form) >= _has_date(self.forms[0]) and lines >= max(
            3, 4 * among * _LEAST_SHARE
        )

    def _forms_of(self, line: str) -> Iterator[Form]:
        """Also that of its first time: a collector stamps even the lines that have no other."""
        first = min((found.end for found in find_times(line)), default=0)
        for text in dict.fromkeys((line, line[: first + 1])):
            try:
                time = own_time(text)
            except FlightrecError as error:
                self.complaint = self.complaint or str(error)
                continue
            if time and time.is_own and (form := _form_of(line, time)) and form.regex.match(line):
                yield form


def _matching(form: Form, lines: Iterable[str]) -> set[int]:
    return {index for index, match in enumerate(map(form.regex.match, lines)) if match}


def _has_date(form: Form) -> bool:
    return form.example is None or bool(form.example.days)


def _form_of(line: str, time: OwnTime) -> Form | None:
    start, end = time.span
    before, text, after = line[:start], line[start:end], line[end:]
    head, tail, is_sure = _surroundings(before, after)
    if not isinstance(time.stamp, Civil):
        # The same groups take milliseconds, microseconds and nanoseconds apart.
        epoch = r"(\d{10})[.,]?(\d{1,9})?()(?!\d)"
        if "e" in text.lower():
            epoch = r"([1-4]\.\d{1,9})(\d*)()[eE]\+?(?:0?9|12|15|18)"
        return Form(re.compile(head + epoch + tail, re.ASCII), is_sure=is_sure)
    clock = _minutes_and_seconds(text, time.stamp)
    if clock is None:
        return None
    full_hour = re.sub(r"\d", "0", clock[0])
    rest = text[clock.end() :]
    fraction = re.match(r"([^\w\s+]|_)\d+(?:[.:_']\d{3})*", rest)
    if len(full_hour) == 2:
        if not time.stamp.days:
            return None
        digits, is_sure = r"()(?![:\d])", is_sure and bool(time.stamp.days[0].year)
    elif fraction and not (fraction[1] == "-" and time.stamp.width >= SECOND):
        mark = re.escape(fraction[1])
        groups = r"\d+" if fraction[0][1:].isdigit() else r"\d+(?:[.:_']\d{3})*"
        digits, rest = rf"(?:{mark}({groups}))?", rest[fraction.end() :]
    else:
        digits = r"(?:\.(\d+))?"
    whole = _like(text[: clock.start()]) + re.escape(full_hour).replace("0", r"\d")
    zone = re.search(_OFFSET, rest)
    ending = _like(rest)
    if zone and not rest[: zone.start()].strip():
        ending = _like(rest[: zone.start()]) + _OFFSET + _like(rest[zone.end() :])
    elif not rest:
        ending = _CLINGING_OFFSET
    elif (
        time.stamp.zones
        and (word := re.fullmatch(r"(.* )([A-Z]+)", rest))
        and word[2] in ABBREVIATIONS
    ):
        # Any other word in that place begins the message.
        ending = rf"{_like(word[1])}(?:{_ZONE_WORDS})\b|{_like(word[1].rstrip())}"
    source = rf"{head}({whole}){digits}({ending})(?!\d){tail}"
    # Only which parts it has is of use, and the forms of like lines must be equal.
    has_year = bool(time.stamp.days and time.stamp.days[0].year)
    days = tuple(day._replace(year=has_year or None, month=1, day=1) for day in time.stamp.days[:1])
    return Form(re.compile(source, re.ASCII), Civil(days, 0, 0), full_hour, is_sure)


def _surroundings(before: str, after: str) -> tuple[str, str, bool]:
    """Expressions for what is before and after a time, which take its key or brackets away."""
    opening = re.escape(before[-1:]) if before[-1:] and not before[-1].isalnum() else ""
    closing = _CLOSING.get(before[-1:])
    tail = rf"{re.escape(closing)} *" if closing and after.startswith(closing) else ""
    indented = "" if before[:1].isspace() else r"(?!\s)"
    key = _KEY.search(before)
    if key:
        head = rf"{indented}(.*?)(?<![\w.-]){re.escape(key[0])}"
        return head, tail or " *", True
    if not re.search(r"\w", before):
        head = "()" + re.escape(before) if tail else f"({_like(before)})"
        return head, tail + _SEPARATOR, not before.startswith(("  ", "\t"))
    words = rf"{indented}\s*(?:\S+\s+){{0,{len(before.split()) + 1}}}?\S*?"
    if tail:
        return f"({words}){opening}", tail, False
    return rf"({words}{opening})(?<!\d)", " *", False


def _like(text: str) -> str:
    """An expression for any text with such runs of digits, letters and spaces."""

    def run(match: re.Match[str]) -> str:
        text = match[0]
        if match.lastgroup == "digits":
            return r"\d\d?" if len(text) <= 2 else rf"\d{{{len(text)}}}"
        if match.lastgroup == "letters":
            return "[A-Za-z]" if len(text) == 1 else "[A-Za-z]+"
        return " +" if text[0] == " " else "[-+]" if text == "+" else re.escape(text)

    return re.sub(r"(?P<digits>[0-9]+)|(?P<letters>[A-Za-z]+)| +|.", run, text)


def _minutes_and_seconds(text: str, stamp: Civil) -> re.Match[str] | None:
    """Their place is the one where other digits give the time that they should."""
    has_seconds = stamp.width <= SECOND
    digits = re.compile(r"\d\d[-.:]?\d\d" if has_seconds else r"\d\d")
    wanted = 47 * MINUTE + 38 * SECOND * has_seconds
    for match in filter(None, (digits.match(text, start) for start in range(len(text)))):
        probe = "47" + (match[0][2:-2] + "38") * has_seconds
        found = read_stamp(text[: match.start()] + probe + text[match.end() :])
        if found and found.since_midnight % HOUR // SECOND * SECOND == wanted:
            hours = {(each.since_midnight // HOUR, bool(each.days)) for each in (found, stamp)}
            if len(hours) == 1:
                return match
    return None


def read_stamp(text: str) -> Civil | None:
    """Of a text that some form has matched."""
    try:
        time = own_time(
            re.sub(r"""["', ]+\w+(?:=["']?|["']: *["'])""", " ", text)
        )  # the time's key
    except FlightrecError:
        return None
    return time.stamp if time and isinstance(time.stamp, Civil) else None
