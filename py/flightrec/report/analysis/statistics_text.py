"""A summary of statistics as tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from flightrec.base.times.units import format_duration
from flightrec.history.losses import records_text
from flightrec.history.numbers import spell_key
from flightrec.report.output.columns import aligned, more_rows
from flightrec.report.output.json_lines import Plain


class Column(NamedTuple):
    heading: str
    is_numeric: bool
    cell: Callable[[Plain], object]


def statistics_text(summary: Plain, most: int) -> str:
    """A table has at most `most` rows; 0 is all."""
    return "\n".join(_parts(summary, most))


def _parts(summary: Plain, most: int) -> Iterator[str]:
    total = records_text(summary["count"])
    if summary["rate"] is None:
        yield f"{total}\n"
    else:
        yield f"{total} in {format_duration(summary['period_ns'])}, {_rate(summary)} a second\n"
    if "slowest" in summary:
        yield from _slowest_tables(summary)
    if "by" in summary:
        yield from _group_tables(summary["by"], most)
    if not summary.keys() & {"slowest", "by"}:
        yield from _usual_tables(summary, most)
    if orphans := summary["ends_without_beginning"]:
        yield f"Left out: {orphans:,} that began before the selected records.\n"
    if pointers := "".join(_pointers(summary)):
        yield pointers


def _pointers(summary: Plain) -> Iterator[str]:
    timed = [row for row in summary["spans"] + summary["functions"] if row["count"]]
    # Without a time of its own, the slowest lacks the beginning that `explain` needs.
    if timed and not any(row["self_ns"] is None for row in summary.get("slowest", ())[:1]):
        order = max(timed, key=lambda row: row["max_ns"])["slowest_order"]
        yield f"`explain {order}` says where the time of the slowest span or call went.\n"
    for row in () if summary.keys() & {"slowest", "by"} else summary["silences"][:1]:
        if row["thread"] is not None:
            ends = f"{_number('after', row)} {_number('until', row)}"
            yield f"`explain {ends}` says why the longest silence lasted.\n"


def _slowest_tables(summary: Plain) -> Iterator[str]:
    if summary["slowest"]:
        yield _table(_SLOWEST, summary["slowest"], 0)
    elif not summary["spans"] and not summary["functions"]:
        yield "These records hold no spans or calls: FLIGHTREC_SPAN marks one.\n"
    if summary["still_open"]:
        yield _table(_STILL_OPEN, summary["still_open"], 0)


def _group_tables(tables: list[Plain], most: int) -> Iterator[str]:
    for table in tables[: most or None]:
        rows = table["groups"]
        title = _span_name({**table, "name": table["format"].lstrip(">")})
        value = Column(f"ARGUMENT {table['argument']} OF {title}", False, _key("text"))
        if table["is_span"]:
            yield _table([*_duration_columns(rows, _SPREAD), value], rows, most)
        else:
            share = Column("SHARE", True, partial(_share, table["count"]))
            yield _table([_COUNT, share, value], rows, most)
    if more := more_rows(len(tables), most, "more statements"):
        yield more
    if not tables:
        yield "None of these records has that argument.\n"


def _usual_tables(summary: Plain, most: int) -> Iterator[str]:
    span, function = Column("SPAN", False, _span_name), Column("FUNCTION", False, _key("name"))
    for name, columns in (
        ("recorders", _RECORDERS),
        ("sites", _SITES),
        ("threads", _THREADS),
        ("silences", _SILENCES),
        ("spans", [*_duration_columns(summary["spans"], _DURATIONS), span]),
        ("functions", [*_duration_columns(summary["functions"], _DURATIONS), function]),
    ):
        if summary[name]:
            yield _table(columns, summary[name], most)


def _table(columns: Sequence[Column], rows: list[Plain], most: int) -> str:
    cells = [[column.cell(row) for column in columns] for row in rows[: most or None]]
    shown = [["-" if cell is None else str(cell) for cell in row] for row in cells]
    numeric = [index for index, column in enumerate(columns) if column.is_numeric]
    text = aligned([[column.heading for column in columns], *shown], numeric)
    return text + more_rows(len(rows), most)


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
    line = f":{row['line']}" if row["line"] else ""
    return os.path.basename(row["file"]) + line if row["file"] else None


def _span_name(row: Plain) -> str:
    return f"{row['recorder']}: {row['name']}" + (f" ({_place(row)})" if row["file"] else "")


def _counter(name: str) -> Callable[[Plain], object]:
    def cell(row: Plain) -> str | None:
        value = row["counters"].get(name)
        if value is None:
            return None
        return format_duration(value) if name.endswith("-clock") else f"{value:,}"

    return cell


def _number(end: str, row: Plain) -> str:
    return spell_key((row[f"{end}_order"], row[f"{end}_suborder"]))


def _share(whole: int, row: Plain) -> str:
    return f"{row['count'] / whole:.1%}"


def _duration_columns(rows: list[Plain], times: Sequence[str]) -> list[Column]:
    counters = dict.fromkeys(counter for row in rows for counter in row.get("counters", ()))
    unfinished = [Column("UNFINISHED", True, lambda row: row["unfinished"] or None)]
    return [
        _COUNT,
        *unfinished * any(row["unfinished"] for row in rows),
        *(Column(key.upper(), True, _time(f"{key}_ns")) for key in times),
        Column("SLOWEST", True, _key("slowest_order")),
        *(Column(counter.upper(), True, _counter(counter)) for counter in counters),
    ]


_DURATIONS = ("total", "self", "median", "p99", "max")
_SPREAD = ("total", "median", "p90", "p99", "max")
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
    Column("AFTER", True, partial(_number, "after")),
    Column("UNTIL", True, partial(_number, "until")),
    Column("LAST RECORD BEFORE IT", False, lambda row: f"{row['recorder']}: {row['message']}"),
]
_ORDER = Column("ORDER", True, _key("order"))
_SINGLE = [
    Column("THREAD", False, lambda row: f"{row['thread'] or '?'} {row['thread_name'] or ''}"),
    Column(
        "SPAN",
        False,
        lambda row: f"{row['recorder']}: " * (row["kind"] == "span") + row["message"],
    ),
]
_SLOWEST = [
    Column("DURATION", True, _time("duration_ns")),
    Column("SELF", True, _time("self_ns")),
    _ORDER,
    Column("UNTIL", True, _key("end_order")),
    *_SINGLE,
]
_STILL_OPEN = [Column("STILL OPEN AFTER", True, _time("duration_ns")), _ORDER, *_SINGLE]
