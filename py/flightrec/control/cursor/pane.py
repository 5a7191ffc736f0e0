"""The records around the cursor, laid out for a window of a debugger."""

from __future__ import annotations

from textwrap import wrap
from types import SimpleNamespace
from unicodedata import combining, east_asian_width

from flightrec.base.errors import FlightrecError
from flightrec.base.escaping import escape
from flightrec.commands.host import Host
from flightrec.commands.printing import line_style
from flightrec.history.model import Key, Record
from flightrec.history.numbers import record_under, records_beside

_MARGIN = 3


class Pane:
    """The cursor's record is in the middle and whole, and each of the others is cut to one row."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._cursor: Key | None = None
        #: The record that the user has scrolled to, until the cursor moves.
        self._middle: Key | None = None
        self._skipped_columns = 0
        self.title = "records"

    def scroll(self, records: int) -> None:
        history = self._host.history()
        here = record_under(history, self._middle or self._cursor)
        passed = records_beside(history, here, abs(records), backward=records < 0)
        self._middle = (passed[-1] if passed else here).key

    def scroll_sideways(self, columns: int) -> None:
        self._skipped_columns = max(self._skipped_columns + columns, 0)

    def rows(self, width: int, height: int, *, colour: bool) -> list[str]:
        """At most `height`, none wider than `width`. What cannot be read is told in them."""
        try:
            rows = self._records(max(width - _MARGIN, 2), height, colour)
        except FlightrecError as error:
            self.title = "records"
            rows = wrap(escape(str(error)), max(width, 2))
        return rows[:height]

    def _records(self, width: int, height: int, colour: bool) -> list[str]:
        history, session = self._host.history(), self._host.session
        cursor = record_under(history, session.cursor)
        if cursor.key != self._cursor:
            self._cursor, self._middle = cursor.key, None
        whose = f" of {session.opened.label}" if session.opened else ""
        self.title = escape(f"record {cursor.number}{whose}")
        style = line_style(history, SimpleNamespace(timezone=session.timezone))

        def rows_of(record: Record) -> list[str]:
            text = style.line(record)[self._skipped_columns :]
            if record.key != cursor.key:
                return [" " * _MARGIN + _folded(text[: 2 * width], width)[0]]
            first, *rest = _folded(text[: height * width], width)[: max(height // 2, 1)]
            rows = ["=> " + first, *(" " * _MARGIN + row for row in rest)]
            return [f"\033[7m{row}\033[0m" for row in rows] if colour else rows

        middle = record_under(history, self._middle) if self._middle else cursor
        own = rows_of(middle)
        before = records_beside(history, middle, height, backward=True)[::-1]
        above = [row for record in before for row in rows_of(record)]
        below = [
            row for record in records_beside(history, middle, height) for row in rows_of(record)
        ]
        room = max(height - len(own), 0)
        shown_above = min(max(room // 2, room - len(below)), len(above))
        return [*above[len(above) - shown_above :], *own, *below]


def _folded(text: str, width: int) -> list[str]:
    rows, used = [""], 0
    for character in text:
        columns = 0 if combining(character) else 1 + (east_asian_width(character) in "WF")
        if used + columns > width:
            rows.append("")
            used = 0
        rows[-1] += character
        used += columns
    return rows
