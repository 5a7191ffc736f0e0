"""Records as CSV, with the columns of the JSON form."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

from flightrec.base.levels import level_name
from flightrec.history.batches import Batch
from flightrec.history.model import Site
from flightrec.report.output import cells
from flightrec.report.output.cells import Piece
from flightrec.report.output.json_lines import Names, valid_text

HEADER = (
    "order,time,elapsed,recorder,suborder,uncertainty_ns,host,fields,"
    "pid,thread,file,line,function,format,args,message,level\n"
)

_NUMBER = re.compile(r"\s*[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[-=+@\uff1d\uff0b\uff0d\uff20]")
_SEPARATORS = '",;\t\r\n'
_NEEDS_QUOTES = re.compile(f"[{_SEPARATORS}]")


def without_formula(text: str) -> str:
    """What no spreadsheet runs: an apostrophe goes before what looks like a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def text_cell(text: str | None) -> str:
    if not text:
        return ""
    text = without_formula(valid_text(text))
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def csv_rows(batch: Batch, names: Names) -> Iterator[str]:
    """One row for each record, without the header."""
    fields, args = cells.arguments(batch, names)
    origin = batch.origin

    def number(field: str) -> tuple[Piece, str]:
        return cells.numbers(batch.column(field), ""), ","

    return cells.lines_of(
        (
            *(cells.orders(batch), ","),
            *(*cells.moments(batch, "", ""), ","),
            *(*cells.elapsed(batch), ","),
            *(text_cell(origin.name), ","),
            *number("suborder"),
            *number("uncertainty_ns"),
            *(text_cell(origin.process.host), ","),
            *(*(fields if fields == ["{", "}"] else _quoted_pieces(fields)), ","),
            *(cells.numbers(cells.pids(batch), ""), ","),
            *number("thread"),
            *(_place(batch.site), ","),
            *(*_quoted_pieces(args), ","),
            *(*_messages(batch), ","),
            f"{level_name(batch.site.level) or ''}\n",
        )
    )


@lru_cache(maxsize=4096)
def _place(site: Site) -> str:
    line = None if site.line is None else str(site.line)
    return ",".join(map(text_cell, (site.file, line, site.function, site.mark + site.format)))


def _messages(batch: Batch) -> Sequence[Piece]:
    """As `text_cell` makes them. The format's own words often settle that for all at once."""
    messages, pieces = list(cells.valid_texts(batch.messages())), batch.site.parsed.pieces
    starts_with_word = pieces and isinstance(pieces[0], str) and pieces[0][0].isalnum()
    if starts_with_word or not any(map(_FORMULA.match, messages)):
        if any(isinstance(piece, str) and _NEEDS_QUOTES.search(piece) for piece in pieces):
            return _quoted_pieces([messages])
        if not any(map("".join(messages).__contains__, _SEPARATORS)):
            return [messages]
    return [list(map(text_cell, messages))]


def _quoted_pieces(pieces: Sequence[Piece]) -> list[Piece]:
    def doubled(piece: Piece) -> Piece:
        if isinstance(piece, str):
            return piece.replace('"', '""')
        if '"' not in "".join(piece):
            return piece
        return list(map(str.replace, piece, repeat('"'), repeat('""')))

    return ['"', *map(doubled, pieces), '"']


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
