"""The end of every jump: say how it was found, and go there."""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.base.times.parse import quoted
from flightrec.commands.host import Host
from flightrec.control.cursor.landing import Landing
from flightrec.control.cursor.view import show_cursor
from flightrec.history.base import History
from flightrec.history.numbers import own_key


def check_run_flags(arguments: SimpleNamespace) -> None:
    if arguments.exact and not arguments.run:
        raise UsageError("--exact goes with --run")


def explain(host: Host, landing: Landing, arguments: SimpleNamespace) -> None:
    for note in landing.notes:
        host.note(note)
    if landing.way:
        text = f"Found by the line's {landing.way}: read {quoted(landing.read)}."
        if arguments.format == "text":
            host.write(text + "\n")
        else:
            host.note(text)


def jump(host: Host, history: History, landing: Landing, arguments: SimpleNamespace) -> None:
    explain(host, landing, arguments)
    if arguments.run:
        from flightrec.control.execution.goals import Goal
        from flightrec.control.execution.travel import travel

        travel(host, Goal(own_key(landing.record), landing.record), arguments)
    else:
        show_cursor(host, history, landing.record, arguments)
