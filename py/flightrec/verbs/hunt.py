"""Run a program under different schedules until it fails, and save that run for `replay`.

A run fails if it dies of a signal, exits with an error, deadlocks or passes its timeout. The
schedule is then shortened, and shown with the source line of each switch. The exit status is 3 if
a run failed, and 0 if none did. The same seed finds the same failure, whatever --jobs is.

The program must be dynamically linked, and need not be linked with flightrec. Threads are switched
at records and at pthread and semaphore calls; also at loads, stores and atomics if it was built
with `flightrec config --races`. Every run reads the same standard input, unless that is a terminal.
"""

from __future__ import annotations

import os
import shlex
from time import monotonic
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.escaping import escape
from flightrec.base.phrases import counted
from flightrec.commands.converters import count, positive_count, seconds
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

if TYPE_CHECKING:
    from flightrec.control.hunting.runs import Runner
    from flightrec.control.hunting.search import Failure, Plan

_FOUND = 3
_MOST_TURNS_SHOWN = 30


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.base.files import check_replaceable
    from flightrec.control.hunting.runs import running
    from flightrec.control.hunting.search import Plan, search
    from flightrec.control.preloading import find_program

    seed = int.from_bytes(os.urandom(3), "big") if arguments.seed is None else arguments.seed
    jobs = arguments.jobs or len(os.sched_getaffinity(0))
    plan = Plan(seed, arguments.runs, jobs, arguments.timeout)
    check_replaceable(arguments.output, [find_program(arguments.operands[0])])
    with running(host, arguments.operands) as runner:
        started = monotonic()
        try:
            failure = search(host, runner, plan)
        except KeyboardInterrupt:
            host.note(f"interrupted after {runner.ended:,} runs with seed {seed}")
            raise
        if failure is None:
            runs = counted(plan.runs, "run")
            host.write(f"no failure in {runs} with seed {seed} ({monotonic() - started:.1f} s)\n")
            return 0
        _report(host, runner, plan, failure, arguments.output)
    return _FOUND


def _report(host: Host, runner: Runner, plan: Plan, failure: Failure, path: str) -> None:
    from flightrec.control.hunting.endings import DEADLOCK
    from flightrec.control.hunting.findings import finding_of, finding_text, save_finding

    # Saved before it is shortened, so that Ctrl-C loses nothing.
    finding = finding_of(failure, plan)
    save_finding(path, failure.process, finding)
    host.write(finding_text(finding))
    if failure.always:
        host.write(
            f"It fails on every run, with no need of a race: all {failure.always} failed, one of "
            "them without the scheduler.\n"
        )
    else:
        if failure.replays:
            failure = _shortened(host, runner, plan, failure, path)
        else:
            host.note(
                "that schedule did not fail again: the run depends on more than the order of its "
                "threads, such as the time, random numbers or another process"
            )
        _show_switches(host, failure)
    file = shlex.quote(path)
    replay = f"flightrec replay {file} -- {shlex.join(runner.command)}"
    replay += f" < {shlex.quote(runner.input.origin)}" if runner.input.origin else ""
    same_input = ", given the same input" * (runner.input.origin == "")
    host.write(f"\nSaved to {escape(path)}. To see it again{same_input}:\n  {escape(replay)}\n")
    if finding.ending == DEADLOCK:
        host.write(f"To see who waits for what:\n  flightrec locks {escape(file)}\n")


def _shortened(host: Host, runner: Runner, plan: Plan, failure: Failure, path: str) -> Failure:
    from flightrec.control.hunting.findings import finding_of, save_finding
    from flightrec.control.hunting.shortening import shorten

    try:
        shorter = shorten(runner, plan, failure)
    except KeyboardInterrupt:
        host.note("interrupted: the schedule stays as it was found")
        return failure
    if shorter is not failure:
        save_finding(path, shorter.process, finding_of(shorter, plan))
    return shorter


def _show_switches(host: Host, failure: Failure) -> None:
    from flightrec.control.hunting.switches import switch_table, switches_text

    history, schedule = failure.process
    host.write(f"\nIt fails with {switches_text(schedule.turns)}:\n")
    host.write(switch_table(host, history, schedule, failure.run.ending, _MOST_TURNS_SHOWN))


VERB = Verb(
    run,
    Operands("-- PROGRAM [ARGS...]", 1, None, Completes.FILES, passed_on=True),
    (
        Flag(
            ("-o", "--output"),
            "save the failed run there, and not in failure.frec",
            "FILE",
            default="failure.frec",
            completes=Completes.FILES,
        ),
        Flag(
            ("--runs",),
            "give up after N runs, 1000 at first; 0 for never",
            "N",
            count,
            default=1000,
        ),
        Flag(("--seed",), "try the schedules of an earlier hunt, not new ones", "S", count),
        Flag(
            ("--timeout",),
            "a run that takes longer fails; 10s at first",
            "T",
            seconds,
            default=10.0,
        ),
        Flag(
            ("-j", "--jobs"),
            "runs at a time; at first, one for each processor",
            "N",
            positive_count,
        ),
    ),
    examples=(
        ("-o failure.frec -- ./bank", "then `flightrec replay failure.frec -- ./bank`"),
        ("--runs 200 --seed 7 --timeout 30s -- ./bank", "the same 200 schedules each time"),
    ),
    where=Where.SHELL,
)
