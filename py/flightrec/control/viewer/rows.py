"""The page of records: as one list, or with a column for each thread."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.cells import cell_len

from flightrec.base.escaping import escape
from flightrec.base.times.units import format_time
from flightrec.control.viewer.browser import Browser
from flightrec.control.viewer.filters import Filters
from flightrec.control.viewer.painting import (
    LEVEL_STYLES,
    Glyphs,
    Line,
    fit,
    width_of,
    without_first,
)
from flightrec.history.model import TEXT_LOG, Record
from flightrec.history.numbers import own_key
from flightrec.report.output.text import indentation, level_prefix, process_label, seconds

#: A thread, by its process's label and its id, which last from one reading to the next.
Writer = tuple[str, int]

_COLOURS = ("cyan", "magenta", "green", "blue", "bright_cyan", "bright_magenta", "bright_green")
_WIDEST_NAME, _WIDEST_COLUMN, _DEEPEST = 18, 60, 20
#: A row has one record, so its message may run on over the columns to its right. The last column
#: has none there, and gets this much room, or else this much, while the others keep that.
_ROOMY, _CRAMPED, _FOR_A_NAME, _LEAST_STEP = 46, 20, 11, 2


class Rows:
    def __init__(self, browser: Browser, glyphs: Glyphs) -> None:
        self._browser, self._glyphs = browser, glyphs
        self.has_columns = bool(browser.flags.columns)
        #: None until the user chooses.
        self._wall_clock: bool | None = browser.flags.abstime or None
        self._was_merged = False
        #: How many characters of each message are scrolled away to the left.
        self.shift = 0
        self.shows_matches = True
        self._names: dict[Writer, str] = {}
        self._colours: dict[Writer, str] = {}
        self._columns: list[Writer] = []

    @property
    def shows_wall_clock(self) -> bool:
        """Processes have nothing else in common, and a log's reader knows its lines by it."""
        history = self._browser.scene.history
        is_usual = history.merged or history.process.layout == TEXT_LOG
        return is_usual if self._wall_clock is None else self._wall_clock

    def switch_clock(self) -> None:
        self._wall_clock = not self.shows_wall_clock

    def lines(self, width: int) -> list[Line]:
        """A heading, and a line for each row of the page."""
        browser = self._browser
        places = range(browser.top, browser.top + browser.height)
        page = {n: browser.rows[n] for n in places if 0 <= n < len(browser.rows)}
        records = list(page.values())
        self._meet(records)
        numbers = [each.number for each in records]
        times = list(map(self._time, records))
        number_width = max(map(len, ["ORDER", *numbers]))
        time_title = "TIME" if self.shows_wall_clock else "SECONDS"
        time_width = max(map(len, [time_title, *times]))
        room = max(width - number_width - time_width - 4, 1)
        heading, bodies = (self._in_columns if self.has_columns else self._in_list)(records, room)
        painted = {}
        for place, number, time, body in zip(page, numbers, times, bodies):
            line = [(f"{number:>{number_width}} {time:>{time_width}} ", "dim"), *body]
            if place == browser.cursor:
                line = [
                    (t, "reverse bold underline" if "reverse" in s else "reverse") for t, s in line
                ]
            painted[place] = [*self._margin(place), *line]
        title = f"  {'ORDER':>{number_width}} {time_title:>{time_width}} "
        return [[(title, "bold"), *heading], *(painted.get(n, []) for n in places)]

    def _margin(self, place: int) -> Line:
        browser, mark = self._browser, (" ", "")
        record, fault, scene = browser.rows[place], browser.fault, browser.scene
        is_whole = scene.filters._replace(since=None, until=None) == Filters()
        tells_loss = is_whole and record.origin.process.exact_order and not scene.history.merged
        expected = browser.rows[place - 1].order + (not record.suborder)
        if tells_loss and place and record.order > expected:
            mark = self._glyphs.gap, "magenta"
        if fault and (fault.origin, own_key(fault)) == (record.origin, own_key(record)):
            mark = "!", "bold red"
        return [mark, (self._glyphs.cursor if place == browser.cursor else " ", "bold")]

    def _time(self, record: Record) -> str:
        if not self.shows_wall_clock:
            return seconds(record.elapsed_ns, 6)
        if record.time_ns is None:
            return "?"
        text = format_time(record.time_ns, self._browser.zone, 6)[11:26]
        if record.origin.scheme != TEXT_LOG:
            return text
        decimals = min(max(10 - len(str(record.uncertainty_ns or 10**9)), 0), 6)
        text = text[: 9 + decimals].rstrip(".")  # no more digits than the line had
        return text.ljust(15) if self._browser.scene.history.merged else text

    def _in_list(self, records: list[Record], room: int) -> tuple[Line, list[Line]]:
        more = self._glyphs.more
        names = [self._names[_writer(each)] for each in records]
        threads = sum(len(each.thread_names) for each in self._browser.scene.processes)
        is_merged = self._browser.scene.history.merged
        title = "SOURCE" if is_merged else "THREAD"
        width = min(max(map(cell_len, [title, *names])), _WIDEST_NAME)
        has_names = is_merged or threads > 1 or len(self._names) > 1
        bodies = []
        for record, name in zip(records, names):
            head = [(_last_part(name, width, more), self._colours[_writer(record)])]
            head = [*fit(head, width, more), (" ", "")] if has_names else []
            bodies.append(fit(head + self._message(record, room, named=True), room, more))
        return [(f"{title:{width}} " * has_names + "MESSAGE", "bold")], bodies

    def _in_columns(self, records: list[Record], room: int) -> tuple[Line, list[Line]]:
        upright, more = self._glyphs.upright, self._glyphs.more
        columns = self._chosen_columns(records, room)
        step = _step(len(columns), room)
        starts = [min(step * n, max(room - _LEAST_STEP, 0)) for n in range(len(columns))]
        ends = [*starts[1:], room]
        empty = "".join(
            upright.ljust(end - start) * (end > start) for start, end in zip(starts, ends)
        )
        heading: Line = []
        for writer, start, end in zip(columns, starts, ends):
            name = _last_part(self._names[writer], end - start - 1, more)
            heading += fit([(upright, "dim"), (name, f"bold {self._colours[writer]}")], end - start)
        bodies = []
        for record in records:
            start, colour = starts[columns.index(_writer(record))], self._colours[_writer(record)]
            cell = [(upright, colour), *self._message(record, room, named=False, style=colour)]
            end = min(start + width_of(cell) + 1, room)
            cell = fit(cell, end - start, more)
            bodies.append([(empty[:start], "dim"), *cell, (empty[end:], "dim")])
        return heading, bodies

    def _chosen_columns(self, records: Sequence[Record], room: int) -> list[Writer]:
        """Those of the page. Others keep theirs while there is room, so that little moves."""
        needed = set(map(_writer, records))
        spare = max(room // _ROOMY - len(needed), 0)
        if not needed <= set(self._columns) or len(self._columns) > 2 * len(needed) + spare:
            self._columns = sorted(
                [*needed, *[c for c in self._columns if c not in needed][:spare]]
            )
        return self._columns

    def forget_columns(self) -> None:
        self._columns = []

    def _message(self, record: Record, room: int, *, named: bool, style: str = "") -> Line:
        level = LEVEL_STYLES[record.site.level] if record.site.level < len(LEVEL_STYLES) else ""
        line: Line = [(indentation(record.depth, _DEEPEST), "")]
        if record.origin.scheme != TEXT_LOG:
            line.append((f"{escape(record.recorder)}: " * named, "blue"))
        line.append((level_prefix(record.site), level))
        text = self._browser.messages.of(record)[
            : self.shift + 4 * room
        ]  # some characters take no room
        style, end = level if level and level != "dim" else f"{style} {level}", 0
        for match in _matches(self._browser.pattern, text) if self.shows_matches else ():
            line += (escape(text[end : match.start()]), style), (escape(match[0]), "reverse yellow")
            end = match.end()
        line.append((escape(text[end:]), style))
        return without_first(line, self.shift)

    def _meet(self, records: Sequence[Record]) -> None:
        scene = self._browser.scene
        if scene.history.merged != self._was_merged:  # a directory has got a second process
            self._was_merged, self._names, self._columns = scene.history.merged, {}, []
        for record in records:
            writer = _writer(record)
            self._colours.setdefault(writer, _COLOURS[len(self._colours) % len(_COLOURS)])
            if self._names.get(writer, "0").rpartition("/")[2].isdecimal():  # it may get a name
                self._names[writer] = escape(_name_of(record, scene.history.merged))


def _step(columns: int, room: int) -> int:
    """How far each column is from the next."""
    if room >= columns * _ROOMY or columns < 2:
        return min(room // max(columns, 1), _WIDEST_COLUMN)
    roomy, cramped = ((room - last) // (columns - 1) for last in (_ROOMY, _CRAMPED))
    return max(roomy, min(cramped, _FOR_A_NAME), _LEAST_STEP)


def _writer(record: Record) -> Writer:
    return process_label(record.origin.process, record.pid), record.thread or 0


def _name_of(record: Record, among_processes: bool) -> str:
    process, thread, name = record.origin.process, record.thread, record.thread_name
    if name and list(process.thread_names.values()).count(name) > 1:
        name = "main" if thread == record.pid else None
    own = name or str(thread or "")
    if not among_processes:
        return own or "?"
    if process.layout == TEXT_LOG:
        whole = record.recorder
    else:
        whole = f"{process.program_name(record.pid) or '?'}.{record.pid or '?'}"
    return whole if not own or thread == record.pid else f"{whole}/{own}"


def _last_part(name: str, width: int, more: str) -> str:
    """Threads' names differ at their ends."""
    if cell_len(name) <= width:
        return name
    more *= width > 3
    while name and cell_len(more + name) > width:
        name = name[1:]
    return more + name


def _matches(pattern: re.Pattern[str] | None, text: str) -> list[re.Match[str]]:
    return [match for match in pattern.finditer(text) if match[0]] if pattern else []
