"""Check the compiler, the debuggers and the core settings, and say how to mend each.

It changes nothing. The exit status is 1 if something is broken; what is only absent or restricted
gets a note.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.setup.checks import State, check_all

    broken = False
    for finding in check_all():
        host.write(f"{finding.state.value:8}{finding.subject:12}{finding.text}\n")
        if finding.mend:
            host.write(f"{'':20}-> {finding.mend}\n")
        broken |= finding.state is State.BROKEN
    return int(broken)


VERB = Verb(run, examples=(("", "check this machine"),), where=Where.SHELL)
