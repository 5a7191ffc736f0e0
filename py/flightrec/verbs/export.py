"""Write the history in another tool's format.

perfetto is JSON for ui.perfetto.dev: records, spans, calls, lock waits, wake-up arrows and
channels, on named threads. paje is for ViTE and pj_dump: it adds a row for each mutex, condition
variable, barrier and semaphore. Named arguments become channels. parquet is a partitioned dataset,
a directory, for DuckDB, Dask and pandas. After `flightrec run --kernel`, the first two show when
each thread was running, preempted or blocked.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import UsageError
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, note_losses, output_path
from flightrec.commands.selecting import SELECTING_FLAGS, around_thread_states, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb
from flightrec.report.exports import Timeline, format_names, write_export

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Record
    from flightrec.history.selection import Selection

_BY_EXTENSION = {"json": "perfetto", "trace": "paje"}


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.analysis.state_changes import state_changes

    format_name = _chosen_format(arguments)
    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    if format_name == "parquet":
        _export_dataset(host, history, selection, arguments.output)
        return
    selection = around_thread_states(history, selection)
    records, locks_known_from = _records(history, selection)
    path = "/dev/stdout" if arguments.output == "-" else arguments.output
    with AddressNames(host.exe, host.sysroot) as names, output_path(host, path) as temporary:
        timeline = Timeline(
            history.on_one_clock(records),
            names,
            selection.names,
            merged=len({each.process.identity for each in history.recorders}) > 1,
            locks_known_from=locks_known_from,
            thread_states=not arguments.mask_threads,
            thread_attributes=arguments.display_all,
            states=state_changes(history, selection),
        )
        write_export(format_name, temporary, timeline)
        note_losses(host, history, selection, *names.notes())


def _export_dataset(host: Host, history: History, selection: Selection, path: str) -> None:
    from flightrec.commands.handoff import run_installed
    from flightrec.report.exports.parquet import write_dataset

    records = selection.records(history)
    if host.name != "shell":  # pyarrow is compiled, and for another Python
        arguments = ["--format", "parquet", "-o", path]
        run_installed(host, history, "export", arguments, records, selection.names)
        return
    write_dataset(path, records, selection.names)
    note_losses(host, history, selection)


def _chosen_format(arguments: SimpleNamespace) -> str:
    if arguments.output is None:
        raise UsageError("export needs a file to write: give -o FILE")
    extension = arguments.output.rpartition(".")[2].lower()
    chosen: str = arguments.format or _BY_EXTENSION.get(extension, extension)
    if chosen not in format_names():
        raise UsageError(f"export needs a format: give --format {'|'.join(format_names())}")
    if arguments.display_all and arguments.mask_threads:
        raise UsageError("-d shows what -m masks: give only one of them")
    if (arguments.display_all or arguments.mask_threads) and chosen != "paje":
        raise UsageError("-d and -m are for --format paje only")
    return chosen


def _records(history: History, selection: Selection) -> tuple[Iterator[Record], int]:
    """The records, and the order from which lock records are complete.

    Holds and waits that still last are put back where the ring has lost them.
    """
    from flightrec.history.base import Window
    from flightrec.report.analysis.lock_tables import lock_tables
    from flightrec.report.analysis.operations import belongs_to_thread_tracer, overwritten_uses
    from flightrec.report.analysis.spans import records_with_ends

    records, window = records_with_ends(selection, history), selection.window
    chosen = window.recorders or history.recorders
    rings = [each for each in chosen if each.name == "locks" and belongs_to_thread_tracer(each)]
    rings = [each for each in rings if history.tally(each).overwritten > 0]
    if len(rings) != 1:
        return records, 0
    oldest = history.oldest(Window(rings))
    if oldest is None or selection.tail is not None:
        return records, oldest.order if oldest else 0
    restored = [
        record
        for record in selection.filtered(
            overwritten_uses(lock_tables(history), rings[0], oldest.order), history
        )
        if (window.first or record.key) <= record.key <= (window.last or record.key)
    ]
    return chain(_inserted(restored, records), records), oldest.order


def _inserted(few: list[Record], many: Iterator[Record]) -> Iterator[Record]:
    """Both in order, until `few` are used up; the rest stays in `many`."""
    few = few[::-1]
    while few and (record := next(many, None)):
        while few and few[-1].key < record.key:
            yield few.pop()
        yield record
    yield from reversed(few)


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        Flag(("--format",), "for which tool; else as FILE ends", "FORMAT", choices=format_names()),
        FILE_FLAG,
        Flag(("-d", "--display-all"), "paje: show threads' attributes too"),
        Flag(("-m", "--mask-threads"), "paje: show neither threads' states nor their attributes"),
        *SELECTING_FLAGS,
    ),
    examples=(
        ("--format perfetto -o trace.json", "for ui.perfetto.dev"),
        ("--format parquet -o fleet", "add this process to the dataset in the directory fleet"),
        ("--format paje -d -o threads.trace", "for ViTE, with joinable and detached shown"),
        ("--format perfetto --names SpeedTest=iter,duration -o t.json", "with two channels"),
    ),
)
