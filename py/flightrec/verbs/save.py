"""Save the history as one self-contained file, for a bug report.

The snapshot holds the records and their strings, the clock, the host and system, the memory map
and the modules with their build ids, and nothing else of the program's memory. Give it as the
SOURCE of any `flightrec` command, on any machine.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.progress import track
from flightrec.commands.selecting import NAMES_FLAG, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb
from flightrec.errors import UsageError


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.escaping import escape
    from flightrec.snapshot import write_snapshot

    (path,) = arguments.operands
    if path == "-":
        raise UsageError("a snapshot is not text: name a file, or /dev/stdout for a pipe")
    history = host.history()
    names = selection_from(host, history, arguments).names
    records = track(host, history.records(), "saving")
    count = write_snapshot(path, history, records, names, arguments.redact, host.inputs())
    report = f"saved {count:,} {'record' if count == 1 else 'records'} to {escape(path)}"
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        host.note(report)
    else:
        host.write(report + "\n")


VERB = Verb(
    run,
    Operands("FILE", 1, 1, Completes.FILES),
    (Flag(("--redact",), "leave out the strings and blobs among the arguments"), NAMES_FLAG),
    examples=(
        ("crash.frec", "everything"),
        ("crash.frec --redact", "without the strings, which may be private"),
        ("run.frec --names 'SpeedTest=iter,duration'", "with names for a recorder's arguments"),
    ),
)
