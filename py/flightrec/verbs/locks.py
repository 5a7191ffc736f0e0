"""Show deadlocks, who holds and who waits for each lock, and the most contended.

The program must have been started by `flightrec run --threads`, or linked with
libflightrec-threads. Holds and waits are kept outside the rings, so they show however long ago
they began. The longest finished waits and holds come from the kept records. With debug
information, a lock is named by its field, and on the heap by a pointer to it or by its owner's
type. Times are [ORDER SECONDS], as in `dump`.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.commands.converters import count
from flightrec.commands.host import Host
from flightrec.commands.naming import names_with_memory
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.progress import track
from flightrec.commands.verb import Flag, Verb

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.report.analysis.locks import LockState, Step


class _Reading(NamedTuple):
    history: History
    state: LockState
    deadlocks: list[list[Step]]


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.base.escaping import escape
    from flightrec.base.times.zones import zone_named
    from flightrec.report.analysis.lock_report import LockReport
    from flightrec.report.analysis.lock_spells import LongestSpells
    from flightrec.report.analysis.lock_text import lock_text
    from flightrec.report.analysis.operations import lock_records
    from flightrec.report.output.json_lines import json_line
    from flightrec.report.output.text import process_label

    zone = zone_named(arguments.timezone)
    as_json = arguments.format == "json"
    texts, notes = [], []
    for history, state, deadlocks in _settled_readings(host):
        process, longest = history.process, LongestSpells(track(host, lock_records(history)))
        with names_with_memory(host) as names:
            report = LockReport(state, longest, process, names).make(
                deadlocks, arguments.top or None
            )
            notes += [*names.notes(), *state.notes()]
        if as_json:
            facts = {"host": process.host, "pid": process.pid, "stuck": _is_stuck(history)}
            texts.append(json_line({**facts, **report}))
        else:
            heading = f"== {escape(process_label(process, process.pid))}\n" * host.history().merged
            shown_zone = zone if arguments.abstime else None
            texts.append(heading + lock_text(report, shown_zone, _is_stuck(history)))
    with open_output(host, arguments.output) as output:
        output.write(("" if as_json else "\n").join(texts))
    for note in notes:
        host.note(note)


def _is_stuck(history: History) -> bool:
    """Only the scheduler can tell that a wake-up will never come."""
    from flightrec.control.schedules import Verdict, read_schedule

    try:
        return read_schedule(history).verdict is Verdict.DEADLOCK
    except FlightrecError:
        return False


def _settled_readings(host: Host) -> list[_Reading]:
    """A running process is not read in an instant, so a cycle counts only if it is there twice."""
    readings = _readings(host)
    earlier = {step for each in readings for cycle in each.deadlocks for step in cycle}
    if not earlier or not _may_be_running(host, readings):
        return readings
    host.forget()
    return [
        each._replace(deadlocks=list(filter(earlier.issuperset, each.deadlocks)))
        for each in _readings(host)
    ]


def _may_be_running(host: Host, readings: list[_Reading]) -> bool:
    try:
        return host.memory().running
    except FlightrecError:
        return any(each.history.process.ring_file is not None for each in readings)


def _readings(host: Host) -> list[_Reading]:
    """One for each traced process."""
    from flightrec.report.analysis.lock_tables import lock_tables
    from flightrec.report.analysis.locks import LockState
    from flightrec.report.analysis.operations import belongs_to_thread_tracer

    readings = []
    for history in host.history().sources:
        tables = lock_tables(history)
        if tables or any(map(belongs_to_thread_tracer, history.recorders)):
            state = LockState(tables)
            readings.append(_Reading(history, state, state.deadlocks()))
    if not readings:
        raise FlightrecError(
            "this program's locks were not traced: start it with `flightrec run --threads`"
        )
    return readings


VERB = Verb(
    run,
    flags=(
        Flag(("--top",), "locks in each table, 10 at first; 0 for all", "N", count, default=10),
        Flag(("--abstime",), "show the time of day too"),
        REPORT_FORMAT_FLAG,
        FILE_FLAG,
    ),
    examples=(
        ("", "explain a hang"),
        ("--abstime --timezone Europe/Paris", "with times to compare with a log"),
        ("--format json", "for a script"),
    ),
)
