"""Remove the line that `install` added to the debuggers' init files.

The rest of each file stays as it is. To remove flightrec itself, use pip.
"""

from __future__ import annotations

import contextlib
from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Verb, Where
from flightrec.verbs._init_files import FLAGS, chosen_debuggers


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.setup import init_files

    changes, last_resorts = {}, []
    for debugger in chosen_debuggers(arguments):
        paths = init_files.candidates(debugger)
        last_resorts.append(paths[-1])
        for path in paths:
            text = init_files.read(path)
            if init_files.has_line(text):
                changes[path] = init_files.without_line(text)
    init_files.write(changes)
    for path, text in changes.items():
        # `install` creates only these. Another file, even empty, hides them.
        if not text and path in last_resorts and not path.is_symlink():
            with contextlib.suppress(OSError):
                path.unlink()
        host.write(f"{path} no longer loads the commands\n")
    if not changes:
        host.write("No init file loads the commands\n")


VERB = Verb(
    run,
    flags=FLAGS,
    examples=(("", "for both debuggers"), ("--lldb", "for LLDB alone")),
    where=Where.SHELL,
)
