"""List the cores that this system has kept, the newest last.

It looks where systemd-coredump and apport keep them, and where kernel.core_pattern puts them; a
pattern without a directory means the current one. FLIGHTREC_CRASH_DIRS=DIR:DIR names other
directories instead. PROGRAM is a name or a path.

Each file is a SOURCE as it is. `last` is the newest, and `last:PROGRAM` the newest of that program.
"""

from __future__ import annotations

from datetime import tzinfo
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.phrases import signal_name
from flightrec.base.times.units import format_time
from flightrec.base.times.zones import zone_named
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.progress import Progress
from flightrec.commands.verb import Operands, Verb, Where
from flightrec.report.output.columns import aligned
from flightrec.report.output.json_lines import Plain, json_line, rfc3339

if TYPE_CHECKING:
    from flightrec.target.kept_core import KeptCore

_HEADING = ("TIME", "PID", "SIGNAL", "PROGRAM", "BYTES", "FILE")


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.target.crashes import Crashes

    program = next(iter(arguments.operands), None)
    crashes, cores = Crashes(), []
    with Progress(host, "reading", len(crashes.cores)) as progress:
        for core in crashes.cores:
            if core.name is None or not program or core.is_of(program):
                cores.append(core)
            progress.advance()
    with open_output(host, arguments.output) as output:
        if arguments.format == "json":
            output.write("".join(json_line(_facts(core)) for core in cores))
        elif cores:
            zone = zone_named(arguments.timezone)
            output.write(aligned([_HEADING, *(_row(core, zone) for core in cores)], (1, 4)))
    for trouble in (*crashes.troubles, *(core.trouble for core in cores if core.trouble)):
        host.note(trouble)
    if not cores and not crashes.troubles:
        host.note(crashes.why_none(program))
    return int(not cores and bool(crashes.troubles))


def _facts(core: KeptCore) -> Plain:
    return {
        "time": rfc3339(core.time_ns),
        "pid": core.facts.pid,
        "signal": core.facts.signal,
        "signal_name": signal_name(core.facts.signal),
        "program": core.name,
        "size": core.size,
        "path": core.path,
        "kept_by": core.keeper,
        "readable": core.trouble is None,
    }


def _row(core: KeptCore, zone: tzinfo) -> list[str]:
    time = format_time(core.time_ns, zone, 0)
    cells = time, core.facts.pid, signal_name(core.facts.signal) or core.facts.signal, core.name
    return [*(str(cell or "?") for cell in cells), f"{core.size:,}", core.path]


VERB = Verb(
    run,
    Operands("[PROGRAM]", most=1),
    flags=(REPORT_FORMAT_FLAG, FILE_FLAG),
    examples=(("", "what has crashed here"), ("server --format json", "one program's cores")),
    where=Where.SHELL,
    reports=True,
)
