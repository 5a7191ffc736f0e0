"""Browse the history in the terminal: scroll, search, narrow and jump.

It opens at the faulting thread's last record, else at the end, and follows a live source until you
scroll. Several SOURCEs become one timeline, as with `merge`. The keys are those of `less`: `?`
lists them, `c` gives each thread a column, and `q` leaves.
"""

from __future__ import annotations

import os
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.commands.parser import SOURCE_FLAGS, TIMEZONE_FLAG
from flightrec.commands.selecting import SELECTING_FLAGS
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.verbs._offsets import OFFSET_FLAG, Offsets

#: A screen has no use for these.
_COUNTING = ("--tail", "--per-thread", "--head")


def run(host: Host, arguments: SimpleNamespace) -> int:
    if not (host.terminal and os.isatty(0)) or os.environ.get("TERM") == "dumb":
        raise FlightrecError("view needs a terminal: use `flightrec dump` for a pipe or a file")
    # Textual waits for its next frame even after a single key.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from flightrec.control.viewer.app import browse
    from flightrec.control.viewer.browser import Browser
    from flightrec.control.viewer.filters import Filters, command_for
    from flightrec.control.viewer.sources import Sources

    offsets = Offsets(arguments.offset)
    sources = Sources(host, arguments.operands, offsets.of if arguments.offset else None)
    offsets.check_used(sources.history)
    browser = Browser(host, sources, arguments)
    status = browse(browser, mouse=not arguments.no_mouse)
    if browser.scene.filters not in (Filters(), Filters.of(arguments)):
        host.note(f"the selection was: {command_for(browser.scene.filters, arguments)}")
    return status


VERB = Verb(
    run,
    Operands("SOURCE...", 1, None, Completes.FILES),
    (
        Flag(("--columns",), "begin with a column for each thread"),
        Flag(("--abstime",), "begin with each record's time of day"),
        Flag(("--no-mouse",), "leave the mouse to the terminal, for selecting text"),
        Flag(("--recorder",), "only these recorders; may be repeated", "PATTERN", repeats=True),
        *(flag for flag in SELECTING_FLAGS if flag.names[0] not in _COUNTING),
        OFFSET_FLAG,
        TIMEZONE_FLAG,
        *SOURCE_FLAGS,
    ),
    examples=(
        ("core --columns", "what each thread did before the crash"),
        ("4711", "a running process"),
        ("core app.log --level warning", "a core and a log, with a filter that x clears"),
    ),
    where=Where.SHELL,
)
