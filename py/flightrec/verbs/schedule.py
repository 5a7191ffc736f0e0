"""Show which thread ran when, in a run that `hunt` saved or `run --schedule` kept.

Each row is one turn of a thread, with the first order number that it could take. For a run that
`hunt` saved, a row also says why and at which source line the turn ended. For a crash,
it is the line at which the thread was last seen.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import FlightrecError
from flightrec.base.escaping import escape
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, open_output
from flightrec.commands.verb import Flag, Verb


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control.hunting.findings import finding_text, read_finding
    from flightrec.control.hunting.switches import switch_table
    from flightrec.control.schedules import read_schedule

    history = host.history()
    schedule, finding = read_schedule(history), read_finding(history)
    if not arguments.printed:
        text = finding_text(finding) + "\n" if finding else ""
        text += switch_table(host, history, schedule, finding.ending if finding else None)
    elif finding:
        printed = getattr(finding, arguments.printed).decode(errors="surrogateescape")
        lines = printed.removesuffix("\n").split("\n") if printed else []
        text = "".join("\t".join(map(escape, line.split("\t"))) + "\n" for line in lines)
    else:
        raise FlightrecError("only a run that `flightrec hunt` saved has the program's output")
    with open_output(host, arguments.output) as output:
        output.write(text)


VERB = Verb(
    run,
    flags=(
        Flag(
            ("--printed",),
            "show instead what the run wrote there, of which `hunt` keeps the last megabyte",
            "STREAM",
            choices=("stdout", "stderr"),
        ),
        FILE_FLAG,
    ),
    examples=(("", "every switch between threads"), ("--printed stderr", "the run's complaints")),
)
