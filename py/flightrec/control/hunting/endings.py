"""The ways in which a run fails."""

from __future__ import annotations

from typing import NamedTuple

from flightrec.base.phrases import signal_name


class Ending(NamedTuple):
    """Two runs have failed in the same way if their endings are equal."""

    kind: str  # "signal", "status", "deadlock" or "timeout"
    number: int = 0

    def __str__(self) -> str:
        if self.kind == "signal":
            return signal_name(self.number) or f"signal {self.number}"
        return f"exit status {self.number}" if self.kind == "status" else self.kind


DEADLOCK = Ending("deadlock")
TIMEOUT = Ending("timeout")


def ending_of(wait_status: int) -> Ending | None:
    """None for success. A negative status is a signal, as in `subprocess`."""
    if wait_status == 0:
        return None
    return Ending("signal", -wait_status) if wait_status < 0 else Ending("status", wait_status)
