"""What a program that saves incidents says about them."""

from __future__ import annotations

from typing import NamedTuple


class Incident(NamedTuple):
    """Why a snapshot was taken. It ends with the record `order`."""

    order: int
    #: As FLIGHTREC_SAVE_ON has it; None for a call of flightrec_incident.
    rule: str | None = None
    #: For a slow span: the order number of its beginning, and its length.
    began: int | None = None
    duration_ns: int | None = None


class Incidents(NamedTuple):
    """The settings, and what has become of the process's incidents so far."""

    directory: str
    rules: str | None
    limit: int
    saved: int
    too_soon: int
    no_room: int
    failed: int
    #: The errno of the last one that failed.
    error: int | None = None

    @property
    def skipped(self) -> int:
        return self.too_soon + self.no_room + self.failed
