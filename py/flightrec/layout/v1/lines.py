"""The plain dump: a whole group of records goes through one prepared template."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

from flightrec.escaping import escape
from flightrec.layout.v1 import structs
from flightrec.layout.v1.clock import Clock
from flightrec.layout.v1.groups import Group
from flightrec.values import Value

_INDENT_MODULUS = 20
#: Python pads with zeros slowly. So decimals get a leading 1, and this, which no escaped text
#: holds, becomes the point at the end.
_POINT = "\x001"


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
        # Dividing by multiplying, with so many bits that the rounding never reaches the result.
        divisor = unit << 32
        shift = (divisor * (most - least + 2)).bit_length()
        start = (segment.wall_ns - segment.origin_ns << 32) + (least - segment.ticks) * segment.rate
        factor = -(-(segment.rate << shift) // divisor)
        base = -(-(start << shift) // divisor) - least * factor
        first, last = ((each * factor + base >> shift) // per_second for each in (least, most))
        if first == last and decimals:
            base -= (first - 1) * per_second << shift
            columns.append([each * factor + base >> shift for each in ticks])
            return f"{first}{_POINT[0]}%d"
        counts = [each * factor + base >> shift for each in ticks]
    if not decimals:
        columns.append(counts)
        return "%d"
    columns.append([count // per_second for count in counts])
    columns.append([count % per_second + per_second for count in counts])
    return f"%d{_POINT[0]}%d"


def in_order(groups: Sequence[Lines]) -> str:
    """The lines of one round as one text."""
    digits = {len(str(each.orders[end])) for each in groups for end in (0, -1)}
    if len(digits) == 1 and not any(each.suborders for each in groups):
        texts: list[str] = []
        for each in groups:
            texts += each.texts
        texts.sort()  # they start with their numbers
    else:
        keyed = (zip(each.orders, each.suborders or repeat(0), each.texts) for each in groups)
        texts = [text for *_, text in sorted(row for rows in keyed for row in rows)]
    return "".join(texts).replace(_POINT, ".")
