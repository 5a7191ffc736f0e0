"""Show counts and rates, the longest silences, and the durations of spans and functions.

Rates are per second of the period that the selected records cover. A span's self time leaves out
the spans and calls inside it, and recursion counts once in its total. SLOWEST is the order number
at which the slowest one began, for `goto`. Counters are summed over the finished spans.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from flightrec.base.times.units import format_duration
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, note_losses, open_output
from flightrec.commands.selecting import SELECTING_FLAGS, count, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb
from flightrec.history.losses import records_text
from flightrec.report.output.columns import aligned

if TYPE_CHECKING:
    from flightrec.history.base import History

Plain = dict[str, Any]


class Column(NamedTuple):
    heading: str
    is_numeric: bool
    cell: Callable[[Plain], object]


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.history.batches import rounds_of
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.analysis.spans import records_with_ends
    from flightrec.report.analysis.statistics import Statistics
    from flightrec.report.output.json_lines import json_line

    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    with AddressNames(host.exe, host.sysroot) as names:
        if selection.grep:
            rounds = rounds_of(history.on_one_clock(records_with_ends(selection, history)))
        else:
            rounds = selection.rounds_on_one_clock(history)
        summary = Statistics(rounds, names).summary()
        notes = list(names.notes())
    with open_output(host, arguments.output) as output:
        as_json = arguments.format == "json"
        output.write(json_line(summary) if as_json else "\n".join(_text(summary, arguments.top)))
    note_losses(host, history, selection, *notes, *_counter_warnings(history))


def _counter_warnings(history: History) -> list[str]:
    from flightrec.history.base import Window

    rings = [each for each in history.recorders if each.builtin and each.name == "recorder_warning"]
    warnings = history.records(Window(rings)) if rings else ()
    return sorted({each.message for each in warnings if each.site.format.startswith("Counter ")})


def _text(summary: Plain, most: int) -> Iterator[str]:
    total = records_text(summary["count"])
    if summary["rate"] is None:
        yield f"{total}\n"
    else:
        yield f"{total} in {format_duration(summary['period_ns'])}, {_rate(summary)} a second\n"
    for name, columns in (
        ("recorders", _RECORDERS),
        ("sites", _SITES),
        ("threads", _THREADS),
        ("silences", _SILENCES),
        ("spans", _duration_columns(summary["spans"], "SPAN", _span_name)),
        ("functions", _duration_columns(summary["functions"], "FUNCTION", _key("name"))),
    ):
        if summary[name]:
            yield _table(columns, summary[name], most or len(summary[name]))
    if orphans := summary["ends_without_beginning"]:
        yield f"Left out: {orphans:,} that began before the selected records.\n"


def _table(columns: Sequence[Column], rows: list[Plain], most: int) -> str:
    cells = [[column.cell(row) for column in columns] for row in rows[:most]]
    shown = [["-" if cell is None else str(cell) for cell in row] for row in cells]
    numeric = [index for index, column in enumerate(columns) if column.is_numeric]
    text = aligned([[column.heading for column in columns], *shown], numeric)
    return text + (f"and {len(rows) - most:,} more: --top 0 shows all\n" * (len(rows) > most))


def _key(name: str) -> Callable[[Plain], object]:
    return lambda row: row[name]


def _time(name: str) -> Callable[[Plain], object]:
    def cell(row: Plain) -> str | None:
        return None if row[name] is None or row.get("count") == 0 else format_duration(row[name])

    return cell


def _rate(row: Plain) -> str | None:
    rate = row["rate"]
    return None if rate is None else f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _place(row: Plain) -> str | None:
    return f"{os.path.basename(row['file'])}:{row['line']}" if row["file"] else None


def _span_name(row: Plain) -> str:
    return f"{row['recorder']}: {row['name']}" + (f" ({_place(row)})" if row["file"] else "")


def _counter(name: str) -> Callable[[Plain], object]:
    def cell(row: Plain) -> str | None:
        value = row["counters"].get(name)
        if value is None:
            return None
        return format_duration(value) if name.endswith("-clock") else f"{value:,}"

    return cell


def _duration_columns(
    rows: list[Plain], heading: str, name: Callable[[Plain], object]
) -> list[Column]:
    counters = dict.fromkeys(counter for row in rows for counter in row["counters"])
    unfinished = [Column("UNFINISHED", True, lambda row: row["unfinished"] or None)]
    return [
        _COUNT,
        *unfinished * any(row["unfinished"] for row in rows),
        *(Column(key.upper(), True, _time(f"{key}_ns")) for key in _DURATIONS),
        Column("SLOWEST", True, _key("slowest_order")),
        *(Column(counter.upper(), True, _counter(counter)) for counter in counters),
        Column(heading, False, name),
    ]


_DURATIONS = ("total", "self", "median", "p99", "max")
_COUNT = Column("COUNT", True, lambda row: f"{row['count']:,}")
_COUNTED = [_COUNT, Column("PER SECOND", True, _rate)]
_RECORDERS = [*_COUNTED, Column("RECORDER", False, _key("recorder"))]
_SITES = [
    *_COUNTED,
    Column("SITE", False, _place),
    Column("FORMAT", False, lambda row: f"{row['recorder']}: {row['format']}"),
]
_THREADS = [
    *_COUNTED,
    Column("THREAD", False, lambda row: f"{row['thread'] or '?'} {row['name'] or ''}"),
    Column("LONGEST SILENCE", True, _time("longest_silence_ns")),
    Column("AFTER", True, _key("silent_after_order")),
]
_SILENCES = [
    Column("SILENCE", True, _time("duration_ns")),
    Column("AFTER", True, _key("after_order")),
    Column("UNTIL", True, _key("until_order")),
    Column("LAST RECORD BEFORE IT", False, lambda row: f"{row['recorder']}: {row['message']}"),
]

VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        *SELECTING_FLAGS,
        Flag(
            ("--top",), "rows in each table of the text, 20 at first; 0 for all", "N", count, (), 20
        ),
        REPORT_FORMAT_FLAG,
        FILE_FLAG,
    ),
    examples=(
        ("", "everything"),
        ("functions --top 10", "the ten functions that took longest"),
        ("'net.*' --since 1000 --format json", "some recorders' recent past, for a script"),
    ),
)
