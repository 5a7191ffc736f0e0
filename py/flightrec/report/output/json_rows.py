"""A batch of records as lines of JSON, each with the values of `record_object`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache

from flightrec.base.levels import level_name
from flightrec.history.batches import Batch
from flightrec.history.model import Site
from flightrec.report.output import cells
from flightrec.report.output.json_lines import Names, valid_text


def json_rows(batch: Batch, names: Names) -> Iterator[str]:
    fields, args = cells.arguments(batch, names)

    def number(field: str) -> tuple[cells.Piece, ...]:
        return f', "{field}": ', cells.numbers(batch.column(field), "null")

    return cells.lines_of(
        (
            *('{"order": ', cells.orders(batch)),
            *(', "time": ', *cells.moments(batch, '"', "null")),
            *(', "elapsed": ', *cells.elapsed(batch)),
            *(', "recorder": ', _string(batch.origin.name)),
            *number("suborder"),
            *number("uncertainty_ns"),
            *(', "host": ', _string(batch.origin.process.host)),
            *(', "fields": ', *fields),
            *(', "pid": ', cells.numbers(cells.pids(batch), "null")),
            *_namesakes(batch),
            *number("thread"),
            _place(batch.site),
            *(', "args": ', *args),
            *(', "message": ', cells.strings(batch.messages())),
            f', "level": {_string(level_name(batch.site.level))}}}\n',
        )
    )


def _namesakes(batch: Batch) -> list[cells.Piece]:
    numbers = batch.origin.process.namesakes
    if not numbers:
        return []
    keys = [f', "namesake": {numbers[p]}' if p in numbers else "" for p in cells.pids(batch)]
    return [keys if len(keys) > 1 else keys[0]]


@lru_cache(maxsize=4096)
def _string(text: str | None) -> str:
    return json.dumps(text and valid_text(text))


@lru_cache(maxsize=4096)
def _place(site: Site) -> str:
    return (
        f', "file": {_string(site.file)}, "line": {json.dumps(site.line)}, '
        f'"function": {_string(site.function)}, "format": {_string(site.mark + site.format)}'
    )
