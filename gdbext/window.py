"""The window `flightrec` of GDB's text interface."""

from __future__ import annotations

from contextlib import suppress

import gdb

from flightrec.base.errors import FlightrecError
from flightrec.commands.debugger_host import DebuggerHost
from flightrec.commands.host import colour_allowed
from flightrec.control.cursor.pane import Pane


class RecordsWindow:
    """Drawn anew before each prompt, which follows every stop and every move of the cursor."""

    _current: RecordsWindow | None = None

    @classmethod
    def is_shown(cls) -> bool:
        return cls._current is not None and cls._current._window.is_valid()

    def __init__(self, host: DebuggerHost, window: gdb.TuiWindow) -> None:
        self._host = host
        self._window = window
        self._pane = Pane(host)
        self._moment = host.moment()
        self._listener = self._before_prompt
        gdb.events.before_prompt.connect(self._listener)
        RecordsWindow._current = self

    def _before_prompt(self, *_: object) -> None:
        self.render()
        before, self._moment = self._moment, self._host.moment()
        if before != self._moment and self._window.is_valid():
            gdb.execute("refresh")  # the program has had the terminal, and may have written on it

    def render(self) -> None:
        window = self._window
        if not window.is_valid():  # as after `tui disable`
            return
        colour = colour_allowed() and bool(gdb.parameter("style enabled"))
        try:
            self._host.begin(None, None, None)
            rows = self._pane.rows(window.width - 1, window.height, colour=colour)
        except gdb.error as error:
            rows = [str(error)[: window.width - 1]]
        window.title = self._pane.title
        window.erase()
        window.write("\n".join(rows))

    def vscroll(self, rows: int) -> None:
        with suppress(FlightrecError):
            self._pane.scroll(rows)
        self.render()

    def hscroll(self, columns: int) -> None:
        self._pane.scroll_sideways(columns)
        self.render()

    def click(self, x: int, y: int, button: int) -> None:
        pass

    def close(self) -> None:
        gdb.events.before_prompt.disconnect(self._listener)
