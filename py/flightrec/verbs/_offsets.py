"""--offset, which corrects the wall clock of some of a timeline's sources."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.commands.verb import Flag

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Process


class Offset(NamedTuple):
    whom: str
    nanoseconds: int

    def applies_to(self, label: str, process: Process) -> bool:
        path = os.path.normpath(label)
        places = (path, os.path.basename(path), os.path.dirname(path))
        return (
            self.whom in (process.host, str(process.pid)) or os.path.normpath(self.whom) in places
        )


def offset(text: str) -> Offset:
    from flightrec.base.times.parse import parse_length

    whom, _, amount = text.rpartition("=")
    if whom and (nanoseconds := parse_length(amount)) is not None:
        return Offset(whom, nanoseconds)
    raise ValueError(f"'{text}' is not an offset: write HOST=+1.5s, or SOURCE=-20ms")


OFFSET_FLAG = Flag(
    ("--offset",),
    "add this to the wall clock of a host, a source or a pid; may be repeated",
    "WHOM=TIME",
    offset,
    repeats=True,
)


class Offsets:
    def __init__(self, given: Sequence[Offset]) -> None:
        self._given, self._unused = given, dict.fromkeys(given)

    def of(self, label: str, process: Process) -> int:
        applying = [each for each in self._given if each.applies_to(label, process)]
        for each in applying:
            self._unused.pop(each, None)
        return applying[-1].nanoseconds if applying else 0

    def check_used(self, history: History) -> None:
        for each in self._unused:
            hosts = ", ".join(sorted({r.process.host or "?" for r in history.recorders})[:5])
            raise FlightrecError(
                f"--offset: '{each.whom}' is no source, pid or host; hosts: {hosts}"
            )
