"""Moving the cursor, and showing where it is."""

from __future__ import annotations

from datetime import tzinfo
from types import SimpleNamespace

from flightrec.base.escaping import escape
from flightrec.base.phrases import thread_label
from flightrec.base.times.units import format_time, format_uncertainty
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.printing import line_style, open_output, print_records
from flightrec.control.cursor.companion import Companion, variables_of
from flightrec.control.cursor.flags import USUAL_CONTEXT
from flightrec.control.cursor.source import find_source, source_excerpt
from flightrec.control.cursor.traced import at_its_source
from flightrec.control.cursor.variables import follow_stops
from flightrec.history.base import History
from flightrec.history.model import Record
from flightrec.history.numbers import records_beside


def move_cursor(host: Host, history: History, record: Record) -> str | None:
    """Put the cursor, the variables and `list` on a record. Returns its source file, if found."""
    host.session.cursor = record.key
    companion = host.find_service(Companion)
    if companion:
        companion.publish(variables_of(record))
        follow_stops(host)
    if not record.file or not record.line or not record.file.isprintable():
        return None
    known = companion.source_path(record.file, record.line) if companion else None
    programs = (host.exe, history.process.program)
    path = find_source(known or record.file, programs, host.sysroot)
    if companion and path:
        companion.aim_list(record.file, path, record.line)
    return path


def show_cursor(
    host: Host, history: History, record: Record, arguments: SimpleNamespace, *, stack: bool = False
) -> None:
    """Move the cursor to a record and show it, in the format that the flags ask for."""
    placed = at_its_source(host, record)
    path = move_cursor(host, history, placed)
    if arguments.format != "text":
        print_records(host, history, [record], arguments)
        return
    colour = host.colour and arguments.output is None
    companion = host.find_service(Companion)
    is_brief = bool(companion and companion.shows_surroundings)
    is_brief &= host.terminal and arguments.output is None and arguments.context == USUAL_CONTEXT
    lines = _neighbours(history, record, 0 if is_brief else arguments.context, arguments, colour)
    lines.append(_summary(record, zone_named(arguments.timezone)))
    if placed.file:
        place = f"{placed.file}:{placed.line}" if placed.line else placed.file
        lines.append(
            escape(f"In {placed.function} at {place}" if placed.function else f"At {place}")
        )
    is_beside = is_brief and companion and companion.source_path(path or "", placed.line or 1)
    if path and placed.line and not is_beside:
        lines += source_excerpt(path, placed.line, colour=colour)
    if stack and record.extras and record.extras.stack:
        lines += _call_stack(host, record, record.extras.stack)
    with open_output(host, arguments.output) as output:
        output.write("\n".join(lines) + "\n")


def wall_time(record: Record, zone: tzinfo) -> str:
    if record.time_ns is None:
        return "wall-clock time unknown"
    return f"{format_time(record.time_ns, zone)} {format_uncertainty(record.uncertainty_ns)}"


def _neighbours(
    history: History, record: Record, count: int, arguments: SimpleNamespace, coloured: bool
) -> list[str]:
    before = records_beside(history, record, count, backward=True)
    after = records_beside(history, record, count)
    style = line_style(history, arguments)
    lines = [style.line(shown) for shown in (*reversed(before), record, *after)]
    if coloured:
        from flightrec.report.output.lexer import colour

        lines = [colour(line) for line in lines]
    return [("=> " if index == len(before) else "   ") + line for index, line in enumerate(lines)]


def _summary(record: Record, zone: tzinfo) -> str:
    parts = [f"Record {record.number}"]
    if record.thread is not None:
        parts.append(escape(f"thread {thread_label(record.thread, record.thread_name)}"))
    return ", ".join([*parts, wall_time(record, zone)])


def _call_stack(host: Host, record: Record, addresses: tuple[int, ...]) -> list[str]:
    from flightrec.report.symbols import Symbolizer

    with Symbolizer(record.origin.process, host.exe, host.sysroot) as symbols:
        frames = [
            f for address in addresses for f in symbols.describe(address, record.order).frames
        ]
        for note in symbols.notes:
            host.note(note)
    return [
        "Call stack:",
        *(escape(f"   #{depth:<3}{frame}") for depth, frame in enumerate(frames)),
    ]
