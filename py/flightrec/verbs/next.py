"""Move the cursor to a later record.

N says how many records to go. A PATTERN, --thread and --grep make only some records count. The
program itself stays where it is.
"""

from __future__ import annotations

from functools import partial

from flightrec.commands.verb import Verb, Where
from flightrec.control.cursor.stepping import STEP_FLAGS, STEP_OPERANDS, step

VERB = Verb(
    partial(step, backward=False),
    STEP_OPERANDS,
    STEP_FLAGS,
    examples=(
        ("", "one record on"),
        ("10 net", "ten records of the recorder net on"),
        ("--thread worker --grep 'fail|error'", "that thread's next failure"),
    ),
    where=Where.DEBUGGERS,
)
