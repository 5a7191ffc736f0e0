"""List flightrec's commands, or show one's operands, flags and examples.

In the shell, `flightrec help [VERB]` does the same.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands import table
from flightrec.commands.help import overview, unknown_verb, verb_help
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Operands, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    if not arguments.operands:
        host.write(overview(host.name))
        return
    name = arguments.operands[0].removeprefix("fr-")
    if name not in table.names():
        raise unknown_verb(host.name, name)
    host.write(verb_help(host.name if table.Entry(name).in_debuggers else "shell", name))


VERB = Verb(
    run,
    Operands("[VERB]", 0, 1, Completes.VERBS),
    examples=(("", "every command, in a line each"), ("dump", "all about one")),
    where=Where.DEBUGGERS,
)
