"""The viewer in a terminal. Only this module knows Textual."""

from __future__ import annotations

import asyncio
import gc
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from flightrec.control.cursor.landing import Landing
from flightrec.control.viewer.browser import Browser
from flightrec.control.viewer.keys import Keys
from flightrec.control.viewer.painting import Line
from flightrec.control.viewer.screen import Screen

_TICK_SECONDS = 0.1
#: A key waits so long for the jump before it, on whose record it may be meant to act.
_TYPE_AHEAD_SECONDS = 0.5
_WHEEL_ROWS = 3
#: How long a job keeps the interpreter when the screen's thread wants it.
_SWITCH_SECONDS = 0.0005


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, has_colour: bool) -> None:
        super().__init__()
        self._has_colour = has_colour
        self._lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        old, self._lines = self._lines, lines
        changed = [y for y, line in enumerate(lines) if old[y : y + 1] != [line]]
        if changed:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        pieces = (Segment(text, _style(style, self._has_colour)) for text, style in line if text)
        return Strip(pieces).simplify().adjust_cell_length(self.size.width, Style())


@cache
def _style(words: str, has_colour: bool) -> Style:
    style = Style.parse(words) if words.strip() else Style()
    return style if has_colour else style.without_color


class Viewer(App[None], inherit_bindings=False):
    CSS = "Canvas { width: 100%; height: 100%; color: ansi_default; background: ansi_default; }"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, browser: Browser) -> None:
        super().__init__(ansi_color=True)
        self._browser, self._view = browser, Screen(browser)
        self._canvas = Canvas(browser.host.colour)
        self.keys = Keys(self._view, self.exit, self.copy_to_clipboard)
        self._is_painting_due = False
        self.failure: Exception | None = None

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_mount(self) -> None:
        loop = asyncio.get_running_loop()

        def post(callback: Callable[[], object]) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._deliver, callback)

        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            loop.add_signal_handler(number, self._leave_at, number)
        self._browser.jobs.post = post
        self.app_resume_signal.subscribe(self, lambda _: self._canvas.refresh())
        self._paint()
        self._browser.begin()
        self.set_interval(_TICK_SECONDS, self._tick)
        gc.freeze()  # else each full collection would walk through Textual

    def _leave_at(self, number: int) -> None:
        if _has_lost_the_terminal():  # there is nothing to restore, and Textual may wait to write
            self._browser.close()
            os._exit(128 + number)
        self.exit(return_code=128 + number)

    def _tick(self) -> None:
        if _has_lost_the_terminal():
            self._leave_at(signal.SIGHUP)
        message = self._browser.message
        with self._leaving_at_failure():
            self._browser.tick()
        if self._browser.jobs.named or self._browser.message != message:
            self._deliver(lambda: None)

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    async def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        if event.key == "ctrl+z":
            self.action_suspend_process()
            return
        if event.key == "ctrl+l":
            self._canvas.refresh()
        if event.key not in ("escape", "ctrl+c"):
            await self._arrival()
        before = self._browser.record
        self._deliver(lambda: self.keys.press(event.key, event.character))
        self._browser.jobs.hush()
        if self._browser.record is not before:
            self._view.details_top = 0

    def on_paste(self, event: events.Paste) -> None:
        self._deliver(lambda: self.keys.paste(event.text))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._deliver(lambda: self._wheel(event.screen_y, _WHEEL_ROWS))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._deliver(lambda: self._wheel(event.screen_y, -_WHEEL_ROWS))

    def on_click(self, event: events.Click) -> None:
        self._deliver(lambda: self._click(event.screen_x, event.screen_y, event.chain))

    def _wheel(self, y: int, rows: int) -> None:
        if self._view.sheet is not None:
            self._view.sheet_top += rows
        elif y in self._view.details_lines:
            self.keys.scroll_details(rows)
        else:
            self._browser.move(rows, scroll=True)

    def _click(self, x: int, y: int, clicks: int) -> None:
        view, browser = self._view, self._browser
        if view.sheet is not None or view.prompt:
            return
        browser.message = ""
        if y in view.strip_lines and view.strip_cells:
            share = min(max((x - view.strip_cells.start + 0.5) / len(view.strip_cells), 0), 1)
            browser.go(lambda scene: Landing(scene.at_share(share)))
        elif y in view.row_lines and clicks == 2:
            browser.show_details(not browser.shows_details)
        elif y in view.row_lines:
            browser.move(browser.top + y - view.row_lines.start - browser.cursor)

    async def _arrival(self) -> None:
        named = self._browser.jobs.named
        for job in [named[name] for name in ("seek", "search") if name in named]:
            while job.label and job.age < _TYPE_AHEAD_SECONDS:
                if job not in self._browser.jobs.named.values():
                    break
                await asyncio.sleep(0.001)

    def _deliver(self, callback: Callable[[], object]) -> None:
        """Every change comes through here, and those that come together are painted once."""
        with self._leaving_at_failure():
            callback()
        if not self._is_painting_due:
            self._is_painting_due = True
            self.call_later(self._paint)

    def _paint(self) -> None:
        self._is_painting_due = False
        with self._leaving_at_failure():
            self._canvas.show(self._view.lines(*self.size))

    @contextmanager
    def _leaving_at_failure(self) -> Iterator[None]:
        """So that it is told in one line, as by any verb, and not in Textual's pages."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error
            self.exit()


def _has_lost_the_terminal() -> bool:
    """Only a process of the terminal's own session is told that by a signal."""
    watch = select.poll()
    for descriptor in (0, 1):
        watch.register(descriptor, 0)
    return bool(watch.poll(0))


def browse(browser: Browser, *, mouse: bool) -> int:
    """Until the user leaves. Returns the exit status."""
    # Textual paints on the error stream, which may lead elsewhere.
    errors = os.dup(2)
    os.dup2(1, 2)
    sys.setswitchinterval(_SWITCH_SECONDS)
    browser.host.take_notes = browser.tell
    try:
        viewer = Viewer(browser)
        viewer.run(mouse=mouse)
    finally:
        browser.close()
        browser.host.take_notes = None
        os.dup2(errors, 2)
        os.close(errors)
    if viewer.failure:
        raise viewer.failure
    return viewer.return_code or 0
