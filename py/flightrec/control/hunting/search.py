"""Tries schedules until one fails, and makes sure that the schedule is to blame."""

from __future__ import annotations

import hashlib
import itertools
from functools import partial
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.control.hunting.endings import TIMEOUT
from flightrec.control.hunting.runs import Run, Runner, Scheduled, Steering
from flightrec.control.schedules import launching

#: How many other schedules must fail too before a program counts as failing always.
_FEWEST_CONTROLS, _MOST_CONTROLS, _CONTROL_SECONDS = 2, 20, 10
_RUNS_WITH_RINGS, _BRIEF_SECONDS = 10, 0.1
_MOST_SUSPECTS = 4
_MOST_QUOTED = 200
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
    start = 1
    while found := _first_failure(host, runner, plan, start):
        failure = _examine(runner, plan, *found)
        if failure.replays or failure.always or plan.jobs == 1:
            return failure
        others = _controls(plan, failure, 2 * plan.jobs)
        if not (second := runner.first(others, _has_failed, plan.jobs, plan.timeout)):
            return failure
        host.note(
            f"run {failure.number} failed beside others ({failure.run.ending}), but not alone: "
            "runs may share a file or a port, so they now go one at a time"
        )
        second.discard()
        failure.run.discard()
        plan, start = plan._replace(jobs=1), failure.number
    return None


def replayed(runner: Runner, plan: Plan, failure: Failure) -> Failure | None:
    """The failure as a replay gives it, alone; None if that ends otherwise."""
    history, schedule = failure.process
    again = runner.one(Steering(partial(launching.follow, schedule, history=history)), plan.timeout)
    if again.ending != failure.run.ending or not again.processes:
        again.discard()
        return None
    if again.exit == TIMEOUT:  # it was ended somewhere else, perhaps past the schedule's end
        again.discard()
        return failure._replace(replays=True)
    # Its turns know their source lines better, as a replay can take the time to unwind stacks.
    return failure._replace(run=again, process=again.process_like(failure.process), replays=True)


def _first_failure(host: Host, runner: Runner, plan: Plan, start: int) -> tuple[int, Run] | None:
    """Brief runs go without ring files. One that fails is made again, with them."""
    are_brief = False
    lost = None

    def has_failed(run: Run) -> bool:
        nonlocal are_brief
        if run.index == 0 and not run.exit and not _has_threads(run):
            host.note_once("the first run started no thread, so there may be nothing to schedule")
        are_brief |= run.index >= _RUNS_WITH_RINGS and run.seconds < _BRIEF_SECONDS
        return _has_failed(run)

    while True:
        runner.begin(f"hunting with seed {plan.seed}")
        numbers = range(start, plan.runs + 1) if plan.runs else itertools.count(start)
        explorers = (_explorer(plan, each, bool(lost) or not are_brief) for each in numbers)
        run = runner.first(explorers, has_failed, plan.jobs, plan.timeout)
        if run is None:
            if lost:
                raise FlightrecError(lost)
            return None
        start += run.index
        runner.begin(f"run {start} failed; checking that")
        if run.has_rings:
            return start, run
        again = [_explorer(plan, start)] * (1 if run.exit == TIMEOUT else _REPLAY_TRIES)
        if same := runner.first(again, _has_failed, 1, plan.timeout):
            return start, same
        lost = (
            f"run {start} failed ({run.exit}{_last_words(run)}), but neither its schedule nor any "
            "other failed again, so there is nothing to save: the program depends on more than "
            "the order of its threads"
        )
        run.discard()


def _examine(runner: Runner, plan: Plan, number: int, run: Run) -> Failure:
    if not run.processes:
        raise FlightrecError(
            f"{runner.command[0]} ended before the scheduler had started "
            f"({run.ending}{_last_words(run)})"
        )
    failure = Failure(number, run, run.processes[0])
    controls = _controls(plan, failure, _FEWEST_CONTROLS)
    control = runner.first(controls, lambda each: not each.exit, 1, plan.timeout)
    if control is None:
        control = runner.one(Steering(None, keeps_rings=False), plan.timeout)
        _refuse_false_alarm(failure, control, plan)
    control.discard()
    if control.exit:
        return failure._replace(always=len(controls) + 2)
    failure = failure._replace(usual_seconds=control.seconds)
    for _ in range(1 if run.exit == TIMEOUT else _REPLAY_TRIES):
        for process in run.processes[:_MOST_SUSPECTS]:
            if repeated := replayed(runner, plan, failure._replace(process=process)):
                return repeated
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


def _controls(plan: Plan, failure: Failure, fewest: int) -> list[Steering]:
    """The first few schedules, without the one that failed."""
    count = max(fewest, min(_MOST_CONTROLS, int(_CONTROL_SECONDS / failure.run.seconds)))
    numbers = [other for other in range(1, count + 2) if other != failure.number][:count]
    return [_explorer(plan, number, keeps_rings=False) for number in numbers]


def _explorer(plan: Plan, number: int, keeps_rings: bool = True) -> Steering:
    digest = hashlib.blake2b(f"{plan.seed} {number}".encode(), digest_size=8).digest()
    return Steering(lambda _: launching.explore(int.from_bytes(digest, "little")), keeps_rings)


def _last_words(run: Run) -> str:
    said = run.stderr.end().decode(errors="replace").strip().rpartition("\n")[2]
    return f", after `{said[:_MOST_QUOTED]}`" if said else ""


def _has_threads(run: Run) -> bool:
    return any(len(process.schedule.threads) > 1 for process in run.processes)


def _has_failed(run: Run) -> bool:
    return run.exit is not None
