"""Tries schedules until one fails, and makes sure that the schedule is to blame."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.hunting.endings import TIMEOUT
from flightrec.control.hunting.runs import Run, Runner, Scheduled, Steering
from flightrec.control.schedules import launching

#: How many other schedules must fail too before a program counts as failing always.
_FEWEST_CONTROLS, _MOST_CONTROLS, _CONTROL_SECONDS = 2, 20, 10
_MOST_SUSPECTS = 4
_REPLAY_TRIES = 3
#: A scheduled run may take this many times as long as a plain one, and be merely slow.
_SLOWDOWN = 20


class Plan(NamedTuple):
    seed: int
    runs: int  # 0 for no limit
    jobs: int
    timeout: float


class Failure(NamedTuple):
    """A failed run, and what further runs have shown about it."""

    number: int
    run: Run
    process: Scheduled
    replays: bool = False
    #: How many runs failed, if none succeeded, not even one without the scheduler.
    always: int = 0
    #: How long a run takes that succeeds.
    usual_seconds: float = 0


def search(host: Host, runner: Runner, plan: Plan) -> Failure | None:
    def has_failed(run: Run) -> bool:
        if run.index == 0 and not run.exit and not _has_threads(run):
            host.note_once("the first run started no thread, so there may be nothing to schedule")
        return run.exit is not None

    start = 1
    while True:
        runner.begin(f"hunting with seed {plan.seed}")
        numbers = range(start, plan.runs + 1) if plan.runs else itertools.count(start)
        run = runner.first(_explorers(plan, numbers), has_failed, plan.jobs, plan.timeout)
        if run is None:
            return None
        number = start + run.index
        runner.begin(f"run {number:,} failed; checking that")
        failure = _examine(runner, plan, number, run)
        if failure.replays or failure.always or plan.jobs == 1:
            return failure
        host.note(
            f"run {number:,} failed beside others ({run.ending}), but does not replay alone: runs "
            "may share a file or a port, so they now go one at a time"
        )
        run.discard()
        plan, start = plan._replace(jobs=1), number


def replays(runner: Runner, run: Run, process: Scheduled, timeout: float) -> bool:
    """Whether the program, alone on this schedule, ends as it did in that run."""
    again = runner.one(
        lambda file: launching.follow(process.schedule, file, process.history), timeout
    )
    try:
        return again.ending == run.ending
    finally:
        again.discard()


def _examine(runner: Runner, plan: Plan, number: int, run: Run) -> Failure:
    if not run.processes:
        said = run.stderr.end().decode(errors="replace").strip().rpartition("\n")[2]
        raise FlightrecError(
            f"{runner.command[0]} ended with {run.ending} before the scheduler had started"
            + (f": {said}" if said else "")
        )
    failure = Failure(number, run, run.processes[0])
    count = max(_FEWEST_CONTROLS, min(_MOST_CONTROLS, int(_CONTROL_SECONDS / run.seconds)))
    others = [other for other in range(1, count + 2) if other != number][:count]
    control = runner.first(_explorers(plan, others), _has_passed, 1, plan.timeout)
    if control is None:
        control = runner.one(lambda _: None, plan.timeout)
        _refuse_false_alarm(failure, control, plan)
    control.discard()
    if control.exit:
        return failure._replace(always=count + 2)
    failure = failure._replace(usual_seconds=control.seconds)
    for _ in range(1 if run.exit == TIMEOUT else _REPLAY_TRIES):
        for process in run.processes[:_MOST_SUSPECTS]:
            if replays(runner, run, process, plan.timeout):
                return failure._replace(process=process, replays=True)
    return failure


def _refuse_false_alarm(failure: Failure, plain: Run, plan: Plan) -> None:
    """For when every schedule fails."""
    if plain.exit and failure.number > 1:
        raise FlightrecError(
            f"run 1 succeeded, but now every run fails ({plain.exit}): if a run leaves a file "
            "behind, hunt in a script that removes it first"
        )
    if not plain.exit and failure.run.exit == TIMEOUT and plain.seconds * _SLOWDOWN > plan.timeout:
        raise FlightrecError(
            f"a plain run takes {plain.seconds:.2g} s, and with one thread at a time none ends "
            f"within {plan.timeout:g} s: give a longer --timeout"
        )


def _explorers(plan: Plan, numbers: Iterable[int]) -> Iterable[Steering]:
    def explorer(number: int) -> Steering:
        digest = hashlib.blake2b(f"{plan.seed} {number}".encode(), digest_size=8).digest()
        return lambda _: launching.explore(int.from_bytes(digest, "little"))

    return map(explorer, numbers)


def _has_threads(run: Run) -> bool:
    return any(len(process.schedule.threads) > 1 for process in run.processes)


def _has_passed(run: Run) -> bool:
    return run.exit is None
