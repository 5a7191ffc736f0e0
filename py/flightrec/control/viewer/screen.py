"""Everything on the screen, from top to bottom, as lines."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import cell_len

from flightrec.base.escaping import escape
from flightrec.base.levels import level_number
from flightrec.base.phrases import signal_name, thread_label
from flightrec.base.times.units import MILLISECOND, format_duration, format_time
from flightrec.control.viewer.browser import Browser
from flightrec.control.viewer.overview import Column
from flightrec.control.viewer.painting import ASCII, UNICODE, Line, fit, spread, width_of, wrapped
from flightrec.control.viewer.prompt import Prompt
from flightrec.control.viewer.rows import Rows
from flightrec.history.model import TEXT_LOG, Process, Record
from flightrec.report.output.text import process_label, seconds

#: Work that ends sooner is not worth a word.
_QUIET_SECONDS = 0.15
_LONGEST_MESSAGE, _MOST_MESSAGE_LINES, _LABEL_WIDTH = 2000, 3, 11
#: A lower screen has no strip.
_LEAST_HEIGHT = 12
_HINTS = ("? keys", "/ search", ": go to", "c columns", "i details", "q quit")
_UNWRAPPED = ("Source", "Stack")
_ERROR = level_number("error")


class Screen:
    def __init__(self, browser: Browser) -> None:
        self.browser = browser
        self.glyphs = UNICODE if browser.host.unicode else ASCII
        self.rows = Rows(browser, self.glyphs)
        self.prompt: Prompt | None = None
        #: Text that is shown in place of the records, such as the keys, and its first line.
        self.sheet: list[Line] | None = None
        self.sheet_hint = ""
        self.sheet_top = self.details_top = 0
        #: The digits typed before a key.
        self.count = ""
        self.width = 80
        #: Where the parts were last painted, for the mouse.
        self.strip_lines = self.strip_cells = self.row_lines = self.details_lines = range(0)

    def lines(self, width: int, height: int) -> list[Line]:
        self.width = width
        if self.sheet is not None:
            lines = self._sheet(self.sheet, height)
        else:
            top = [self._title(), *(self._strip() if height >= _LEAST_HEIGHT else ())]
            bottom = [*self._message(), self._status()]
            room = height - len(top) - 1
            pane = self._details(room * 9 // 20) if self.browser.shows_details else []
            self.browser.resize(room - len(pane) - len(bottom))
            rows = self.rows.lines(width)
            if not self.browser.rows and "seek" not in self.browser.jobs.named:
                rows[1:2] = [[(f"  {self._why_empty()}", "")]]
            lines = [*top, *rows, *pane, *bottom]
            self.strip_lines = range(1, len(top))
            self.row_lines = range(len(top) + 1, len(top) + len(rows))
            self.details_lines = range(self.row_lines.stop, self.row_lines.stop + len(pane))
        return [fit(line, width, self.glyphs.more) for line in lines[-height:]]

    def _why_empty(self) -> str:
        if self.browser.scene.ends:
            return "No record passes the filters: x clears them."
        return "There are no records" + (" yet." if self.browser.sources.may_grow else ".")

    def _sheet(self, sheet: list[Line], height: int) -> list[Line]:
        room = height - 1
        self.sheet_top = max(min(self.sheet_top, len(sheet) - room), 0)
        shown = sheet[self.sheet_top : self.sheet_top + room]
        more = "Space goes on, " * (self.sheet_top + room < len(sheet))
        hint = fit(
            [(f" {self.sheet_hint}{more}q goes back", "reverse")], self.width, "", (" ", "reverse")
        )
        return [*shown, *[[] for _ in range(room - len(shown))], hint]

    # ---------------------------------------------------------------- above the records

    def _title(self) -> Line:
        browser, scene = self.browser, self.browser.scene
        first, *others = scene.processes
        if others:
            name = f"{len(scene.processes)} sources"
        elif first.layout == TEXT_LOG:
            name = process_label(first, None)
        else:
            name = f"{first.program_name() or 'process'} {first.pid or ''}"
        parts = [(escape(name), "bold reverse")]
        summary = scene.filters.summary()
        for process in [*scene.faulted, *(p for p in scene.processes if p.fault_signal)][:1]:
            fault = signal_name(process.fault_signal) or "fault"
            fault += _fault_place(process, bool(others)) * (not summary)
            parts.append((escape(fault), "bold reverse red"))
        if summary:
            parts.append((escape(summary), "reverse yellow"))
        state: Line = []
        if browser.is_following:
            state = [(" FOLLOWING ", "bold reverse green")]
        elif browser.sources.is_running:
            state = [(" PAUSED: F follows ", "reverse")]
        left = [(f" {text} ", style) for text, style in parts]
        return fit(left, self.width - width_of(state), self.glyphs.more, (" ", "reverse")) + state

    def _strip(self) -> list[Line]:
        overview, record = self.browser.overview, self.browser.record
        if overview is None:
            return [[], []]
        oldest, newest = overview.ends
        start, end = self._moment(oldest, newest), self._moment(newest, oldest)
        clock = self.browser.scene.clock
        length = format_duration(clock(newest) - clock(oldest))
        indent, end = len(start) + 2, end.ljust(len(length))
        self.strip_cells = range(indent, max(self.width - len(end) - 2, indent + 1))
        columns = overview.columns(len(self.strip_cells))
        most = max((each.records or 0 for each in columns), default=0)
        marks = list(map(_mark, columns))
        if record:
            place = min(int(overview.share_at(record) * len(marks)), len(marks) - 1)
            marks[place] = self.glyphs.pointer, f"bold {marks[place][1]}"
        bars = [self._bar(each, most) for each in columns]
        return [
            [(f" {start} ", "dim"), *bars, (f" {end}", "dim")],
            [(" " * indent, ""), *marks, (f" {length}", "dim")],
        ]

    def _moment(self, record: Record, other: Record) -> str:
        if not self.rows.shows_wall_clock or record.time_ns is None:
            is_brief = max(record.elapsed_ns, other.elapsed_ns) < 100 * MILLISECOND
            return f"{seconds(record.elapsed_ns, 6 if is_brief else 3)} s"
        text, others = (format_time(r.time_ns or 0, self.browser.zone, 0) for r in (record, other))
        if text[:10] == others[:10]:
            return text[11:19]
        return text[5:16].replace("T", " ") if text[:4] == others[:4] else text[:10]

    def _bar(self, column: Column, most: float) -> tuple[str, str]:
        if column.records is None:
            return self.glyphs.unread, "dim"
        if not column.records:
            return " ", ""
        bars = self.glyphs.bars
        style = "red" if column.level >= _ERROR else "yellow" if column.level else "blue"
        return bars[round(column.records / most * (len(bars) - 1))], style

    # ---------------------------------------------------------------- below them

    def _details(self, height: int) -> list[Line]:
        (_, titles), *details = self.browser.details or [("", [""])]
        lines: list[Line] = []
        for label, texts in details:
            room = self.width - _LABEL_WIDTH
            parts = texts if label in _UNWRAPPED else [p for t in texts for p in wrapped(t, room)]
            labels = [label, *[""] * len(parts)]
            lines += [
                [(f" {a:{_LABEL_WIDTH - 1}}", "bold"), (b, "")] for a, b in zip(labels, parts)
            ]
        room = max(height - 1, 0)
        self.details_top = max(min(self.details_top, len(lines) - room), 0)
        shown = lines[self.details_top : self.details_top + room]
        below = len(lines) - self.details_top - len(shown)
        hint = f" J, K scroll{f': {below} more' * bool(below)} " * (len(lines) > room)
        rule = self.glyphs.rule
        title = [(rule, "dim"), (f" {titles[0]} ", "bold")]
        border = fit(title, self.width - len(hint) - 1, self.glyphs.more, (rule, "dim"))
        return [[*border, (hint + rule, "dim")], *shown, *[[] for _ in range(room - len(shown))]]

    def _message(self) -> list[Line]:
        texts = wrapped(escape(self.browser.message[:_LONGEST_MESSAGE]), self.width - 2)
        texts[_MOST_MESSAGE_LINES - 1 :] = [" ".join(texts[_MOST_MESSAGE_LINES - 1 :])]
        return [[(f" {text}", "bold yellow")] for text in texts if text]

    def _status(self) -> Line:
        browser, more = self.browser, self.glyphs.more
        if self.prompt:
            return self._prompt(self.prompt)
        if self.count:
            return [(f":{self.count}", "")]
        for job in browser.jobs.named.values():
            if job.label and job.age > _QUIET_SECONDS:
                text = f" {job.label.capitalize()}: {job.records_read:,} records so far. Esc stops."
                return [(text, "bold")]
        record, where = browser.record, ""
        if record and record.time_ns is not None:
            where = format_time(record.time_ns, browser.zone, 0).replace("T", " ", 1)
        left = [(f" {where}{' (END)' * (browser.is_at_end and bool(record))}", "dim")]
        hints = list(_HINTS)
        while len(hints) > 1 and width_of(left) + len("  ".join(hints)) + 2 > self.width:
            del hints[min(2, len(hints) - 1)]
        right = [p for h in hints for p in ((h[0], "bold"), (f"{h[1:]}  ", "dim"))]
        return spread(left, [*right[:-1], (right[-1][0][:-1], "dim")], self.width, more)

    def _prompt(self, prompt: Prompt) -> Line:
        before, after = escape(prompt.before[-self.width :]), escape(prompt.after[: self.width])
        while before and cell_len(prompt.label + before) > self.width - 3:
            before = before[1:]
        hint = _listed(prompt.candidates) or prompt.hint * (not prompt.before + prompt.after)
        caret = (after[:1] or " ", "reverse")
        return [(prompt.label, "bold"), (before, ""), caret, (after[1:], ""), (f"  {hint}", "dim")]


def _listed(words: Sequence[str]) -> str:
    return escape(" ".join(words[:40]))


def _mark(column: Column) -> tuple[str, str]:
    if column.level >= _ERROR:
        return "E", "bold red"
    if column.has_loss:
        return "x", "magenta"
    return ("w", "yellow") if column.level else (" ", "")


def _fault_place(process: Process, among_others: bool) -> str:
    """A hunt knows only the signal."""
    thread, whose = process.fault_thread, f" of {process.program_name()}" * among_others
    if thread is None:
        return whose
    return f" in thread {thread_label(thread, process.thread_names.get(thread))}{whose}"
