"""Records as CSV, with the columns of the JSON form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from flightrec.history.model import Record
from flightrec.output.json_lines import (
    Names,
    encoded,
    joined_fields,
    keys,
    rfc3339,
    seconds,
    valid_text,
)

HEADER = (
    "order,time,elapsed,recorder,suborder,uncertainty_ns,host,fields,"
    "pid,thread,file,line,function,format,args,message\n"
)

_NUMBER = re.compile(r"\s*[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[-=+@\uff1d\uff0b\uff0d\uff20]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def text_cell(text: str | None) -> str:
    """A cell that no spreadsheet runs: an apostrophe goes before what looks like a formula."""
    if not text:
        return ""
    text = valid_text(text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def record_rows(records: Iterable[Record], names: Names) -> Iterator[str]:
    """One row for each record, without the header. A site's cells are made once."""
    by_site: dict[object, tuple[str, str, str, Sequence[str]]] = {}
    for record in records:
        order, suborder, time_ns, elapsed_ns, uncertainty, origin, site, thread = record[:8]
        known = by_site.get((origin, site))
        if known is None:
            known = by_site[origin, site] = _site_cells(record, names)
        recorder, host, place, labels = known
        args = [str(value) if type(value) is int else encoded(value) for value in record.args]
        fields = _quoted(f"{{{joined_fields(labels, args)}}}") if labels else "{}"
        listed = ", ".join(args).replace('"', '""')
        pid = origin.process.pid_at(order)
        yield (
            f"{order},{'' if time_ns is None else rfc3339(time_ns)},{seconds(elapsed_ns)},"
            f"{recorder},{suborder},{'' if uncertainty is None else uncertainty},{host},{fields},"
            f"{'' if pid is None else pid},{'' if thread is None else thread},{place},"
            f'"[{listed}]",{text_cell(record.message)}\n'
        )


def _site_cells(record: Record, names: Names) -> tuple[str, str, str, Sequence[str]]:
    line = None if record.line is None else str(record.line)
    place = ",".join(map(text_cell, (record.file, line, record.function, record.format)))
    return text_cell(record.recorder), text_cell(record.host), place, keys(record, names)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
