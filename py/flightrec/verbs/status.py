"""Describe the program, and how complete its history is.

Shows the program, process, host and start time, the clock and stored format, the faulting thread,
what is missing, the order number from which no recorder has overwritten anything, and the modules
with their build ids. For a process in a container, it adds the host's id of each thread. With
the kernel's events, it says which threads were off the processor at the end, and since when.
For the snapshot of an incident, it says why that was saved, and how many others were skipped.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.verb import Verb
from flightrec.report.analysis.status import Status
from flightrec.report.output.json_lines import json_line


def run(host: Host, arguments: SimpleNamespace) -> None:
    history = host.history()
    status, zone = Status(history), zone_named(arguments.timezone)
    with open_output(host, arguments.output) as output:
        output.write(json_line(status.facts) if arguments.format == "json" else status.text(zone))
    host.mark_notes_shown(history.notes)


VERB = Verb(
    run,
    flags=(REPORT_FORMAT_FLAG, FILE_FLAG),
    examples=(
        ("", "who crashed, where and when"),
        ("--format json", "the same for a script"),
    ),
)
