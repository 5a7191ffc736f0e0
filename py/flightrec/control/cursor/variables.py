"""Keeps the `$fr_` variables with the cursor, which moves at each stop of the program."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.cursor.companion import Companion, variables_of
from flightrec.history.numbers import record_under


def follow_stops(host: Host) -> None:
    """From now on. Until a user has asked for the cursor, a stop costs nothing."""
    _companion(host).on_each_stop(partial(follow_program, host))


def follow_program(host: Host) -> None:
    if not _companion(host).paused and not host.session.opened:
        publish_cursor(host)


def publish_cursor(host: Host) -> None:
    record = None
    with suppress(FlightrecError):  # in a new run, the library may not have started yet
        history = host.history()  # notices the run, and resets the cursor
        record = record_under(history, host.session.cursor)
    _companion(host).publish(variables_of(record) if record else {})


@contextmanager
def following_paused(host: Host) -> Iterator[None]:
    """For the stops on the way to a record."""
    companion = _companion(host)
    earlier, companion.paused = companion.paused, True
    try:
        yield
    finally:
        companion.paused = earlier


def _companion(host: Host) -> Companion:
    return host.service(Companion)
