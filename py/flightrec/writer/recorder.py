"""A recorder that Python code writes to."""

from __future__ import annotations

from functools import partial
from operator import index
from sys import _getframe
from typing import Any

from flightrec.base.errors import FlightrecError
from flightrec.writer import library
from flightrec.writer.statements import Statement

_LARGEST = 1 << 30
#: Code that is compiled again and again must not be kept alive for ever.
MOST_STATEMENTS = 1 << 16

_made: dict[tuple[str, int, bool], Any] = {}
_statements: dict[tuple[int, int], Statement] = {}


class Recorder:
    """A ring of the last `size` records. It lasts as long as the process, so that a core has it.

    Recorders of one name and size are one ring. With `strings=False` it is another, which keeps
    only numbers and the formats that are literals.
    """

    def __init__(
        self, name: str, size: int = 1024, description: str = "", *, strings: bool = True
    ) -> None:
        if not isinstance(name, str) or not isinstance(description, str):
            raise TypeError("a recorder's name and description are strings")
        if not name or not 0 < index(size) <= _LARGEST:
            raise ValueError(f"a recorder needs a name, and a size from 1 to {_LARGEST:,}")
        self.name, self.size, self.description = name, index(size), description
        self.strings = bool(strings)
        key = name, self.size, self.strings
        if key not in _made:
            lib = library.load()[1]
            create = lib.flightrec_create if strings else lib.flightrec_create_without_strings
            texts = library.c_text(name), library.c_text(description)
            info = create(texts[0], self.size, texts[1], 0)
            if not info:
                raise FlightrecError(f"there is no memory for the recorder {name}")
            _made.setdefault(key, info)
        self._info = _made[key]

    def record(self, format: str, *args: object) -> None:
        """Record `format % args`, with the caller's file, line and function. It never raises."""
        try:
            frame = _getframe(1)
        except ValueError:  # called by C alone, as by atexit
            frame = _getframe()
        try:
            statement = _statements[id(frame.f_code), frame.f_lasti]
            statement.writers[(format, *map(type, args))](self._info, args)
            return
        except Exception:
            pass
        code = frame.f_code
        known = _statements.get((id(code), frame.f_lasti))
        if known is None:
            if len(_statements) >= MOST_STATEMENTS:
                _statements.clear()
            known = Statement(code.co_filename, frame.f_lineno or 0, code.co_name, code)
            _statements[id(code), frame.f_lasti] = known
        known.record(self._info, format, args, strings=self.strings)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets a ring of its own."""
        return partial(type(self), strings=self.strings), (self.name, self.size, self.description)

    def __repr__(self) -> str:
        rest = "" if self.strings else ", strings=False"
        return f"Recorder({self.name!r}, {self.size}, {self.description!r}{rest})"
