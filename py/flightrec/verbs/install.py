"""Make a plain gdb and lldb load the commands.

Adds one marked line to the init file that each debugger really reads: ~/.config/gdb/gdbinit hides
~/.gdbinit, and ~/.lldbinit-lldb hides ~/.lldbinit. Running it again brings the line up to date.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Verb, Where
from flightrec.verbs._init_files import FLAGS, chosen_debuggers


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.setup import init_files

    changes, report = {}, []
    for debugger in chosen_debuggers(arguments):
        path = init_files.file_in_use(debugger)
        old = init_files.read(path)
        new = init_files.with_line(old, init_files.marked_line(debugger))
        if new != old:
            changes[path] = new
        report.append(f"{path} {'already' if new == old else 'now'} loads the commands\n")
    init_files.write(changes)
    host.write("".join(report))


VERB = Verb(
    run,
    flags=FLAGS,
    examples=(("", "for both debuggers"), ("--gdb", "for GDB alone")),
    where=Where.SHELL,
)
