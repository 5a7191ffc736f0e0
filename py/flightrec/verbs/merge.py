"""Make one timeline from many processes and hosts.

A SOURCE is a core, snapshot, ring file, spool, directory of ring files, process id or text log.
Each line is labelled HOST PROGRAM.PID, or with its log. Each process keeps its own order; processes
of one boot are aligned by their common counter, and hosts and logs by wall clock. What a child
inherited at fork appears once, and a rotated log's files are one log. A source that cannot be read
is reported, the rest are merged, and the exit status is 1.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.files import spare_inputs
from flightrec.commands.host import Host
from flightrec.commands.parser import SOURCE_FLAGS, TIMEZONE_FLAG
from flightrec.commands.printing import (
    FILE_FLAG,
    LINE_FLAGS,
    note_losses,
    print_selection,
)
from flightrec.commands.progress import Progress
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.report.exports import format_names
from flightrec.verbs._exporting import binary_output, export
from flightrec.verbs._offsets import OFFSET_FLAG, Offsets

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.selection import Selection

_PRINTED = ("text", "json", "csv")


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.sources._gathering import Gatherer
    from flightrec.stores.merging.timeline import MergedHistory

    if arguments.format not in _PRINTED and arguments.output is None:
        raise UsageError(f"--format {arguments.format} needs a file to write: give -o FILE")
    spare_inputs(arguments.output or "", arguments.operands)
    with Progress(host, "opening") as progress:
        gatherer = Gatherer(host.note, host.exe, host.sysroot, progress.update, host.logs)
        found = gatherer.gather(arguments.operands)
    if not found:
        raise FlightrecError("none of the sources can be read, so there is nothing to merge")
    rings = (each.process.ring_file for _, each in found)
    spare_inputs(arguments.output or "", [*gatherer.paths, *filter(None, rings)])
    offsets = Offsets(arguments.offset)
    with MergedHistory(found, offsets.of) as history:
        offsets.check_used(history)
        selection = selection_from(host, history, arguments, arguments.recorder)
        _write(host, history, selection, arguments)
        note_losses(host, history, selection)
        for note in history.notes:  # counting may have added one
            host.note(note)
    return 1 if gatherer.failures else 0


def _write(host: Host, history: History, selection: Selection, arguments: SimpleNamespace) -> None:
    if arguments.format in _PRINTED:
        print_selection(host, history, selection, arguments)
    elif arguments.format == "snapshot":
        from flightrec.stores.snapshot import write_snapshot

        path = binary_output(arguments.output)
        write_snapshot(path, history, selection.records(history), selection.names)
    else:
        export(host, history, selection, arguments.format, arguments.output, merged=True)


VERB = Verb(
    run,
    Operands("SOURCE...", 1, None, Completes.FILES),
    (
        OFFSET_FLAG,
        Flag(("--recorder",), "only these recorders; may be repeated", "PATTERN", repeats=True),
        *SELECTING_FLAGS,
        *LINE_FLAGS,
        Flag(
            ("--format",),
            "lines of text, JSON, CSV, a snapshot, or a format of `export`",
            "FORMAT",
            choices=(*_PRINTED, "snapshot", *format_names()),
            default="text",
        ),
        FILE_FLAG,
        TIMEZONE_FLAG,
        *SOURCE_FLAGS,
    ),
    examples=(
        ("server.core rings/ 4711", "a core, a directory of ring files and a running process"),
        ("a.frec b.frec --offset db2=-1.5s --abstime", "the clock of host db2 was 1.5 s ahead"),
        ("core app.log* --log-zone Europe/Paris", "with a rotated log whose times have no zone"),
        ("cores/* --format perfetto -o all.json", "for ui.perfetto.dev"),
        ("rings/ --format snapshot -o all.frec", "one file for a bug report"),
    ),
    where=Where.SHELL,
    reports=True,
)
