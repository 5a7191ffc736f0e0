"""Save the history as one self-contained file, for a bug report.

The snapshot holds the records and their strings, the clock, the host and system, the memory map
and the modules with their build ids, and nothing else of the program's memory. Give it as the
SOURCE of any `flightrec` command, on any machine.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import UsageError
from flightrec.commands.host import Host
from flightrec.commands.progress import track
from flightrec.commands.selecting import NAMES_FLAG, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.model import Record, Site


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.base.escaping import escape
    from flightrec.history.losses import records_text
    from flightrec.report.analysis.bulk import collector_paused
    from flightrec.stores.snapshot import write_snapshot

    (path,) = arguments.operands
    if path == "-":
        raise UsageError("a snapshot is not text: name a file, or /dev/stdout for a pipe")
    history = host.history()
    names = selection_from(host, history, arguments).names
    records = track(host, history.records(), "saving")
    formats: Counter[Site] = Counter()
    if arguments.redact:
        records = _counting(records, formats)
    with collector_paused():
        count = write_snapshot(path, history, records, names, arguments.redact, host.inputs())
    report = f"saved {records_text(count)} to {escape(path)}"
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        host.note(report)
    else:
        host.write(report + "\n")
    if kept := [number for site, number in formats.items() if _may_hold_data(site)]:
        host.note(
            "--redact keeps formats, and a Python f-string may have put data into one: read the"
            " file before you pass it on"
            f" (records from Python: {sum(kept):,}; formats: {len(kept):,})"
        )


def _counting(records: Iterable[Record], sites: Counter[Site]) -> Iterator[Record]:
    for record in records:
        sites[record.site] += 1
        yield record


def _may_hold_data(site: Site) -> bool:
    """A C format is a literal. A Python one is any string."""
    is_python = re.search(r"\.py[wx]?$|^<.*>$|^[^.]*$", site.file or ".")
    return bool(is_python and site.function != "pthread" and site.format.replace("%s", ""))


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
