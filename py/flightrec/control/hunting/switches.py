"""A schedule as a table: which thread ran, and where and why it made way for the next."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from flightrec.base.phrases import counted
from flightrec.commands.host import Host
from flightrec.control.hunting.endings import Ending
from flightrec.control.schedules import Schedule, Turn, Why
from flightrec.history.base import History, Window
from flightrec.history.model import Record
from flightrec.history.selection import Selection
from flightrec.report.analysis.lock_tables import Use, lock_tables
from flightrec.report.analysis.operations import is_statement, traced_caller
from flightrec.report.output.columns import aligned
from flightrec.report.symbols import Location, Symbolizer

_ENDS = {
    Why.PREEMPTED: "preempted",
    Why.BLOCKED: "blocked",
    Why.YIELDED: "yielded",
    Why.ENDED: "ended",
    Why.OUTSIDE: "in a system call or a spin",
}
_ASLEEP = "in a sleep"
_LAST_TURNS = 4
#: Among so many of a thread's last records, one from the program's own code is looked for.
_LAST_RECORDS = 100


def stretches(turns: Sequence[Turn]) -> list[Turn]:
    """One turn for each time that a thread ran until another did.

    Every sleep ends by a timeout, so only a wait that gave up counts as timed out here.
    """
    joined: list[Turn] = []
    sleeps: dict[int, bool] = {}
    for turn in turns:
        if turn.timed_out and sleeps.get(turn.thread):
            turn = turn._replace(timed_out=False)
        sleeps[turn.thread] = turn.what == _ASLEEP
        if joined and joined[-1].thread == turn.thread:
            first = joined.pop()
            turn = turn._replace(order=first.order, timed_out=first.timed_out or turn.timed_out)
        joined.append(turn)
    return joined


def count_switches(turns: Sequence[Turn]) -> tuple[int, int]:
    """The switches, and those among them at which the thread could have gone on."""
    before_switches = stretches(turns)[:-1]
    return len(before_switches), sum(turn.why is Why.PREEMPTED for turn in before_switches)


def switches_text(turns: Sequence[Turn]) -> str:
    """As in "5 switches, 1 of them a preemption"."""
    switches, preemptions = count_switches(turns)
    text = counted(switches, "switch", "es")
    if switches < 2:
        return text + ", a preemption" * preemptions
    if preemptions > 1:
        return f"{text}, {preemptions:,} of them preemptions"
    return f"{text}, {preemptions or 'none'} of them a preemption"


def switch_table(
    host: Host, history: History, schedule: Schedule, ending: Ending | None, most: int | None = None
) -> str:
    """Of more than `most` turns, only the preemptions and the end are shown."""
    with Symbolizer(history.process, host.exe, host.sysroot) as symbols:
        rows = _rows(history, schedule, symbols, str(ending or "the end"), most)
        for note in symbols.notes:
            host.note(note)
    return aligned(rows if schedule.serial else [row[:2] for row in rows], numeric=(0,))


def _rows(
    history: History, schedule: Schedule, symbols: Symbolizer, ending: str, most: int | None
) -> list[tuple[str, str, str, str]]:
    turns = stretches(schedule.turns)
    names = _thread_names(history, schedule, symbols)
    rows, shown = [("RECORD", "THREAD", "RAN UNTIL", "WHERE")], -1
    for place in _telling(turns, most):
        if place > shown + 1:
            rows.append(
                ("...", "", f"{place - shown - 1:,} more, which `flightrec schedule` shows", "")
            )
        turn, shown = turns[place], place
        until = f"{_ENDS[turn.why]} {turn.what}".strip() if turn.why in _ENDS else ending
        where = _place(symbols, turn) if turn.frames else ""
        if place == len(turns) - 1 and schedule.serial:
            where = _final_place(history, schedule, symbols) or where
        name = names.get(turn.thread, f"#{turn.thread}")
        rows.append(
            (str(turn.order), name, "gave up a timed wait, then " * turn.timed_out + until, where)
        )
    if turns and turns[-1].why in _ENDS:
        rows.append(("", "", ending, ""))
    return rows


def _place(symbols: Symbolizer, stack: Turn | Use) -> str:
    return _brief(symbols.program_frames(stack.frames, stack.order, unwound=stack.unwound)[0])


def _brief(location: Location) -> str:
    return str(location._replace(function=location.short_name))


def _final_place(history: History, schedule: Schedule, symbols: Symbolizer) -> str | None:
    """Where the last thread waits. A crash leaves no address, so else where it was last seen."""
    turn = schedule.turns[-1]
    tids = [thread.tid for thread in schedule.threads[turn.thread : turn.thread + 1]]
    if wait := next((table.wait for table in lock_tables(history) if table.thread in tids), None):
        return _place(symbols, wait)
    if turn.frames or turn.why in _ENDS or not tids:
        return None
    own = Selection(threads=[str(tid) for tid in tids])
    newest = own.matching(history, Window(first=(turn.order, 0)), back=True)
    for record in islice(newest, _LAST_RECORDS):
        if location := _source_of(record, symbols):
            return f"after {_brief(location)}"
    earlier = [each for each in schedule.turns if each.thread == turn.thread and each.frames]
    return f"after {_place(symbols, earlier[-1])}" if earlier else None


def _source_of(record: Record, symbols: Symbolizer) -> Location | None:
    """The program's own line that took a record, or made the traced call."""
    if caller := traced_caller(record):
        location = symbols.describe(caller, record.order).own_frame
        return None if location.is_system else location
    is_placed = is_statement(record.origin) and record.file and record.function
    return Location(0, record.function, record.file, record.line) if is_placed else None


def _telling(turns: Sequence[Turn], most: int | None) -> Sequence[int]:
    places = range(len(turns))
    if most is None or len(turns) <= most:
        return places
    preempted = [place for place in places[:-1] if turns[place].why is Why.PREEMPTED]
    return sorted({*preempted, *(place + 1 for place in preempted), *places[-_LAST_TURNS:]})[-most:]


def _thread_names(history: History, schedule: Schedule, symbols: Symbolizer) -> dict[int, str]:
    starts = {table.thread: table.start for table in lock_tables(history)}
    given = history.process.thread_names
    names = {0: "main"}
    for number, thread in enumerate(schedule.threads):
        if not number or thread.tid is None:
            continue
        name = symbols.thread_function(thread.tid, starts.get(thread.tid, 0))
        if given.get(thread.tid) != given.get(history.process.pid or 0):
            name = name or given.get(thread.tid)
        names[number] = f"#{number} {name or ''}".strip()
    return names
