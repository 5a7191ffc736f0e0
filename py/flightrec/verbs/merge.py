"""Make one timeline from many processes and hosts.

A SOURCE is a core, snapshot, ring file, spool, directory of ring files, process id or text log.
Each line is labelled HOST PROGRAM.PID, or with its log. Each process keeps its own order; processes
of one boot are aligned by their common counter, and hosts and logs by wall clock. What a child
inherited at fork appears once, and a rotated log's files are one log. A source that cannot be read
is reported, the rest are merged, and the exit status is 1.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.host import Host
from flightrec.commands.parser import SOURCE_FLAGS, TIMEZONE_FLAG
from flightrec.commands.printing import (
    FILE_FLAG,
    LINE_FLAGS,
    note_losses,
    output_path,
    print_selection,
)
from flightrec.commands.progress import Progress
from flightrec.commands.selecting import (
    SELECTING_FLAGS,
    around_thread_states,
    selection_from,
)
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.report.exports import Timeline, format_names, write_export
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
    _check_output(arguments.output, arguments.operands)
    with Progress(host, "opening") as progress:
        gatherer = Gatherer(host.note, host.exe, host.sysroot, progress.update, host.logs)
        found = gatherer.gather(arguments.operands)
    if not found:
        raise FlightrecError("none of the sources can be read, so there is nothing to merge")
    rings = (each.process.ring_file for _, each in found)
    _check_output(arguments.output, [*gatherer.paths, *filter(None, rings)])
    offsets = Offsets(arguments.offset)
    with MergedHistory(found, offsets.of) as history:
        offsets.check_used(history)
        selection = selection_from(host, history, arguments, arguments.recorder)
        _write(host, history, selection, arguments)
        note_losses(host, history, selection)
        for note in history.notes:  # counting may have added one
            host.note(note)
    return 1 if gatherer.failures else 0


def _check_output(path: str | None, sources: Sequence[str]) -> None:
    if path and os.path.exists(path := os.path.expanduser(path)):
        for source in filter(os.path.exists, sources):
            if any(os.path.samefile(source, p) for p in (path, os.path.dirname(path) or ".")):
                raise FlightrecError(
                    f"{path} is being read, and would be lost: choose another name"
                )


def _write(host: Host, history: History, selection: Selection, arguments: SimpleNamespace) -> None:
    path = "/dev/stdout" if arguments.output == "-" else arguments.output
    if arguments.format in _PRINTED:
        print_selection(host, history, selection, arguments)
    elif arguments.format == "snapshot":
        from flightrec.stores.snapshot import write_snapshot

        write_snapshot(path, history, selection.records(history), selection.names)
    elif arguments.format == "parquet":
        from flightrec.report.exports.parquet import write_dataset

        write_dataset(arguments.output, selection.records(history), selection.names)
    else:
        from flightrec.report.analysis.naming import AddressNames
        from flightrec.report.analysis.spans import records_with_ends
        from flightrec.report.analysis.state_changes import state_changes

        selection = around_thread_states(history, selection)
        states = state_changes(history, selection)
        records = history.on_one_clock(records_with_ends(selection, history))
        with AddressNames(host.exe, host.sysroot) as names, output_path(host, path) as temporary:
            timeline = Timeline(records, names, selection.names, merged=True, states=states)
            write_export(arguments.format, temporary, timeline)
            for note in names.notes():
                host.note(note)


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
