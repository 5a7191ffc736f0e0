"""The plain dump: a whole batch of records goes through one prepared template."""

from __future__ import annotations

from collections.abc import Iterator

from flightrec.base.escaping import escape
from flightrec.history.batches import Batch, Column, Round
from flightrec.report.output.text import LineStyle, indentation, seconds

#: Python pads with zeros slowly. So decimals get a leading 1, and this, which no escaped text
#: holds, becomes the point at the end.
_POINT = "\x001"


def plain_text(taken: Round, decimals: int) -> str:
    """The lines that `LineStyle(decimals=decimals)` makes."""
    return "".join(taken.in_order(lambda batch: _lines(batch, decimals))).replace(_POINT, ".")


def _lines(batch: Batch, decimals: int) -> Iterator[str]:
    template = "[%d"
    columns: list[Column] = [batch.orders]
    if suborders := batch.suborders:
        template += "%s"
        columns.append([f".{each}" if each else "" for each in suborders])
    template += " " + _seconds(batch, decimals, columns) + "] "
    if depths := batch.unless_zero("depth"):
        template += "%s"
        indents = {depth: indentation(depth, LineStyle.indent) for depth in set(depths)}
        columns.append(list(map(indents.__getitem__, depths)))
    message, values = batch.template(escape)
    template += f"{escape(batch.origin.name).replace('%', '%%')}: {message}\n"
    return map(template.__mod__, zip(*columns, *values))


def _seconds(batch: Batch, decimals: int, columns: list[Column]) -> str:
    """The template for the elapsed time; its values are added to `columns`."""
    unit, per_second = 10 ** (9 - decimals), 10**decimals
    first, last = (each // 10**9 for each in batch.elapsed_range())
    if first < 0 or not decimals:
        columns.append([seconds(each, decimals) for each in batch.elapsed_ns])
        return "%s"
    if first == last:
        columns.append(batch.elapsed_in(unit, (1 - first) * per_second))
        return f"{first}{_POINT[0]}%d"
    counts = batch.elapsed_in(unit, 0)
    columns.append([count // per_second for count in counts])
    columns.append([count % per_second + per_second for count in counts])
    return f"%d{_POINT[0]}%d"
