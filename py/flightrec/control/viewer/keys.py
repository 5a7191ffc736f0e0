"""What each key does. Those that `less` has do what they do there."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from rich.cells import cell_len, chop_cells, set_cell_size

from flightrec.base.errors import FlightrecError
from flightrec.base.escaping import escape
from flightrec.base.levels import LEVELS, level_number
from flightrec.control.cursor.landing import Landing
from flightrec.control.viewer.filters import Filters, command_for
from flightrec.control.viewer.painting import Line, wrapped
from flightrec.control.viewer.prompt import Prompt
from flightrec.control.viewer.screen import Screen
from flightrec.history.model import Record
from flightrec.history.selection import compile_grep
from flightrec.report.output.json_lines import rfc3339

_HELP = """\
MOVE                                   FIND
j k      a record down, up             /  \\     search messages down, up
f b      a page; also Space, PgDn      n N      the next match, the other way
d u      half a page                   :        go to an order number, a time,
g G      the start, the end                     -20ms, 50% or a log line;
41g 50%  that record, that share                pasting a line goes there too
F        follow a live source          } {      the next error, the one before
h l      sideways; also the arrows     !        the faulting thread's last
m '      set a mark, go to one         ''       back to before the last jump

NARROW                                 SHOW
r R      recorders, only this one      c        a column for each thread
t T      threads, only this one        i Tab    details; J K scroll them
L        a level and above             a        time of day, or seconds
&        messages that match           =        the same as a command; notes
[ ]      from here on, up to here      s        save the selection
x        clear all filters             Esc q    stop what runs, leave

In the strip, E marks errors, w warnings and x lost records; a click goes
there. Beside a record, ! marks the faulting thread's last, and GAP a loss
before it. Patterns are Python's: (?i) at the start ignores case."""

_DOWN, _UP = "j e down enter ctrl+n ctrl+e ctrl+j", "k y up ctrl+p ctrl+y ctrl+k"
_PAGE_DOWN, _PAGE_UP = "f z space pagedown ctrl+f ctrl+v", "b w pageup ctrl+b"
_SHEET_STEPS = {
    key: step
    for keys, step in ((_DOWN, 1), (_UP, -1), (_PAGE_DOWN, 10), (_PAGE_UP, -10))
    for key in keys.split()
}


class Keys:
    def __init__(self, screen: Screen, leave: Callable[[], None], copy: Callable[[str], None]):
        self._screen, self._browser = screen, screen.browser
        self._leave, self._copy = leave, copy
        self._answers: dict[str, list[str]] = defaultdict(list)
        self._count: int | None = None
        self._awaited: Callable[[str], None] | None = None
        self._previous = ""
        self._actions = {key: act for keys, act in self._table().items() for key in keys.split()}

    def _table(self) -> dict[str, Callable[[], object]]:
        browser, rows = self._browser, self._screen.rows
        return {
            _DOWN: lambda: browser.move(self._count or 1),
            _UP: lambda: browser.move(-(self._count or 1)),
            _PAGE_DOWN: lambda: self._scroll(1),
            _PAGE_UP: lambda: self._scroll(-1),
            "d ctrl+d": lambda: self._scroll(0.5),
            "u ctrl+u": lambda: self._scroll(-0.5),
            "g < home": lambda: browser.go_to("start" if self._count is None else str(self._count)),
            "G > end": lambda: (
                browser.go_to(str(self._count)) if self._count else browser.go_to_end()
            ),
            "p %": lambda: browser.go_to(f"{min(self._count or 0, 100)}%"),
            "F": self._follow,
            "l right": lambda: self._shift(1),
            "h left": lambda: self._shift(-1),
            "m": lambda: self._await("Mark this record with a letter:", self._set_mark),
            "'": lambda: self._await("Go to the mark:", self._go_to_mark),
            "/": lambda: self._ask("/", lambda text: self._search(text, back=False)),
            "\\": lambda: self._ask("\\", lambda text: self._search(text, back=True)),
            "n": lambda: self._search_again(turned=False),
            "N": lambda: self._search_again(turned=True),
            ":": lambda: self._ask("Go to: ", self._go, hint="41, 16:23:26, -20ms or a log line"),
            "}": lambda: browser.next_error(back=False),
            "{": lambda: browser.next_error(back=True),
            "!": browser.go_to_fault,
            "r": self._ask_recorders,
            "R": lambda: self._toggle("recorder", _literal(self._here().recorder)),
            "t": self._ask_threads,
            "T": self._only_this_thread,
            "L": lambda: self._ask("Level: ", self._set_level, LEVELS),
            "&": lambda: self._ask("&/", lambda text: self._narrow(grep=text or None)),
            "[": lambda: self._narrow(since=self._bound()),
            "]": lambda: self._narrow(until=self._bound()),
            "x": lambda: self._narrow(**Filters()._asdict()),
            "c": lambda: setattr(rows, "has_columns", not rows.has_columns),
            "a": rows.switch_clock,
            "i tab": lambda: browser.show_details(not browser.shows_details),
            "J": lambda: self.scroll_details(1),
            "K": lambda: self.scroll_details(-1),
            "= ctrl+g": self._show_command,
            "s": lambda: self._ask("Save the selection as: ", self._save, hint="NAME.frec"),
            "? H f1": self._show_help,
            "escape": self._escape,
            "ctrl+c": self._interrupt,
            "q Q": self._leave,
        }

    def press(self, name: str, character: str | None) -> None:
        """`name` is Textual's, such as "pagedown"."""
        key = character if character and character.isprintable() and character != " " else name
        self._browser.message = ""
        try:
            self._dispatch(key, character)
        except (FlightrecError, ValueError) as error:
            self._browser.message = str(error)
        self._previous = key

    def paste(self, text: str) -> None:
        line = next(filter(None, map(str.strip, text.splitlines())), "")
        if self._screen.prompt:
            self._screen.prompt.before += line
        elif self._screen.sheet is None:
            self._browser.message = ""
            self._go(line)

    def scroll_details(self, lines: int) -> None:
        self._screen.details_top += lines

    def _dispatch(self, key: str, character: str | None) -> None:
        screen = self._screen
        if screen.sheet is not None:
            self._on_sheet(key)
        elif prompt := screen.prompt:
            is_erased = key == "backspace" and not prompt.before + prompt.after
            if key in ("enter", "ctrl+j", "escape", "ctrl+c", "ctrl+g") or is_erased:
                screen.prompt = None
            if key in ("enter", "ctrl+j"):
                prompt.accept()
            else:
                prompt.press(key, character)
        elif awaited := self._awaited:
            self._awaited = None
            if len(key) == 1:
                awaited(key)
        elif key in "0123456789":
            screen.count = screen.count[:19] + key
        elif key == "backspace":
            screen.count = screen.count[:-1]
        else:
            self._count, screen.count = int(screen.count) if screen.count else None, ""
            if key in self._actions:
                self._actions[key]()
            elif len(key) == 1:
                self._browser.message = f"{key} does nothing: ? lists the keys"

    def _on_sheet(self, key: str) -> None:
        screen = self._screen
        if key == "y" and screen.sheet_hint:
            self._copy(escape(self.command))
            screen.sheet, self._browser.message = None, "copied, if this terminal allows that"
        elif key in _SHEET_STEPS and key != "enter":
            screen.sheet_top += _SHEET_STEPS[key]
        else:
            screen.sheet = None

    def _escape(self) -> None:
        if not self._browser.cancel():
            self._screen.rows.shows_matches = False

    def _interrupt(self) -> None:
        if not self._browser.cancel():
            if self._previous == "ctrl+c":
                self._leave()
            self._browser.message = "q leaves, and so does a second Ctrl-C"

    # ---------------------------------------------------------------- moving

    def _here(self) -> Record:
        if self._browser.record is None:
            raise FlightrecError("the cursor is on no record")
        return self._browser.record

    def _scroll(self, pages: float) -> None:
        rows = self._count or max(int(abs(pages) * self._browser.height), 1)
        self._browser.move(rows if pages > 0 else -rows, scroll=True)

    def _shift(self, direction: int) -> None:
        rows = self._screen.rows
        rows.shift = max(rows.shift + direction * (self._count or self._screen.width // 4), 0)

    def _follow(self) -> None:
        self._browser.go_to_end()
        if not self._browser.is_following:
            self._browser.message = "this gets no new records"

    def _await(self, question: str, then: Callable[[str], None]) -> None:
        self._browser.message, self._awaited = question, then

    def _set_mark(self, letter: str) -> None:
        self._browser.marks[letter] = self._here()

    def _go_to_mark(self, letter: str) -> None:
        record = self._browser.marks.get(letter)
        if record is None:
            raise FlightrecError(f"there is no mark {letter}: m sets one")
        self._browser.go(lambda scene: Landing(record))

    def _go(self, text: str) -> None:
        if text.strip():
            self._browser.go_to(text.strip())

    def _search(self, text: str, *, back: bool) -> None:
        browser = self._browser
        browser.pattern = compile_grep(text) if text else browser.pattern
        browser.searches_back = back
        self._screen.rows.shows_matches = True
        browser.search(back, may_turn=not back)

    def _search_again(self, *, turned: bool) -> None:
        self._screen.rows.shows_matches = True
        self._browser.search(self._browser.searches_back != turned)

    # ---------------------------------------------------------------- narrowing

    def _ask(
        self, label: str, then: Callable[[str], object], choices: Sequence[str] = (), hint: str = ""
    ) -> None:
        earlier = self._answers["/" if label in ("\\", "&/") else label]
        self._screen.prompt = Prompt(label, then, earlier, choices, hint)

    def _narrow(self, **changes: Any) -> None:
        self._screen.rows.forget_columns()
        self._browser.narrow(self._browser.filters._replace(**changes))

    def _toggle(self, field: str, value: str) -> None:
        is_set = getattr(self._browser.filters, field) == (value,)
        self._narrow(**{field: () if is_set else (value,)})

    def _ask_recorders(self) -> None:
        recorders = sorted(self._browser.scene.history.recorders, key=lambda each: each.builtin)
        names = list(dict.fromkeys(each.name for each in recorders))
        self._ask("Recorders: ", lambda text: self._narrow(recorder=_words(text, names)), names)

    def _ask_threads(self) -> None:
        threads = [pair for p in self._browser.scene.processes for pair in p.thread_names.items()]
        names = sorted({name for _, name in threads if name}) + [str(tid) for tid, _ in threads]
        self._ask("Threads: ", lambda text: self._narrow(thread=_words(text, names)), names)

    def _only_this_thread(self) -> None:
        if self._here().thread is None:
            raise FlightrecError("this record does not tell its thread")
        self._toggle("thread", str(self._here().thread))

    def _set_level(self, text: str) -> None:
        meant = [level for level in LEVELS if level.startswith(text.strip().lower())]
        self._narrow(level=level_number(meant[0] if meant else text) if text.strip() else 0)

    def _bound(self) -> str:
        """Each process of a timeline has its own order numbers."""
        record = self._here()
        is_by_time = self._browser.scene.history.merged and record.time_ns is not None
        return rfc3339(record.time_ns or 0) if is_by_time else record.number

    # ---------------------------------------------------------------- showing and saving

    @property
    def command(self) -> str:
        return command_for(self._browser.scene.filters, self._browser.flags)

    def _show(self, lines: list[Line], hint: str = "") -> None:
        self._screen.sheet, self._screen.sheet_top, self._screen.sheet_hint = lines, 0, hint

    def _show_help(self) -> None:
        lines: list[Line] = []
        for text in _HELP.replace("GAP", self._screen.glyphs.gap).splitlines():
            if text.isupper():
                lines.append([(f" {text}", "bold")])
            elif text[39:].strip() and text[38] == " " and text[37] == " ":
                parts = f" {text[:9]}", text[9:39], text[39:48], text[48:]
                lines.append(list(zip(parts, ("bold cyan", "") * 2)))
            else:
                lines.append([(f" {text}", "")])
        self._show(lines)

    def _show_command(self) -> None:
        width = self._screen.width - 2
        lines: list[Line] = [[(" This command prints the selection:", "bold")], []]
        lines += [[(f" {part}", "cyan")] for part in _continued(self.command, width)]
        if self._browser.notes:
            lines += [[], [(" Notes:", "bold")], []]
        for note in self._browser.notes:
            parts = wrapped(escape(note), width - 2)
            lines += [[(f" {' ' if n else '-'} {part}", "")] for n, part in enumerate(parts)]
        self._show(lines, "y copies the command, ")

    def _save(self, text: str) -> None:
        path = os.path.expanduser(text.strip())

        def confirmed(key: str) -> None:
            if key in "yY":
                self._browser.save(path)

        if os.path.isfile(path):
            self._await(f"{path} exists: y replaces it, and any other key does not", confirmed)
        elif os.path.exists(path) and not os.path.isdir(path):
            raise FlightrecError(f"{path} is a pipe or a device: name a file")
        elif path:
            self._browser.save(path)


def _continued(command: str, width: int) -> list[str]:
    """Lines that are still one command when they are copied from the screen."""
    first, *words = (escape(shlex.quote(word)) for word in shlex.split(command))
    lines = [first]
    for word in words:
        if cell_len(f"{lines[-1]} {word}") < width:
            lines[-1] += f" {word}"
        else:  # in the last column, so that no spaces follow it
            lines[-1:] = [set_cell_size(lines[-1], width) + "\\", *chop_cells(word, max(width, 2))]
    return lines


def _words(text: str, names: Sequence[str]) -> tuple[str, ...]:
    """A name may have spaces in it."""
    return (text.strip(),) if text.strip() in names else tuple(text.split())


def _literal(name: str) -> str:
    return re.sub(r"([][\\^$*+?(){}|])", r"\\\1", name)
