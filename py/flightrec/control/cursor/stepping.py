"""`next` and `prev`, which differ only in direction."""

from __future__ import annotations

from collections import deque
from itertools import islice
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.converters import count
from flightrec.commands.host import Host
from flightrec.commands.selecting import (
    GREP_FLAG,
    LEVEL_FLAG,
    NO_KERNEL_FLAG,
    THREAD_FLAG,
    selection_from,
)
from flightrec.commands.verb import Completes, Operands
from flightrec.control.cursor.flags import VIEW_FLAGS
from flightrec.control.cursor.view import show_cursor
from flightrec.history.numbers import key_after, key_before, record_under

STEP_OPERANDS = Operands("[N] [PATTERN...]", 0, None, Completes.RECORDERS)
STEP_FLAGS = (THREAD_FLAG, GREP_FLAG, LEVEL_FLAG, NO_KERNEL_FLAG, *VIEW_FLAGS)


def step(host: Host, arguments: SimpleNamespace, *, backward: bool) -> None:
    patterns, steps = list(arguments.operands), 1
    if patterns and patterns[0].lstrip("-").isdecimal():
        if patterns[0].startswith("-"):
            other = host.spell("next" if backward else "prev")
            raise UsageError(f"N cannot be negative: `{other}` goes the other way")
        steps = count(patterns.pop(0))
    history = host.history()
    here = record_under(history, host.session.cursor)
    selection = selection_from(host, history, arguments, patterns)
    if backward:
        window = selection.window._replace(last=key_before(here.key))
    else:
        window = selection.window._replace(first=key_after(here.key))
    passed = selection.matching(history, window, backward)
    last = deque(enumerate(islice(passed, steps), 1), maxlen=1)
    taken, reached = last[0] if last else (0, here)
    side = "before" if backward else "after"
    kind = "matching record" if patterns or selection.filters else "record"
    if steps and not taken:
        raise FlightrecError(f"the history has no {kind} {side} {here.number}; the cursor stays")
    if taken < steps:
        host.note(f"went only {taken} of {steps}: there is no {kind} {side} {reached.number}")
    show_cursor(host, history, reached, arguments)
