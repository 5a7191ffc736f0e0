"""Show deadlocks, who holds and who waits for each lock, and the most contended.

The program must have been started by `flightrec run --threads`, or linked with
libflightrec-threads. Holds and waits are kept outside the rings, so they show however long ago
they began. Times are [ORDER SECONDS], as in `dump`.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.selecting import count
from flightrec.commands.verb import Flag, Verb
from flightrec.errors import FlightrecError

if TYPE_CHECKING:
    from flightrec.analysis.locks import LockState, Step


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.analysis.lock_report import LockReport
    from flightrec.analysis.lock_text import lock_text
    from flightrec.output.json_lines import json_line
    from flightrec.symbols import Symbolizer
    from flightrec.times.zones import zone_named

    zone = zone_named(arguments.timezone)
    state, deadlocks = _settled_state(host)
    process = host.history().process
    with Symbolizer(process, host.exe, host.sysroot) as symbols:
        report = LockReport(state, process, symbols).make(deadlocks, arguments.top or None)
        notes = [*symbols.notes, *state.notes()]
    with open_output(host, arguments.output) as output:
        if arguments.format == "json":
            output.write(json_line(report))
        else:
            output.write(lock_text(report, zone if arguments.abstime else None))
    for note in notes:
        host.note(note)


def _settled_state(host: Host) -> tuple[LockState, list[list[Step]]]:
    """A running process is not read in an instant, so a cycle counts only if it is there twice."""
    state = _state(host)
    deadlocks = state.deadlocks()
    if not deadlocks or not _may_be_running(host):
        return state, deadlocks
    earlier = {step for cycle in deadlocks for step in cycle}
    host.forget()
    state = _state(host)
    return state, [cycle for cycle in state.deadlocks() if earlier.issuperset(cycle)]


def _may_be_running(host: Host) -> bool:
    try:
        return host.memory().running
    except FlightrecError:
        return host.history().process.ring_file is not None


def _state(host: Host) -> LockState:
    from flightrec.analysis.lock_tables import lock_tables
    from flightrec.analysis.locks import LockState
    from flightrec.analysis.operations import is_tracers

    history = host.history()
    if history.merged:
        raise FlightrecError("this reads the locks of one process: give its own ring file or core")
    tables = lock_tables(history)
    if not tables and not any(map(is_tracers, history.recorders)):
        raise FlightrecError(
            "this program's locks were not traced: start it with `flightrec run --threads`"
        )
    return LockState(tables)


VERB = Verb(
    run,
    flags=(
        Flag(("--top",), "how many contended locks, 10 at first; 0 for all", "N", count, (), 10),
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
