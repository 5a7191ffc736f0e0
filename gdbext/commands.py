"""Registers a command `fr-VERB` for each verb."""

from __future__ import annotations

import gdb

from flightrec.commands import table
from flightrec.commands.embedded import Front
from flightrec.commands.help import start_up_help

from .timezone import ZoneParameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .host import GdbHost
    from .window import RecordsWindow


def register() -> None:
    if Front.current is not None:
        return
    front = Front(_make_host)
    for entry in table.entries("gdb"):
        _Command(front, entry)
    try:  # noqa: SIM105 - contextlib takes time to import
        gdb.execute("alias -a fr = frame")  # our names made it ambiguous
    except gdb.error:
        pass  # the user has a meaning for it already
    ZoneParameter(front)
    if hasattr(gdb, "register_window_type"):  # GDB may be built without its text interface
        gdb.register_window_type("flightrec", lambda window: _make_window(front, window))
        gdb.execute("tui new-layout flightrec {-horizontal src 1 flightrec 1} 2 status 0 cmd 1")


def _make_window(front: Front, window: gdb.TuiWindow) -> RecordsWindow:
    from .window import RecordsWindow

    return RecordsWindow(front.host, window)


def _make_host() -> GdbHost:
    from .host import GdbHost

    return GdbHost()


class _Command(gdb.Command):
    def __init__(self, front: Front, entry: table.Entry) -> None:
        self.__doc__ = start_up_help("gdb", entry)
        self._front = front
        self._verb = entry.name
        super().__init__(table.spell("gdb", entry.name), gdb.COMMAND_USER)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if self._verb not in table.REPEATED_BY_RETURN:
            self.dont_repeat()
        self._host().invoke(self._verb, argument, from_tty)

    def complete(self, text: str, word: str | None) -> list[str] | int:
        return self._host().complete(self._verb, text, word)

    def _host(self) -> GdbHost:
        return self._front.host  # type: ignore[return-value]
