"""Run a program again with its threads in the order of a saved run.

SOURCE is what `hunt` saved, or the core, ring file or snapshot of a program that ran under
`run --schedule`. Every record gets the order number that it had there. Input is not part of a
schedule: give the program the same. If it leaves the schedule, one line says where and how.

The program takes this command's place, so its exit status is the command's.
"""

from __future__ import annotations

import os
from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

#: Out of the way, so that the program's own descriptors get the numbers that they had.
_HIGH_DESCRIPTOR = 200


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control.preloading import become, prepare_directory
    from flightrec.control.schedules import launching, read_schedule

    command = arguments.operands
    path = launching.find_program(command[0])
    history = host.history()
    schedule = read_schedule(history)
    environment = launching.environment(path)
    for warning in launching.differences(history, schedule, command):
        host.note(warning)
    environment[launching.VARIABLE] = launching.follow(schedule, _lasting_file(), history, command)
    if arguments.keep is not None:
        environment["FLIGHTREC_DIR"] = prepare_directory(arguments.keep)
    become(path, command, environment)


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
    (Flag(("--keep",), "leave the replay's ring file in DIR", "DIR", completes=Completes.FILES),),
    examples=(("-- ./bank", "run it as it ran then"),),
    where=Where.SHELL_WITH_SOURCE,
)
