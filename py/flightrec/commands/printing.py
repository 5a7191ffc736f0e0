"""The flags that shape output, and the printing of records by them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

from flightrec.commands.converters import count
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.batches import Round
    from flightrec.history.model import Record
    from flightrec.history.selection import Names, Selection
    from flightrec.report.output.text import LineStyle

#: Few enough to stay in the cache while they are joined, encoded and written.
_ROWS_PER_WRITE = 256

FILE_FLAG = Flag(("-o", "--output"), "write to this file", "FILE", completes=Completes.FILES)
FORMAT_FLAG = Flag(
    ("--format",),
    "lines of text, a JSON object a line, or CSV",
    "FORMAT",
    choices=("text", "json", "csv"),
    default="text",
)
#: For verbs that print a report, not records.
REPORT_FORMAT_FLAG = Flag(
    ("--format",), "text, or JSON for scripts", "FORMAT", choices=("text", "json"), default="text"
)
LINE_FLAGS = (
    Flag(("--location",), "show each record's file and line"),
    Flag(("--function",), "show each record's function"),
    Flag(("--threads",), "show each record's thread"),
    Flag(("--abstime",), "show each record's time of day"),
)
OUTPUT_FLAGS = (*LINE_FLAGS, FORMAT_FLAG, FILE_FLAG)


def top_flag(default: int) -> Flag:
    does = f"rows in each table of the text, {default} at first; 0 for all"
    return Flag(("--top",), does, "N", count, default=default)


class Output(NamedTuple):
    """Where results go."""

    write: Callable[[str], object]
    terminal: bool = False
    colour: bool = False


def output_path(host: Host, path: str) -> AbstractContextManager[str]:
    """For binary files and libraries: a path to write, which becomes `path` on success."""
    from flightrec.base.files import replacing

    return replacing(path, host.inputs())


@contextmanager
def open_output(host: Host, path: str | None, *, growing: bool = False) -> Iterator[Output]:
    """The text file of -o; for None or "-", the host.

    The file appears only when it is complete, unless it is `growing` line by line.
    """
    if path is None or path == "-":
        yield Output(host.write, host.terminal, host.colour)
        return
    with ExitStack() as draft:
        name = draft.enter_context(output_path(host, path))
        if growing:
            draft.close()
            name = os.path.expanduser(path)
        # Appending leaves what /dev/stdout already holds; any other file here is new.
        with open(name, "a", 1 if growing else -1, "utf-8", "backslashreplace", "") as file:
            yield Output(file.write)


def line_style(history: History, arguments: SimpleNamespace) -> LineStyle:
    """The target's display tweaks, with the fields that LINE_FLAGS add."""
    from flightrec.base.times.zones import zone_named
    from flightrec.report.output.text import LineStyle

    given = vars(arguments).get
    return LineStyle.of(
        history,
        location=bool(given("location")),
        function=bool(given("function")),
        threads=bool(given("threads")),
        abstime=bool(given("abstime")),
        zone=zone_named(given("timezone")),
    )


class RecordWriter:
    """Writes records in the format that the flags ask for, in as many batches as they come."""

    def __init__(
        self, output: Output, history: History, arguments: SimpleNamespace, names: Names
    ) -> None:
        self._output = output
        self._names = names
        self._format = getattr(arguments, "format", None) or "text"
        self.style = line_style(history, arguments)
        if self._format == "csv":
            from flightrec.report.output.csv_rows import HEADER

            output.write(HEADER)

    def write(self, records: Iterable[Record]) -> None:
        from flightrec.history.batches import rounds_of

        self.write_rounds(rounds_of(records))

    def write_rounds(self, rounds: Iterable[Round]) -> None:
        for taken in rounds:
            for part in taken.printable_parts():
                if self._format == "text":
                    self._output.write(self._text(part))
                else:
                    self._write_rows(part)

    def _text(self, taken: Round) -> str:
        text = self.style.text(taken)
        if self._output.colour:
            from flightrec.report.output.lexer import colour

            return colour(text)
        return text

    def _write_rows(self, taken: Round) -> None:
        from flightrec.base.escaping import escape
        from flightrec.report.output.csv_rows import csv_rows
        from flightrec.report.output.json_rows import json_rows

        rows_of = json_rows if self._format == "json" else csv_rows
        rows = taken.in_order(lambda batch: rows_of(batch, self._names))
        if self._format == "csv" and self._output.terminal:
            rows = [escape(row[:-1]) + "\n" for row in rows]
        for start in range(0, len(rows), _ROWS_PER_WRITE):
            self._output.write("".join(rows[start : start + _ROWS_PER_WRITE]))


def print_records(
    host: Host,
    history: History,
    records: Iterable[Record],
    arguments: SimpleNamespace,
    names: Names | None = None,
) -> None:
    """Print records as the verb's OUTPUT_FLAGS say; it may have only some of them."""
    from flightrec.history.selection import argument_names

    if names is None:
        names = argument_names(history, host.session.names, getattr(arguments, "names", ()))
    with open_output(host, getattr(arguments, "output", None)) as output:
        RecordWriter(output, history, arguments, names).write(records)


def print_selection(
    host: Host, history: History, selection: Selection, arguments: SimpleNamespace
) -> None:
    """Like `print_records`, but in bulk."""
    from flightrec.report.analysis.bulk import collector_paused

    with open_output(host, arguments.output) as output, collector_paused():
        writer = RecordWriter(output, history, arguments, selection.names)
        writer.write_rounds(selection.rounds(history))


def note_losses(host: Host, history: History, selection: Selection, *earlier: str) -> None:
    """After any `earlier` notes, say what the selected recorders have lost."""
    from flightrec.history.losses import describe_losses

    losses = describe_losses(history, selection.window.recorders or history.recorders)
    for note in filter(None, (*earlier, losses)):
        host.note(note)


def tell(host: Host, text: str, arguments: SimpleNamespace) -> None:
    """A sentence that goes with records. Beside JSON or CSV, it is a note."""
    if arguments.format == "text":
        host.write(text + "\n")
    else:
        host.note(text)
