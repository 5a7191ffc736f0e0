"""Start LLDB with the commands loaded.

The arguments are LLDB's own. If the plain lldb is absent or cannot load the commands, the newest of
lldb-19 and the like that can is taken. FLIGHTREC_LLDB names another.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Operands, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.setup.debuggers import exec_debugger

    exec_debugger("lldb", arguments.operands, host.note)


VERB = Verb(
    run,
    Operands("[ARGS...]", most=None, completes=Completes.FILES, passed_on=True),
    examples=(
        ("./prog -c core", "open a core"),
        ("-- ./prog input.txt", "debug a program with arguments"),
        ("-p 4711 -b -o 'fr dump'", "print the history of a running process"),
    ),
    where=Where.SHELL,
)
