"""The flags that the cursor's verbs share."""

from __future__ import annotations

from flightrec.commands.converters import count
from flightrec.commands.printing import OUTPUT_FLAGS
from flightrec.commands.verb import Flag

USUAL_CONTEXT = 3
VIEW_FLAGS = (
    Flag(
        ("--context",),
        "show N records to each side (3 at first)",
        "N",
        count,
        default=USUAL_CONTEXT,
    ),
    *OUTPUT_FLAGS,
)
RUN_FLAGS = (
    Flag(("--run",), "move the program itself to the record; in a debugger", needs_debugger=True),
    Flag(("--exact",), "with --run: leave the innermost frame selected"),
    Flag(("--yes",), "with --run: start the program again, if need be, without asking"),
)
