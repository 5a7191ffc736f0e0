"""Go to a record by its order number, or by a line pasted from a dump or a log.

A line leads to its order number (a line of ours, or `fr_order=1,234`); else to a record near its
own timestamp whose message occurs in it; else to that time. The answer says which part was read.
`start` and `end` are the ends of the history.

With --run the program itself moves there and stops at the record statement: forward at full speed,
backward by reverse execution or by running again. It starts a program that is only loaded. Without
an operand, --run goes to the cursor's record.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.progress import track_bulk
from flightrec.commands.verb import Operands, Verb
from flightrec.control.cursor.flags import RUN_FLAGS, VIEW_FLAGS
from flightrec.control.cursor.landing import Landing, land_on_line
from flightrec.control.cursor.lines import read_line
from flightrec.history.numbers import ends_of, record_under
from flightrec.verbs._jump import check_run_flags, jump, looking_up


def run(host: Host, arguments: SimpleNamespace) -> None:
    check_run_flags(arguments)
    text = "".join(arguments.operands).strip()
    if not text and not arguments.run:
        raise UsageError("say where to go: an order number, start, end or a log line")
    with looking_up(host, text, arguments):
        _go(host, text, arguments)


def _go(host: Host, text: str, arguments: SimpleNamespace) -> None:
    if arguments.run:
        from flightrec.control.execution.travel import travel_by_number

        if travel_by_number(host, text, arguments):
            return
    history = host.history()
    cursor = record_under(history, host.session.cursor)
    if not text:
        landing = Landing(cursor)
    elif text.lower() in ("start", "end"):
        landing = Landing(ends_of(history)[text.lower() == "end"])
    else:
        line = read_line(text, {recorder.name for recorder in history.recorders})
        zone = zone_named(arguments.timezone)
        landing = land_on_line(
            history, line, zone, cursor, partial(track_bulk, host, label="searching")
        )
    jump(host, history, landing, arguments)


VERB = Verb(
    run,
    Operands("ORDER | start | end | 'LOG LINE'", 0, None, free_text=True),
    (*RUN_FLAGS, *VIEW_FLAGS),
    examples=(
        ("41", "record 41, among its neighbours"),
        ("'[16:23:26.897992] fail x=2.08741e+09'", "the record behind a log line"),
        ("41 --run", "stop the program at that record's statement"),
        ("start --format json", "the oldest record, for a script"),
    ),
)
