"""Set or show the zone of times that name none.

ZONE is an IANA name, an offset such as +01:00, or `local`. At first it is FLIGHTREC_TIMEZONE, else
UTC. GDB also has it as a parameter: `set fr-timezone ZONE` and `show fr-timezone`.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.base.times.zones import describe_default, zone_label, zone_named
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    if arguments.unset and arguments.operands:
        raise UsageError("give a zone or --unset, not both")
    if arguments.operands:
        host.session.timezone = zone_label(zone_named(arguments.operands[0]))
    elif arguments.unset:
        host.session.timezone = None
    host.write(describe_default(host.session.timezone) + "\n")


VERB = Verb(
    run,
    Operands("[ZONE]", 0, 1, Completes.ZONES),
    (Flag(("--unset",), "go back to FLIGHTREC_TIMEZONE, else UTC"),),
    examples=(("Asia/Tokyo", "read and show times as in Tokyo"), ("", "show the zone")),
    where=Where.DEBUGGERS,
)
