"""The plain dump: a whole group of records goes through one prepared template."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

from flightrec.history.values import Value
from flightrec.layout.v1 import structs
from flightrec.layout.v1.clock import Clock
from flightrec.layout.v1.groups import Group
from flightrec.output.escape import escape

_INDENT_MODULUS = 20


class Lines(NamedTuple):
    """A group's lines, and their places in the history."""

    orders: Sequence[int]
    suborders: Sequence[int] | None
    texts: Sequence[str]


def group_lines(
    group: Group,
    name: str,
    args: Sequence[Sequence[Value]],
    ticks: Sequence[int],
    clock: Clock,
    decimals: int,
) -> Lines:
    stored, suborders = group.stored, group.suborders
    template = "[%d"
    columns: list[Sequence[Any]] = [group.orders]
    if suborders:
        template += ".%d"
        columns.append(suborders)
    template += " " + _seconds(ticks, clock, decimals, columns) + "] "
    if group.is_indented:
        template += "%s"
        columns.append([_indentation(tag >> structs.THREAD_BITS) for tag in group.field("thread")])
    message, values = stored.site.parsed.template(
        args, escape, kinds=stored.kinds, errors=group.errors
    )
    template += f"{escape(name).replace('%', '%%')}: {message}\n"
    return Lines(group.orders, suborders, list(map(template.__mod__, zip(*columns, *values))))


def _indentation(depth: int) -> str:
    laps, spaces = divmod(depth, _INDENT_MODULUS)
    return (f"({laps})" if laps else "") + " " * spaces


def _seconds(
    ticks: Sequence[int], clock: Clock, decimals: int, columns: list[Sequence[Any]]
) -> str:
    """The template for the elapsed time; its values are added to `columns`."""
    unit, per_second = 10 ** (9 - decimals), 10**decimals
    least, most = min(ticks), max(ticks)
    segment = clock.covering(least, most)
    if segment is None:
        counts = [elapsed // unit for elapsed in clock.times(ticks).elapsed_ns]
    else:
        rate, divisor = segment.rate, unit << 32
        base = (segment.wall_ns - segment.origin_ns << 32) - segment.ticks * rate
        first, last = ((each * rate + base) // divisor // per_second for each in (least, most))
        if first == last and decimals:
            base -= first * per_second * divisor
            columns.append([(each * rate + base) // divisor for each in ticks])
            return f"{first}.%0{decimals}d"
        counts = [(each * rate + base) // divisor for each in ticks]
    if not decimals:
        columns.append(counts)
        return "%d"
    columns += zip(*map(divmod, counts, repeat(per_second)))
    return f"%d.%0{decimals}d"


def in_order(groups: Sequence[Lines]) -> str:
    """The lines of one round as one text."""
    if len(groups) == 1:
        return "".join(groups[0].texts)
    if any(each.suborders for each in groups):
        keyed = (zip(each.orders, each.suborders or repeat(0), each.texts) for each in groups)
        return "".join(text for *_, text in sorted(row for rows in keyed for row in rows))
    by_order: dict[int, str] = {}
    for each in groups:
        by_order.update(zip(each.orders, each.texts))
    return "".join(map(by_order.__getitem__, sorted(by_order)))
