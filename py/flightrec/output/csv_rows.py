"""Records as CSV, with the columns of the JSON form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from flightrec.history.model import Record
from flightrec.output.json_lines import Names, SiteText, encoded_parts, valid_text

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
    """One row for each record, without the header."""
    for record, site, moment, elapsed, pid, fields, args in encoded_parts(records, names, _site):
        uncertainty, thread = record.uncertainty_ns, record.thread
        yield (
            f"{record.order},{moment},{elapsed},{site.recorder},{record.suborder},"
            f"{'' if uncertainty is None else uncertainty},{site.host},"
            f"{fields if fields == '{}' else _quoted(fields)},{'' if pid is None else pid},"
            f"{'' if thread is None else thread},{site.place},{_quoted(args)},"
            f"{text_cell(record.message)}\n"
        )


def _site(record: Record) -> SiteText:
    line = None if record.line is None else str(record.line)
    place = ",".join(map(text_cell, (record.file, line, record.function, record.format)))
    return SiteText(text_cell(record.recorder), text_cell(record.host), place)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
