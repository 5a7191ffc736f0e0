"""Go to the record at a wall-clock time, or show the cursor's time.

TIME is written as logs and people write it: 16:23:26.897, 4:23 PM, ISO 8601, syslog, Apache, glog,
`date`, epoch seconds to nanoseconds, or a distance from the cursor such as +1.5s or -20ms. It
stands for the interval that its digits cover: the cursor lands on the first record in it, else on
the nearest. A missing date is deduced from the history. Of a whole log line, only its own time
is read.
"""

from __future__ import annotations

from contextlib import suppress
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.times.parse import parse_time
from flightrec.base.times.stamps import Relative
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.printing import open_output, print_records
from flightrec.commands.verb import Flag, Operands, Verb
from flightrec.control.cursor.flags import RUN_FLAGS, VIEW_FLAGS
from flightrec.control.cursor.landing import land_on_lines_time
from flightrec.control.cursor.lines import read_line
from flightrec.control.cursor.view import move_cursor, wall_time
from flightrec.history.numbers import ends_of, record_under
from flightrec.verbs._jump import check_run_flags, jump, looking_up


def run(host: Host, arguments: SimpleNamespace) -> None:
    check_run_flags(arguments)
    text = "".join(arguments.operands).strip()
    if arguments.extent and (text or arguments.run):
        raise UsageError("--extent takes neither a time nor --run")
    if not text:
        if arguments.run:
            raise UsageError("--run needs a time to run to")
        _show_times(host, arguments)
        return
    with looking_up(host, text, arguments):
        _go(host, text, arguments)


def _go(host: Host, text: str, arguments: SimpleNamespace) -> None:
    history = host.history()
    cursor = record_under(history, host.session.cursor)
    ahead = _distance_in(text)
    if arguments.run and ahead > max(ends_of(history)[1].elapsed_ns - cursor.elapsed_ns, 0):
        raise FlightrecError(
            f"{text} is after the newest record, and the program can run ahead only to an"
            f" order number: use `{host.spell('goto')} N --run`"
        )
    line = read_line(text, {recorder.name for recorder in history.recorders})
    landing = land_on_lines_time(history, line, zone_named(arguments.timezone), cursor)
    jump(host, history, landing, arguments)


def _distance_in(text: str) -> int:
    with suppress(FlightrecError):  # it may be a whole line
        if isinstance(stamp := parse_time(text), Relative):
            return stamp.offset
    return 0


def _show_times(host: Host, arguments: SimpleNamespace) -> None:
    zone = zone_named(arguments.timezone)
    history = host.history()
    if arguments.extent:
        records = list(ends_of(history))
        lines = [
            f"{label} {wall_time(record, zone)}, record {record.number}\n"
            for label, record in zip(("Start time:", "End time:  "), records)
        ]
    else:
        records = [record_under(history, host.session.cursor)]
        move_cursor(host, history, records[0])
        lines = [wall_time(records[0], zone) + "\n"]
    if arguments.format == "text":
        with open_output(host, arguments.output) as output:
            output.write("".join(lines))
    else:
        print_records(host, history, records, arguments)


VERB = Verb(
    run,
    Operands("[TIME | 'LOG LINE']", 0, None, free_text=True),
    (Flag(("--extent",), "show the first and the last time"), *RUN_FLAGS, *VIEW_FLAGS),
    examples=(
        ("16:23:26", "the first record of that second"),
        ("4:23 PM --timezone Europe/Paris", "the first of that minute, in another zone"),
        ("-20ms", "20 milliseconds before the cursor"),
        ("", "the cursor's time and its uncertainty"),
        ("--extent", "the period that the history covers"),
    ),
)
