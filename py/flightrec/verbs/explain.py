"""Say where a thread's time went: running, preempted, blocked or unknown.

One ORDER means the span or call that begins there, or else the time since its thread's record
before, passing over tracers' records if ORDER is the program's own. Two mean the time between
them, in the first one's thread; the second may be `end`. Without any, it is the cursor's record.

States and page faults need `flightrec run --kernel`. With --threads it names the locks that were
waited for, their holders and what those did; with --functions, where the time was spent. What was
not recorded is unknown.
"""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.converters import count
from flightrec.commands.host import Host
from flightrec.commands.naming import names_with_memory
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output, top_flag
from flightrec.commands.progress import track_bulk
from flightrec.commands.selecting import selection_from
from flightrec.commands.verb import Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Record


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.report.analysis.bulk import collector_paused
    from flightrec.report.analysis.explaining import explain
    from flightrec.report.output.json_lines import json_line

    history, words = host.history(), list(arguments.operands)
    to_the_end = words[-1:] == ["end"] and len(words) + (arguments.grep is not None) == 2
    records = [] if arguments.grep is None else [_matching(host, history, arguments)]
    pid = records[0].pid if records else arguments.pid
    records += [_numbered(history, word, pid) for word in words[: len(words) - to_the_end]]
    if len(records) + to_the_end > 2:
        raise UsageError("--grep stands for the first ORDER: give at most one more")
    first, last, *_ = *(records or [_at_cursor(host, history)]), None
    assert first
    if last and last.origin.process is not first.origin.process:
        raise FlightrecError("those records are of two processes: choose one with --pid")
    with names_with_memory(host) as names, collector_paused():
        watch = partial(track_bulk, host)
        found = explain(history, first, last, names, to_the_end=to_the_end, watch=watch)
        notes = list(names.notes())
    with open_output(host, arguments.output) as output:
        as_json = arguments.format == "json"
        output.write(
            json_line(found.data) if as_json else "\n".join([*found.lines(arguments.top), ""])
        )
    for note in notes:
        host.note(note)


def _numbered(history: History, word: str, pid: int | None) -> Record:
    from flightrec.history.numbers import ends_of, parse_key, record_at
    from flightrec.history.processes import by_process

    oldest, newest = ends_of(history)
    if word in ("start", "end"):
        own = [each for each in by_process(history) if pid is not None and each.process.pid == pid]
        return ends_of(own[0] if own else history)[word == "end"]
    key = parse_key(word)
    if key is None:
        raise UsageError(f"'{word}' is no order number: `stats --slowest 5` lists some to explain")
    kept = filter(None, (record_at(source, key) for source in by_process(history)))
    found = {record.pid: record for record in kept if pid in (None, record.pid)}
    if len(found) > 1:
        pids = ", ".join(map(str, list(found)[:5]))
        raise FlightrecError(
            f"several processes have a record {word}: choose one of {pids} with --pid"
        )
    if not found:
        whose = "" if pid is None else f" of process {pid}"
        extent = "" if history.merged else f": the history has {oldest.number} to {newest.number}"
        raise FlightrecError(f"record {word}{whose} is overwritten, or was never taken{extent}")
    return found.popitem()[1]


def _matching(host: Host, history: History, arguments: SimpleNamespace) -> Record:
    from flightrec.history.base import Window

    own = Window([each for each in history.recorders if not each.builtin])
    matches = selection_from(host, history, arguments).matching(history, own, back=True)
    for record in matches:
        if arguments.pid in (None, record.pid):
            return record
    raise FlightrecError(f"no message matches '{arguments.grep}': `dump` shows them")


def _at_cursor(host: Host, history: History) -> Record:
    from flightrec.history.base import Window
    from flightrec.history.numbers import record_under

    own = Window([each for each in history.recorders if not each.builtin])
    newest = None if host.session.cursor else history.newest(own)
    return newest or record_under(history, host.session.cursor)


VERB = Verb(
    run,
    Operands("[ORDER [ORDER]]", 0, 2),
    (
        Flag(("--grep",), "in place of ORDER, the newest record in which REGEX is found", "REGEX"),
        Flag(("--pid",), "the process, where the source has several", "PID", count),
        top_flag(5),
        REPORT_FORMAT_FLAG,
        FILE_FLAG,
    ),
    examples=(
        ("41", "the span that begins there, or the gap before that record"),
        ("41 57 --format json", "between two records, for a script"),
        ("41 end", "from there on, as for a thread that hangs"),
        ("--grep timeout", "the time before the last such message"),
    ),
)
