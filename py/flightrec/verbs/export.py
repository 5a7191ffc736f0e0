"""Write the history in another tool's format.

perfetto is JSON for ui.perfetto.dev: records, spans, calls, lock waits, wake-up arrows and
channels, on named threads. paje is for ViTE and pj_dump: it adds a row for each mutex, condition
variable, barrier and semaphore. Named arguments become channels. parquet is a partitioned dataset,
a directory, for DuckDB, Dask and pandas. After `flightrec run --kernel`, the first two show when
each thread was running, preempted or blocked.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, note_losses
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb
from flightrec.report.exports import format_names
from flightrec.verbs._exporting import export

_BY_EXTENSION = {"json": "perfetto", "trace": "paje"}


def run(host: Host, arguments: SimpleNamespace) -> None:
    format_name, path = _chosen_format(arguments), arguments.output
    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    if format_name == "parquet" and host.name != "shell":  # pyarrow is compiled, for another Python
        from flightrec.commands.handoff import run_installed

        words = ["--format", "parquet", "-o", path]
        run_installed(host, history, "export", words, selection.records(history), selection.names)
        return
    shown = {
        "thread_states": not arguments.mask_threads,
        "thread_attributes": arguments.display_all,
    }
    export(host, history, selection, format_name, path, **shown)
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
