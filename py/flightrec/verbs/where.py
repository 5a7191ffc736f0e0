"""Show the cursor's record, its neighbours and its source line.

A record that was taken with its call stack shows that too. Afterwards `list` shows the source, and
expressions can use $fr_order, $fr_time, $fr_thread, $fr_message, $fr_arg1 and so on.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Verb, Where
from flightrec.control.cursor.flags import VIEW_FLAGS
from flightrec.control.cursor.view import show_cursor
from flightrec.history.numbers import record_under


def run(host: Host, arguments: SimpleNamespace) -> None:
    history = host.history()
    show_cursor(host, history, record_under(history, host.session.cursor), arguments, stack=True)


VERB = Verb(
    run,
    flags=VIEW_FLAGS,
    examples=(
        ("", "the cursor's record"),
        ("--context 10 --threads", "with ten records to each side, and their threads"),
    ),
    where=Where.DEBUGGERS,
)
