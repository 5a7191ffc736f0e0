"""The end of every jump: say how it was found, and go there."""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.cursor.landing import Landing
from flightrec.cursor.view import show_cursor
from flightrec.errors import UsageError
from flightrec.history.base import History
from flightrec.times.parse import quoted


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
        from flightrec.execution.travel import Goal, travel

        travel(host, Goal(landing.record.key, landing.record), arguments)
    else:
        show_cursor(host, history, landing.record, arguments)
