"""Start GDB with the commands loaded.

The arguments are GDB's own. A GDB that cannot load the commands is passed over for the next on the
PATH. FLIGHTREC_GDB names another GDB, such as gdb-multiarch.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Operands, Verb, Where


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.setup.debuggers import exec_debugger

    exec_debugger("gdb", arguments.operands, host.note)


VERB = Verb(
    run,
    Operands("[ARGS...]", most=None, completes=Completes.FILES, passed_on=True),
    examples=(
        ("./prog core", "open a core"),
        ("--args ./prog input.txt", "debug a program with arguments"),
        ("-p 4711 -batch -ex fr-dump", "print the history of a running process"),
    ),
    where=Where.SHELL,
)
