"""Switch traces, suspend recorders and set tweaks; alone, show what is in force.

SPEC has the grammar of recorder_trace_set: items between colons or spaces, each a PATTERN.
NAME traces, -NAME records silently, /NAME suspends, NAME=5 sets a value, NAME>=warning traces
from that level up, NAME=a,b exports arguments as channels; @dump, @output=FILE and the other
commands go to the library.

Numbers take effect at once, by memory writes. The rest is pending until the program's next record.
A SPEC with an error changes nothing. One that is given before `run` is applied at each start.
On a core, NAME=a,b names arguments, and nothing else is accepted.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control.tracing import steering

    spec = "".join(arguments.operands)
    if arguments.forget:
        if spec:
            raise UsageError("--forget takes no specification")
        steering.forget_startup(host)
    elif spec.strip(": "):
        steering.apply(host, spec, later=arguments.later)
    else:
        steering.show(host)


VERB = Verb(
    run,
    Operands("[SPEC]", most=None, completes=Completes.RECORDERS_AND_TWEAKS, free_text=True),
    flags=(
        Flag(("--later",), "keep unknown names for recorders that are not loaded yet"),
        Flag(("--forget",), "drop the specifications that were given before `run`"),
    ),
    examples=(
        ("'MAIN:/Noise:sleep_time=5'", "trace MAIN, suspend Noise and set a tweak"),
        ("-MAIN", "stop tracing MAIN, and go on recording it"),
        ("'@output=errors.log:.*_(error|warning)'", "trace some recorders into a file"),
        ("SpeedTest=iter,duration", "export two arguments as channels"),
        ("", "show what is in force and what is pending"),
    ),
    examples_are_live=True,
)
