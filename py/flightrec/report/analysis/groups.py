"""Each statement's records and spans, grouped by the value of one argument."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from flightrec.base.values import Value
from flightrec.history.batches import Batch
from flightrec.history.model import Record, RecorderInfo, Site
from flightrec.history.selection import Names
from flightrec.history.spans import is_call_site
from flightrec.report.output.json_lines import Plain, plain_value

#: An argument that is never the same twice must not fill the memory.
MOST_VALUES = 100_000
_OTHERS = object()


class Statement(NamedTuple):
    """One place in the source has a site in each process, template instance and inlining file."""

    recorder: str
    file: str | None
    line: int | None
    function: str | None
    format: str


def statement_of(origin: RecorderInfo, site: Site) -> Statement:
    return Statement(origin.name, site.file, site.line, site.function, site.mark + site.format)


def percentiles(counts: Mapping[int, int]) -> Plain:
    """From how often each length occurs. Lengths repeat, so that leaves little to sort."""
    lengths = sorted(counts)
    if not lengths:
        return {"median_ns": None, "p90_ns": None, "p99_ns": None}
    ranks = list(accumulate(map(counts.__getitem__, lengths)))
    count = ranks[-1]

    def at(rank: int) -> int:
        return lengths[bisect_left(ranks, rank)]

    return {
        "median_ns": (at((count + 1) // 2) + at(count // 2 + 1)) // 2,
        **{f"p{share}_ns": at((share * count + 99) // 100) for share in (90, 99)},
    }


class _Group:
    __slots__ = ("count", "each_ns", "slowest")

    def __init__(self) -> None:
        self.count = 0
        self.each_ns = array("d")
        self.slowest = -1, 0  # the order is negated, so that the first wins


class _Table(dict[object, _Group]):
    """One statement's groups."""

    def __init__(self, site: Site, position: int) -> None:
        super().__init__()
        self.site, self.position = site, position


class Groups:
    """`argument` is a position from 1, or a name that recorders give to one."""

    def __init__(self, argument: int | str, names: Names) -> None:
        self._argument, self._names = argument, names
        self._tables: dict[Statement, _Table] = {}
        self._room = MOST_VALUES

    def add_records(self, batch: Batch) -> None:
        if (table := self._table(batch.origin, batch.site, len(batch.args))) is not None:
            for value, count in Counter(batch.args[table.position]).items():
                self._group(table, value).count += count

    def add_span(self, begin: Record, took_ns: int) -> None:
        if (table := self._table(begin.origin, begin.site, len(begin.args))) is not None:
            self._add(table, begin.args[table.position], took_ns, begin.order)

    def add_spans(self, begins: Batch, rows: Sequence[int], took_ns: Sequence[int]) -> None:
        if (table := self._table(begins.origin, begins.site, len(begins.args))) is not None:
            values, orders = begins.args[table.position], begins.orders
            for row, each_ns in zip(rows, took_ns):
                self._add(table, values[row], each_ns, orders[row])

    def summary(self) -> list[Plain]:
        """Spans first. A statement's groups go by their total time, or else by their count."""
        tables = [_table_summary(*each) for each in self._tables.items()]
        return sorted(tables, key=lambda table: (not table["is_span"], -table["count"]))

    def _add(self, table: _Table, value: Value, took_ns: int, order: int) -> None:
        group = table.get(value) or self._group(table, value)
        group.each_ns.append(took_ns)
        if took_ns >= group.slowest[0]:
            group.slowest = max(group.slowest, (took_ns, -order))

    def _group(self, table: _Table, value: Value) -> _Group:
        key: object = value if value == value else _NAN
        if key not in table and self._room <= 0:
            key = _OTHERS
        if key not in table:
            table[key] = _Group()
            self._room -= 1
        return table[key]

    def _table(self, origin: RecorderInfo, site: Site, arguments: int) -> _Table | None:
        if isinstance(self._argument, int):
            position = self._argument - 1
        elif self._argument in (labels := self._names.get(origin.name, ())):
            position = labels.index(self._argument)
        else:
            return None
        if position >= arguments or is_call_site(site):
            return None
        return self._tables.setdefault(statement_of(origin, site), _Table(site, position))


_NAN = float("nan")


def _table_summary(statement: Statement, table: _Table) -> Plain:
    is_span = table.site.mark == ">"
    groups = []
    for value, group in table.items():
        row = {**_described(table, value), "count": group.count}
        if is_span:
            finished = len(group.each_ns)
            row |= {
                "count": finished,
                "unfinished": group.count - finished,
                "total_ns": int(sum(group.each_ns)),
                **percentiles(Counter(map(int, group.each_ns))),
                "max_ns": group.slowest[0] if finished else None,
                "slowest_order": -group.slowest[1] if finished else None,
            }
        groups.append(row)
    groups.sort(key=lambda row: (-row.get("total_ns", 0), -row["count"], row["text"]))
    return {
        **statement._asdict(),
        "argument": table.position + 1,
        "is_span": is_span,
        "count": sum(row["count"] for row in groups),
        "groups": groups,
    }


def _described(table: _Table, value: Any) -> Plain:
    """The value as JSON has it, and as the message shows it."""
    if value is _OTHERS:
        return {"value": None, "text": f"(values beyond the first {MOST_VALUES:,})"}
    plain = plain_value(value)
    conversion = table.site.parsed.conversion_of(table.position)
    # A precision would make different values look the same.
    if conversion and not conversion.has_star and not isinstance(value, (float, str)):
        padded = conversion.render([value] * (table.position + 1))
        text = padded.strip() or padded.strip(" ") or padded[:1]
    elif isinstance(value, float) and value == 0:
        plain, text = 0.0, "0.0"  # the group of both zeros, whichever came first
    else:
        text = str(value if isinstance(value, str) else plain)
    # In a table, blanks at either end could not be seen.
    return {"value": plain, "text": text if text and text == text.strip() else f'"{text}"'}
