"""Read saved records in place of the debugger's target.

A SOURCE is a snapshot, ring file, spool, core or anything else that the shell's commands read.
Several become one timeline, as with `merge`. All verbs that read records or move the cursor then
work on it, with or without a program, until --close. It is read as it is now: open it again for
what has been written since. Alone, it says what is open.

With the program loaded, `goto --run` runs it to the record of the same number, and says so if that
is not the saved one. `break` and `probe` still act on the program.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.base.escaping import escape
from flightrec.commands.host import Host
from flightrec.commands.opened import Opened
from flightrec.commands.parser import SOURCE_FLAGS
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where
from flightrec.control.cursor.variables import publish_cursor
from flightrec.control.cursor.view import move_cursor
from flightrec.history.losses import records_text


def run(host: Host, arguments: SimpleNamespace) -> None:
    session = host.session
    if arguments.close and arguments.operands:
        raise UsageError("--close takes no SOURCE: it closes all that is open")
    if arguments.operands or (arguments.close and session.opened):
        opened = None
        if arguments.operands:
            with host.reading_target():  # without the --exe of what was open before
                host.begin(None, arguments.exe, arguments.sysroot)
                opened = Opened(host, arguments.operands)
            opened.exe, opened.sysroot = arguments.exe, arguments.sysroot
        session.opened, session.cursor = opened, None
        host.forget_notes_shown()
        publish_cursor(host)
        if opened and (newest := opened.history.newest()):
            move_cursor(host, opened.history, newest)
            session.cursor = None
    host.write(escape(_described(session.opened)) + "\n")


def _described(opened: Opened | None) -> str:
    if opened is None:
        return "Reading the debugger's own target."
    history = opened.history
    kept = sum(history.tally(recorder).kept for recorder in history.recorders)
    # A core and a snapshot may be of the same run.
    processes = {
        (each.process.identity or each.process, each.process.pid) for each in history.recorders
    }
    if len(processes) > 1:
        whose = f"{len(processes)} processes"
    else:
        whose = f"{history.process.program_name() or 'a program'}"
        whose += f", process {history.process.pid}" if history.process.pid else ""
    return f"Reading {opened.label}: {records_text(kept)} of {whose}."


VERB = Verb(
    run,
    Operands("[SOURCE...]", 0, None, Completes.FILES),
    (Flag(("--close",), "read the debugger's own target again"), *SOURCE_FLAGS),
    examples=(
        ("a.frec", "a snapshot"),
        ("a.frec rings/", "that and a directory of ring files, as one timeline"),
        ("--close", "back to the process or core"),
    ),
    where=Where.DEBUGGERS,
)
