"""What the pane says about a record."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo

from flightrec.base.errors import FlightrecError
from flightrec.base.escaping import escape
from flightrec.base.phrases import thread_label
from flightrec.base.times.units import format_duration
from flightrec.base.values import Blob, Lost, Value
from flightrec.commands.host import Host
from flightrec.control.cursor.source import find_source, source_excerpt
from flightrec.control.cursor.traced import at_its_source
from flightrec.control.cursor.view import wall_time
from flightrec.control.viewer.jobs import Jobs
from flightrec.history.base import History, Window
from flightrec.history.model import TEXT_LOG, Record
from flightrec.history.numbers import key_before, own_key, record_at
from flightrec.history.selection import Names, Selection
from flightrec.history.spans import function_of
from flightrec.report.analysis.explaining import explain
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.output.text import process_label, seconds
from flightrec.stores.layout.own.history import StoredHistory

#: A heading, and its lines, which are escaped.
Detail = tuple[str, list[str]]

_MOST_LINES, _LONGEST_LINE = 500, 4000


def names_for(host: Host, history: History) -> AddressNames:
    memory = history.memory if isinstance(history, StoredHistory) else None
    return AddressNames(host.exe, host.sysroot, memory)


def at_hand(record: Record, names: Names, zone: tzinfo, merged: bool) -> list[Detail]:
    """What the record itself holds, under a title."""
    facts = [f"Record {record.number}", record.recorder, record.level]
    if record.thread is not None:
        facts.append(f"thread {thread_label(record.thread, record.thread_name)}")
    if merged:
        facts.append(process_label(record.origin.process, record.pid))
    lines = record.message.split("\n", _MOST_LINES)
    details = [
        ("", [escape(", ".join(filter(None, dict.fromkeys(facts))))]),
        ("Message", [escape(line[:_LONGEST_LINE].expandtabs()) for line in lines]),
        ("Time", [f"{wall_time(record, zone)}, {seconds(record.elapsed_ns, 9)} s in"]),
    ]
    if record.args and record.origin.scheme != TEXT_LOG:
        labels = dict(enumerate(names.get(record.recorder, ())))
        args = (
            f"{labels.get(n) or f'${n + 1}'} = {_spelled(v)}" for n, v in enumerate(record.args)
        )
        details.append(("Arguments", [escape(",  ".join(args)[:_LONGEST_LINE])]))
    return details


def looked_up(
    host: Host, jobs: Jobs, history: History, record: Record, names: AddressNames
) -> Iterator[Detail]:
    """What has to be searched for, the quickest first."""
    with jobs.aside():  # debug information can take seconds
        place = _place(host, record)
    if place:
        yield "Source", place
    if record.origin.scheme == TEXT_LOG:
        return
    source = next((each for each in history.sources if record.origin in each.recorders), history)
    if span := _span(source, record, names):
        yield "Span", [escape(span)]
    try:
        yield "Explain", list(filter(None, explain(history, record, None, names).lines()))
    except FlightrecError as error:
        yield "Explain", [escape(str(error).partition(": ")[0])]  # the rest is advice on operands
    if record.extras and record.extras.stack:
        yield "Stack", [escape(names.caller(record, at)) for at in record.extras.stack]


def _spelled(value: Value) -> str:
    if isinstance(value, Blob):
        return f"({value.type_name}) {value.data.hex()}{'...' * value.cut}"
    if isinstance(value, Lost):
        return f"<{value.reason}>"
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _place(host: Host, record: Record) -> list[str]:
    placed = at_its_source(host, record)
    if not placed.file:
        return []
    place = f"{placed.file}:{placed.line}" if placed.line else placed.file
    lines = [escape(f"{placed.function} at {place}" if placed.function else place)]
    if placed.line and placed.file.isprintable():
        path = find_source(placed.file, (host.exe, record.origin.process.program), host.sysroot)
        excerpt = source_excerpt(path, placed.line, colour=False) if path else []
        lines += ["".join(each.split(None, 2)[2:]) for each in excerpt if each.startswith("=>")]
    return lines


def _span(history: History, record: Record, names: AddressNames) -> str | None:
    """The span that it ends, else the innermost one around it."""
    is_end = record.site.mark == "<"
    depth = record.depth if is_end else record.depth - 1
    if depth < 0:
        return None
    begin = _beginning(history, record, depth)
    if begin is None:
        return "its beginning is no longer in the history"
    what = names.called_function(begin) or begin.message[:_LONGEST_LINE]
    since = format_duration(record.elapsed_ns - begin.elapsed_ns)
    return f"{what} (record {begin.number}), {'which took' if is_end else 'begun'} {since}" + (
        "" if is_end else " earlier"
    )


def _beginning(history: History, record: Record, depth: int) -> Record | None:
    if record.site.mark == "<" and record.link and function_of(record) is None:
        begin = record_at(history, (record.link, 0))  # it may be another thread's
        return begin if begin and begin.site.mark == ">" else None
    selection = Selection(threads=[] if record.thread is None else [str(record.thread)])
    ended: set[int] = set()  # coroutines' spans do not nest
    for each in selection.matching(history, Window(last=key_before(own_key(record))), back=True):
        mark = each.site.mark
        if each.suborder:
            continue
        if mark == ">" and each.depth <= depth and each.order not in ended:
            return each if each.depth == depth else None
        if each.depth <= depth and mark != ">":
            return None
        if mark == "<" and function_of(each) is None:
            ended.add(each.link)
        ended.discard(each.order)
    return None
