"""The end of every jump: say how it was found, and go there."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext, suppress
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.times.parse import quoted
from flightrec.commands.host import Host
from flightrec.commands.printing import tell
from flightrec.control.cursor.landing import Landing
from flightrec.control.cursor.lines import read_line
from flightrec.control.cursor.view import show_cursor
from flightrec.history.base import History
from flightrec.history.numbers import own_key


def check_run_flags(arguments: SimpleNamespace) -> None:
    if arguments.exact and not arguments.run:
        raise UsageError("--exact goes with --run")


def looking_up(host: Host, text: str, arguments: SimpleNamespace) -> AbstractContextManager[None]:
    """Under `replay`, --run finds its goal in the saved run, unless only this run has that time."""
    if not (arguments.run and host.session.replayed):
        return nullcontext()
    from flightrec.control.execution.replaying import reading_replayed
    from flightrec.control.execution.travel import has_time_in

    line = read_line(text, ())
    if line.key is None and not has_time_in(host.session.replayed.history, line, arguments):
        with suppress(FlightrecError):  # there may be no process, or no record yet
            if host.memory().live and has_time_in(host.history(), line, arguments):
                return nullcontext()
    return reading_replayed(host)


def jump(host: Host, history: History, landing: Landing, arguments: SimpleNamespace) -> None:
    for note in landing.notes:
        host.note(note)
    if landing.way:
        tell(host, f"Found by the line's {landing.way}: read {quoted(landing.read)}.", arguments)
    if arguments.run:
        from flightrec.control.execution.goals import Goal
        from flightrec.control.execution.travel import travel

        travel(host, Goal(own_key(landing.record), landing.record), arguments)
    else:
        show_cursor(host, history, landing.record, arguments)
