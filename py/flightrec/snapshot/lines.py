"""The plain dump of a whole block: each shape's records go through one prepared template."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from flightrec.escaping import escape
from flightrec.output.text import LineStyle, indentation, seconds
from flightrec.snapshot.blocks import Block, Shape
from flightrec.snapshot.columns import interleave


def block_lines(block: Block, decimals: int) -> str:
    numbers = block.numbers
    template = "[%s "
    columns: list[Sequence[Any]] = [numbers["order"]]
    if any(numbers["suborder"]):
        keys = zip(numbers["order"], numbers["suborder"])
        columns = [[f"{order}.{suborder}" if suborder else order for order, suborder in keys]]
    elapsed = numbers["elapsed_ns"]
    if decimals and min(elapsed) >= 0:
        unit, per_second = 10 ** (9 - decimals), 10**decimals
        template += f"%d.%0{decimals}d] "
        columns += [[t // 10**9 for t in elapsed], [t // unit % per_second for t in elapsed]]
    else:
        template += "%s] "
        columns.append([seconds(each, decimals) for each in elapsed])
    if any(numbers["depth"]):
        template += "%s"
        columns.append([indentation(depth, LineStyle.indent) for depth in numbers["depth"]])
    bodies = list(map(_bodies, block.shapes, block.by_shape("error")))
    rows = zip(*columns, interleave(block.tags, bodies))
    return "".join(map((template + "%s\n").__mod__, rows))


def _bodies(shape: Shape, errors: Sequence[int]) -> Iterator[str]:
    """`NAME: message` for each record."""
    name, parsed = escape(shape.origin.name) + ": ", shape.site.parsed
    if not all(map(_is_uniform, shape.args)):
        rows = zip(zip(*shape.args), errors)
        return (name + escape(parsed.render(args, error)) for args, error in rows)
    message, fields = parsed.template(shape.args, escape, errors=errors)
    template = name.replace("%", "%%") + message
    return map(template.__mod__, zip(*fields)) if fields else repeat(template % ())


def _is_uniform(column: Sequence[object]) -> bool:
    """`Format.template` takes a column that starts with a number to be so throughout."""
    return type(column[0]) not in (int, float) or len(set(map(type, column))) == 1
