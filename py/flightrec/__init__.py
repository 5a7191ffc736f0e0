"""A flight recorder for C and C++, read from GDB, LLDB, the shell or Python.

`flightrec.open(SOURCE)` gives the records. Debuggers import this module at start-up, so each
name is loaded at its first use.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from flightrec.api import Recording as Recording
    from flightrec.api import open as open
    from flightrec.base.errors import FlightrecError as FlightrecError
    from flightrec.history.model import Record as Record

__version__ = "0.2.0"

_HOMES = {
    "open": "flightrec.api",
    "Recording": "flightrec.api",
    "Record": "flightrec.history.model",
    "FlightrecError": "flightrec.base.errors",
    "Recorder": "flightrec.writer",
    "Handler": "flightrec.writer",
    "secret": "flightrec.writer",
    "incident": "flightrec.writer",
    "register_formatter": "flightrec.base.printf.custom",
    "bind_type": "flightrec.control.tracing.conversions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flightrec' has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
