"""Run a program again with its threads in the order of a saved run.

SOURCE is what `hunt` saved, or the core, ring file or snapshot of a program that ran under
`run --schedule`. Every record gets the order number that it had there. Input is not part of a
schedule: give the program the same. If it leaves the schedule, one line says where and how.

In the shell, the program takes this command's place, so its exit status is the command's.

In a debugger, every run from now on follows the schedule. `goto --run` and `wallclock --run` then
find their record in the saved run, and start the program again if it is behind. While no program
is running, the other verbs read the saved run. Alone, it says what is being replayed.
"""

from __future__ import annotations

import os
from types import SimpleNamespace

from flightrec.base.errors import UsageError
from flightrec.base.escaping import escape
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

#: Out of the way, so that the program's own descriptors get the numbers that they had.
_HIGH_DESCRIPTOR = 200


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control.preloading import become, find_program, fix_addresses, prepare_directory
    from flightrec.control.schedules import launching, read_schedule

    command = arguments.operands
    path = find_program(command[0])
    history = host.history()
    schedule = read_schedule(history)
    environment = launching.environment(path)
    for warning in launching.differences(history, schedule, command):
        host.note(warning)
    environment[launching.VARIABLE] = launching.follow(schedule, _lasting_file(), history, command)
    if arguments.keep is not None:
        environment["FLIGHTREC_DIR"] = prepare_directory(arguments.keep)
    fix_addresses()
    become(path, command, environment)


def run_in_debugger(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.commands.opened import Opened
    from flightrec.control.execution.replaying import begin_replay, end_replay, is_off_schedule

    if arguments.off and arguments.operands:
        raise UsageError("--off takes no SOURCE")
    if arguments.off:
        end_replay(host)
    elif arguments.operands:
        begin_replay(host, Opened(host, arguments.operands))
    if not host.session.replayed:
        host.write("Runs follow no schedule.\n")
        return
    host.write(f"Runs follow the schedule of {escape(host.session.replayed.label)}.\n")
    if is_off_schedule(host):
        host.note(f"that begins with the next `run` or `{host.spell('goto')} N --run`")


def _lasting_file() -> str:
    """A file that goes when the program ends, however that is."""
    import fcntl
    import resource
    import tempfile

    lowest = min(_HIGH_DESCRIPTOR, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
    with tempfile.TemporaryFile() as file:
        return f"/proc/{os.readlink('/proc/self')}/fd/{fcntl.fcntl(file, fcntl.F_DUPFD, lowest)}"


VERB = Verb(
    run,
    Operands("-- PROGRAM [ARGS...]", 1, None, Completes.FILES, passed_on=True),
    (
        Flag(
            ("--keep",),
            "in the shell: leave the replay's ring file in DIR",
            "DIR",
            completes=Completes.FILES,
        ),
    ),
    examples=(("-- ./bank", "run it as it ran then"),),
    where=Where.SHELL_WITH_SOURCE,
)

IN_DEBUGGERS = Verb(
    run_in_debugger,
    Operands("[SOURCE]", 0, 1, Completes.FILES),
    (Flag(("--off",), "in a debugger: let the next runs go their own way again"),),
    examples=(("failure.frec", "then `run`, or go to a record with --run"), ("--off", "no more")),
    where=Where.DEBUGGERS,
)
