"""A minidump, which only LLDB reads: here it gets an answer that says so."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from flightrec.base.errors import FlightrecError

if TYPE_CHECKING:
    from flightrec.sources import Options


def recognises(path: str, head: bytes) -> bool:
    return head.startswith(b"MDMP")


def open_memory(path: str, options: Options) -> NoReturn:
    raise FlightrecError(f"{path} is a minidump: open it with `flightrec lldb -c {path}`")
