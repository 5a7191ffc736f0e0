"""Convenience variables and `list`, in GDB."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress

import gdb

from flightrec.base.values import Pointer
from flightrec.commands.host import Host
from flightrec.control.cursor.companion import LINES_BEFORE, Companion, Variable, text_bytes
from flightrec.gdbext.window import RecordsWindow


class GdbCompanion(Companion):
    def __init__(self) -> None:
        self._published: set[str] = set()
        self._listener: Callable[[gdb.StopEvent], None] | None = None

    @property
    def shows_surroundings(self) -> bool:
        return RecordsWindow.is_shown()

    def on_each_stop(self, action: Callable[[], None]) -> None:
        # Connected anew, to come after the listener that puts the cursor on a `break`'s record.
        if self._listener:
            gdb.events.stop.disconnect(self._listener)
        self._listener = lambda _: action()
        gdb.events.stop.connect(self._listener)

    def publish(self, variables: Mapping[str, Variable]) -> None:
        for name in self._published - variables.keys():
            gdb.set_convenience_variable(name, None)
        for name, value in variables.items():
            gdb.set_convenience_variable(name, _value_of(value))
        self._published = set(variables)

    def source_path(self, file: str, line: int) -> str | None:
        with suppress(gdb.error):
            for place in gdb.decode_line(_location(file, line))[1] or ():
                if place.symtab:
                    return str(place.symtab.fullname())
        return None

    def aim_list(self, file: str, path: str, line: int) -> None:
        # `list` goes on after the last line that it showed; from line 1 to 0 it shows none.
        last = max(line - LINES_BEFORE - 1, 0)
        with suppress(gdb.error):
            gdb.execute(f"list {_location(file, max(last, 1))},{last}", to_string=True)


def _location(file: str, line: int) -> str:
    """The name comes from the target, and quotes have no escape here."""
    if "'" in file:
        raise gdb.error(file)
    return f"'{file}':{line}"


def _value_of(value: Variable) -> gdb.Value:
    if isinstance(value, str):
        data = text_bytes(value) + b"\0"
        return gdb.Value(data, gdb.Value("").type.target().array(len(data) - 1))
    if isinstance(value, Pointer):
        with suppress(gdb.error):  # some languages have no void
            pointer = gdb.lookup_type("void").pointer()
            if not value >> 8 * pointer.sizeof:  # without a program, GDB assumes 32 bits
                return gdb.Value(int(value)).cast(pointer)
    return gdb.Value(float(value) if isinstance(value, float) else int(value))


def create(_: Host) -> Companion:
    return GdbCompanion()
