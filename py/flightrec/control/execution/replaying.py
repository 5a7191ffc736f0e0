"""Makes each run that a debugger starts follow a saved schedule."""

from __future__ import annotations

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.base.memory_files import create_in_memory
from flightrec.commands.debugger_host import DebuggerHost
from flightrec.commands.host import Host
from flightrec.control.execution.service import Execution, State
from flightrec.history.numbers import record_under

if TYPE_CHECKING:
    from flightrec.commands.opened import Opened
    from flightrec.control.schedules import Schedule

_REDIRECTION = re.compile(r"\d*(<|>>?)(.*)")


class Launch(ABC):
    """What the debugger starts the program with."""

    service = "launch"

    def __init__(self) -> None:
        self._replaced: dict[str, str | None] = {}
        self._schedule_file: IO[bytes] | None = None
        #: A process or core that was there before the schedule was given.
        self.earlier_process: int | None = None

    @abstractmethod
    def program(self) -> str | None: ...

    @abstractmethod
    def arguments(self) -> list[str]: ...

    @abstractmethod
    def environment(self) -> dict[str, str]: ...

    @abstractmethod
    def set_variable(self, name: str, value: str | None) -> None:
        """None removes it."""

    def usual_environment(self) -> dict[str, str]:
        """As it is without a replay."""
        merged = {**self.environment(), **self._replaced}
        return {name: value for name, value in merged.items() if value is not None}

    def steer(self, environment: Mapping[str, str], schedule_file: IO[bytes]) -> None:
        self.release()
        usual = self.environment()
        self._schedule_file = schedule_file
        for name in sorted({*environment, *usual}):
            if usual.get(name) != environment.get(name):
                self._replaced[name] = usual.get(name)
                self.set_variable(name, environment.get(name))

    def release(self) -> None:
        while self._replaced:
            self.set_variable(*self._replaced.popitem())
        if self._schedule_file:
            self._schedule_file.close()
        self._schedule_file = None


def words_of(arguments: str) -> list[str]:
    """What a shell would pass on to the program, short of its expansions."""
    try:
        words = iter(shlex.split(arguments))
    except ValueError:
        return [arguments]
    passed = []
    for word in words:
        if not (redirection := _REDIRECTION.fullmatch(word)):
            passed.append(word)
        elif not redirection[2]:
            next(words, None)
    return passed


def begin_replay(host: Host, source: Opened) -> None:
    """Nothing changes unless all of it can."""
    from flightrec.control.schedules import launching, read_schedule

    launch = host.service(Launch)
    schedule = read_schedule(source.history)
    program = launch.program()
    if not program or not os.path.isfile(program):
        wanted = source.history.process.program or "PROGRAM"
        raise FlightrecError(f"there is no program to replay: load it with `file {wanted}`")
    command = [program, *launch.arguments()]
    environment = launching.environment(program, launch.usual_environment())
    # In memory, because a debugger may end without giving us the chance to remove a file.
    file = os.fdopen(create_in_memory("schedule"), "wb")
    path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
    environment[launching.VARIABLE] = launching.follow(schedule, path, source.history, command)
    launch.steer(environment, file)
    launch.earlier_process = _process_of(host)
    host.session.replayed = source
    host.forget()
    _warn_of_differences(host, launch, source, schedule)


def _warn_of_differences(host: Host, launch: Launch, source: Opened, schedule: Schedule) -> None:
    """Now, and after later runs: `run` may be given other arguments, or find a new build."""
    from flightrec.control.schedules.launching import differences

    said: set[str] = set()

    def warn() -> None:
        if host.session.replayed is source and (program := launch.program()):
            with suppress(FlightrecError):  # it is just being built
                new = set(differences(source.history, schedule, [program, *launch.arguments()]))
                for warning in sorted(new - said):
                    host.note(warning)
                said.update(new)

    warn()
    if isinstance(host, DebuggerHost):
        host.on_run.append(warn)


def end_replay(host: Host) -> None:
    host.service(Launch).release()
    host.session.replayed = None
    host.forget()


def is_off_schedule(host: Host) -> bool:
    """Whether the target is from before the replay, so that only a new run follows it."""
    if not host.session.replayed:
        return False
    earlier = host.service(Launch).earlier_process
    return earlier is not None and earlier == _process_of(host)


@contextmanager
def reading_replayed(host: Host) -> Iterator[None]:
    """For --run: the saved run has the records that are still to come, and no time at a prompt."""
    session = host.session
    if session.opened or not session.replayed:
        yield
        return
    cursor = session.cursor
    if _process_of(host) is not None and not is_off_schedule(host):
        with suppress(FlightrecError):  # the library may not have started yet
            cursor = record_under(host.history(), cursor).key
    session.opened, session.cursor = session.replayed, cursor
    try:
        yield
    finally:
        session.opened = None


def _process_of(host: Host) -> int | None:
    state = host.service(Execution).state()
    return None if state is State.NOT_STARTED else host.memory().pid
