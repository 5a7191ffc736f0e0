"""All that a command may ask of its front end."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from flightrec.base.errors import FlightrecError
from flightrec.commands import table
from flightrec.stores.logs.hints import LogHints

if TYPE_CHECKING:
    from flightrec.commands.opened import Opened
    from flightrec.history.base import History
    from flightrec.history.model import Key
    from flightrec.target import Memory

T = TypeVar("T")

_MOST_NOTES = 5


@dataclass
class Session:
    """What lasts from one command to the next in a debugger."""

    #: None is the newest record. The front end resets it whenever the program has run.
    cursor: Key | None = None
    timezone: str | None = None
    #: Argument names that `trace` gave, by recorder name.
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Each wraps the target's history before commands see it, as probes do.
    overlays: list[Callable[[History], History]] = field(default_factory=list)
    #: May give a history for the overlays to wrap when the target has none, or has exited.
    fallback: Callable[[], History | None] | None = None
    #: What `open` reads in place of the target. The cursor is then in it, and runs leave it there.
    opened: Opened | None = None
    #: The source whose schedule each run follows. It is read while there is no process.
    replayed: Opened | None = None


class Host(ABC):
    """GDB, LLDB or the shell."""

    name: str  # "gdb", "lldb" or "shell"
    session: Session
    #: Output goes to a terminal; and colour is wanted there.
    terminal: bool = False
    colour: bool = False
    columns: int = 80
    #: --exe and --sysroot, or the debugger's own.
    exe: str | None = None
    sysroot: str | None = None
    #: --log-zone and --log-date.
    logs = LogHints()
    #: The shell's SOURCE, as it was typed.
    source: str | None = None
    #: While a verb has the whole terminal, this gets the notes, and no progress is shown.
    take_notes: Callable[[str], None] | None = None
    _progress_shown = False

    def __init__(self) -> None:
        self.session = Session()
        self._notes_shown: set[str] = set()

    def begin(self, source: str | None, exe: str | None, sysroot: str | None) -> None:
        """Get ready for a command that was given these."""
        self.source, self.exe, self.sysroot = source, exe, sysroot

    @abstractmethod
    def history(self) -> History:
        """What is open, or else the target's history, kept until it runs or `forget` is called."""

    @contextmanager
    def reading_target(self) -> Iterator[None]:
        """Within this, the history and the cursor are the target's, whatever is open."""
        session = self.session
        opened, cursor = session.opened, session.cursor
        if opened:
            session.opened = session.cursor = None
        try:
            yield
        finally:
            if opened:
                session.opened, session.cursor = opened, cursor

    @abstractmethod
    def forget(self) -> None:
        """Drop the kept history, after writing to the target."""

    @abstractmethod
    def memory(self) -> Memory:
        """The target's memory; a FlightrecError if there is no process, or only a snapshot."""

    @abstractmethod
    def write(self, text: str) -> None:
        """Print results."""

    @abstractmethod
    def note(self, text: str) -> None:
        """Print one line on the error stream."""

    def paging(self, *, declined: bool) -> AbstractContextManager[None]:
        """Within this, results may be long. `declined` is --no-pager."""
        return nullcontext()

    def spell(self, verb: str) -> str:
        """How the user types a verb here: "fr-dump", "fr dump" or "flightrec dump"."""
        return table.spell(self.name, verb)

    @property
    def unicode(self) -> bool:
        """Whether the locale promises that the terminal draws more than ASCII."""
        locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_CTYPE", "LANG"))), "")
        return "utf8" in locale.lower().replace("-", "")

    def inputs(self) -> Sequence[str]:
        """The files and directories being read, which no output may replace."""
        history = self.kept_history()
        ring_file = history.process.ring_file if history else None
        return [path for path in (self.source, self.exe, ring_file) if path]

    def kept_history(self) -> History | None:
        """The history, if it has been read already."""
        return None

    def show_notes(self) -> None:
        """Print the history's notes that the user has not seen yet."""
        history = self.kept_history()
        new = [note for note in (history.notes if history else ()) if note not in self._notes_shown]
        self.mark_notes_shown(new)
        for note in new[:_MOST_NOTES]:
            self.note(note)
        if len(new) > _MOST_NOTES:
            self.note(f"{len(new) - _MOST_NOTES} more notes: see `{self.spell('status')}`")

    def note_once(self, text: str) -> None:
        if text not in self._notes_shown:
            self._notes_shown.add(text)
            self.note(text)

    def mark_notes_shown(self, notes: Sequence[str]) -> None:
        self._notes_shown.update(notes)

    def forget_notes_shown(self) -> None:
        self._notes_shown.clear()

    def show_progress(self, text: str) -> None:
        """Replace the line of progress, on a terminal only. Any output erases it."""
        if not self.take_notes and os.isatty(2) and os.environ.get("TERM") != "dumb":
            os.write(2, f"\r{text[: self.columns - 1]}\033[K".encode(errors="replace"))
            self._progress_shown = True

    def clear_progress(self) -> None:
        if self._progress_shown:
            self._progress_shown = False
            os.write(2, b"\r\033[K")

    def check_interrupt(self) -> None:  # noqa: B027 - Python sees Ctrl-C by itself elsewhere
        """Raise KeyboardInterrupt after Ctrl-C. Long loops call it, through `Progress`."""

    def is_own_error(self, error: Exception) -> bool:
        """Whether the debugger raised this, with a message meant for the user."""
        return False

    def find_service(self, kind: type[T]) -> T | None:
        """This front end's implementation of an abstract class, such as execution control.

        A class whose attribute `service` is "execution" is implemented by `create(host)` in
        the module gdbext/execution.py or lldbext/execution.py. It is made once for a session.
        """
        return None

    def service(self, kind: type[T]) -> T:
        found: Any = self.find_service(kind)
        if found is None:
            raise FlightrecError("this needs a debugger: start one with `flightrec gdb PROGRAM`")
        return found  # type: ignore[no-any-return]


def colour_allowed() -> bool:
    """Whether the environment lets a terminal have colour."""
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def terminal_columns() -> int:
    setting = os.environ.get("COLUMNS", "")
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    try:
        return os.get_terminal_size(1).columns or 80
    except OSError:
        return 80
