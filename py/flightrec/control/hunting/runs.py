"""Runs one command many times, side by side, with the same result as one at a time."""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from time import monotonic
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.files import unwinding_on_termination
from flightrec.commands.host import Host
from flightrec.commands.progress import Progress
from flightrec.control.hunting import children
from flightrec.control.hunting.endings import DEADLOCK, TIMEOUT, Ending, ending_of
from flightrec.control.hunting.streams import Output, repeatable_input
from flightrec.control.preloading import find_program, fix_addresses, own_environment
from flightrec.control.schedules import Schedule, Verdict, launching, read_schedule
from flightrec.history.base import History
from flightrec.sources import open_source
from flightrec.sources.open_directory import ring_files_in

_TICK_SECONDS = 0.1
#: So often all runs are let end, because only then can a daemon be known to be left over.
_RUNS_PER_JOB_AND_SWEEP = 100
_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Steering(NamedTuple):
    """How one run is started."""

    #: Given a file that it may write, the scheduler's setting. None is a plain run.
    setting: Callable[[str], str] | None
    #: Ring files cost several times as much as a small program's whole run.
    keeps_rings: bool = True


class Scheduled(NamedTuple):
    """One process of a run."""

    history: History
    schedule: Schedule


class Run:
    """One run, with its ring files in a directory of its own until it is discarded."""

    def __init__(self, index: int, directory: str) -> None:
        self.index = index
        self.directory = directory
        self.stdout, self.stderr = Output(), Output()
        self.started = monotonic()
        self.pid = 0
        self.seconds = 0.0
        #: As seen from outside, where a deadlock is an abort. None if it succeeded.
        self.exit: Ending | None = None

    @property
    def has_rings(self) -> bool:
        return os.path.isdir(self.directory)

    @property
    def ending(self) -> Ending | None:
        stuck = self.exit and any(p.schedule.verdict is Verdict.DEADLOCK for p in self.processes)
        return DEADLOCK if stuck else self.exit

    @cached_property
    def processes(self) -> list[Scheduled]:
        """The likeliest to have failed first: under a script or a test runner there are many."""
        found = []
        for path in ring_files_in(self.directory) if self.has_rings else ():
            with suppress(FlightrecError):  # it was killed while it started
                history = open_source(path)
                found.append(Scheduled(history, read_schedule(history)))
        return sorted(found, key=self._suspicion, reverse=True)

    def process_like(self, other: Scheduled) -> Scheduled:
        """The counterpart of a process of another run."""
        sought = other.schedule.program, other.schedule.lineage
        return max(self.processes, key=lambda p: (p.schedule.program, p.schedule.lineage) == sought)

    def _suspicion(self, process: Scheduled) -> tuple[bool, bool, bool, bool, int]:
        history, schedule = process
        return (
            schedule.verdict is Verdict.DEADLOCK,
            history.process.fault_signal is not None,
            len(schedule.threads) > 1,
            history.process.pid == self.pid,
            history.process.start_ns or 0,
        )

    def discard(self) -> None:
        for process in vars(self).pop("processes", ()):
            process.history.close()
        self.stdout.close()
        self.stderr.close()
        with suppress(OSError):  # it has none; or a killed child has just made a file
            for name in os.listdir(self.directory):
                os.unlink(f"{self.directory}/{name}")
            os.rmdir(self.directory)


class Runner:
    """Use it through `running`."""

    def __init__(self, host: Host, command: Sequence[str], directory: str) -> None:
        self._host = host
        self.command = command
        self.program = find_program(command[0])
        self._environment = launching.environment(self.program)
        self.input = repeatable_input(host)
        self._directory = directory
        self._names = itertools.count()
        self.children = children.Children()
        fix_addresses()
        self.begin("hunting")

    def begin(self, work: str) -> None:
        """Name what the runs from now on are for, in the line of progress."""
        self._progress = Progress(self._host, work, unit="runs")
        self.ended = 0

    def one(self, steering: Steering, timeout: float) -> Run:
        run = self.first([steering], lambda _: True, 1, timeout)
        assert run
        return run

    def first(
        self,
        steerings: Iterable[Steering],
        is_wanted: Callable[[Run], bool],
        jobs: int,
        timeout: float,
    ) -> Run | None:
        """The earliest of these runs that is wanted, even if a later one ends sooner."""
        numbered = enumerate(steerings)
        for head in numbered:
            rest = itertools.islice(numbered, jobs * _RUNS_PER_JOB_AND_SWEEP)
            found = self._first_of(itertools.chain([head], rest), is_wanted, jobs, timeout)
            self.children.end_all()
            if found:
                return found
        return None

    def _first_of(
        self,
        waiting: Iterator[tuple[int, Steering]],
        is_wanted: Callable[[Run], bool],
        jobs: int,
        timeout: float,
    ) -> Run | None:
        live: dict[int, Run] = {}
        best: Run | None = None
        while True:
            for index, steering in itertools.islice(waiting, 0 if best else jobs - len(live)):
                run = self._start(index, steering)
                live[run.pid] = run
            if not live:
                return best
            run = self._next_to_end(live, timeout)
            if not is_wanted(run):
                run.discard()
                continue
            if best:
                best.discard()
            best = run
            for later in [each for each in live.values() if each.index > run.index]:
                children.end(later.pid)
                live.pop(later.pid).discard()

    def _start(self, index: int, steering: Steering) -> Run:
        run = Run(index, f"{self._directory}/{next(self._names):09}")
        environment = self._environment.copy() if steering.setting else own_environment()
        environment.pop("FLIGHTREC_DIR", None)
        if steering.keeps_rings:
            os.mkdir(run.directory)
            environment["FLIGHTREC_DIR"] = run.directory
        if steering.setting:
            environment[launching.VARIABLE] = steering.setting(f"{run.directory}/schedule")
        streams = self.input.open(), run.stdout.descriptor, run.stderr.descriptor
        try:
            run.started = monotonic()
            run.pid = os.posix_spawn(
                self.program,
                list(self.command),
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, ours, its) for its, ours in enumerate(streams)],
                setpgroup=0,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them
            )
        except OSError as error:
            raise FlightrecError(f"cannot run {self.command[0]}: {error.strerror}") from None
        finally:
            os.close(streams[0])
        return run

    def _next_to_end(self, live: dict[int, Run], timeout: float) -> Run:
        oldest = next(iter(live.values()))
        while True:
            self._progress.update(self.ended)
            left = oldest.started + timeout - monotonic()
            pid = self.children.ended(within=min(left, _TICK_SECONDS))
            is_late = left <= 0 and pid != oldest.pid and not children.has_ended(oldest.pid)
            if is_late or pid in live:
                run = live.pop(oldest.pid if is_late or pid is None else pid)
                status = children.end(run.pid)
                run.exit = TIMEOUT if is_late else ending_of(status)
                run.seconds = monotonic() - run.started
                self.ended += 1
                return run
            if pid:
                os.waitpid(pid, 0)  # an orphan
            for run in live.values():
                run.stdout.trim()
                run.stderr.trim()


@contextmanager
def running(host: Host, command: Sequence[str]) -> Iterator[Runner]:
    """However the block ends, no process and no file of the runs is left."""
    with unwinding_on_termination():
        directory, runner = tempfile.mkdtemp(prefix="flightrec-hunt-"), None
        try:
            runner = Runner(host, command, directory)
            yield runner
        finally:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
            if runner:
                runner.children.end_all()
            shutil.rmtree(directory, ignore_errors=True)
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
