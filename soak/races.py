"""Hunts the bugs of tests/programs/races, replays each many times, and hunts their twins."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.control.schedules import Verdict, launching, read_schedule
from flightrec.sources import open_source
from support import DEBUGGERS, build_library
from support.lab import PROGRAMS
from support.processes import environment, wait_until

RUNS, PLAIN_RUNS, REPLAYS = 1000, 200, 100
#: Enough on a busy machine. Only a program that is meant to hang gets the short one.
_TIMEOUT, _HANG = 30, 3
#: A replay hangs as the saved run did if it comes so far, which is long after the damage.
_RECORDS_OF_A_HANG = 200
#: Else most of each run goes into reading the C library's debug information.
_QUICK_STARTS = {
    "gdb": "set debug-file-directory /nonexistent",
    "lldb": "settings set target.preload-symbols false",
}


class Bug(NamedTuple):
    endings: tuple[str, ...]
    #: Whether it shows only with switches at loads and stores.
    races: bool = False


_ABORT, _FAULT, _DEADLOCK = ("SIGABRT",), ("SIGSEGV",), ("deadlock",)
BUGS = {
    "aba_stack": Bug(_ABORT, races=True),
    "check_then_act": Bug(_ABORT),
    "double_checked": Bug(_ABORT, races=True),
    "dying_observer": Bug(_ABORT),
    "early_shutdown": Bug(("exit status 2",)),
    "empty_then_pop": Bug(_ABORT),
    "failed_try": Bug(("exit status 4",)),
    "late_initialisation": Bug(_FAULT),
    "late_reply": Bug(_ABORT),
    "lock_order": Bug(_DEADLOCK),
    "lost_update": Bug(("exit status 1",), races=True),
    "lost_wakeup": Bug(_DEADLOCK),
    "missed_state": Bug(("timeout",)),
    "nested_readers": Bug(_DEADLOCK),
    "philosophers": Bug(_DEADLOCK),
    "reader_and_mutex": Bug(_DEADLOCK),
    "shared_scratch": Bug(_ABORT),
    "single_signal": Bug(_DEADLOCK),
    "stolen_wakeup": Bug(_FAULT),
    "torn_snapshot": Bug(("exit status 1",), races=True),
    "unfilled_slot": Bug(_FAULT),
    "use_after_free": Bug(_FAULT + _ABORT),
}


class Caught(NamedTuple):
    program: object
    file: object
    run: int
    ending: str
    report: str


def build(lab, name, *, corrected=False, races=None):
    (source,) = (PROGRAMS / "races").glob(f"{name}.c*")
    flags, libraries = ["-Werror", *["-DCORRECTED"] * corrected], []
    if BUGS[name].races if races is None else races:
        flags += lab.flightrec("config", "--cflags", "--races").stdout.split()
        libraries += lab.flightrec("config", "--libs", "--races").stdout.split()
    build_library()
    return lab.compile(
        source,
        name=name + "_corrected" * corrected + "_races" * bool(libraries),
        flags=flags,
        libraries=libraries,
        link="static" if "recorder.h" in source.read_text() else None,
    )


def catch(lab, name, *, seed):
    program, file = build(lab, name), lab.directory / f"{name}.frec"
    timeout = _HANG if "timeout" in BUGS[name].endings else _TIMEOUT
    flags = "--runs", RUNS, "--seed", seed, "--timeout", timeout, "-o", file
    hunted = lab.flightrec("hunt", *flags, "--", program, check=False, timeout=900)
    assert hunted.returncode == 3 and not hunted.stderr, hunted
    run, ending = re.match(r"run (\d+) failed: (.*) \(seed", hunted.stdout).groups()
    assert ending in BUGS[name].endings and "every run" not in hunted.stdout, hunted.stdout
    return Caught(program, file, int(run), ending, hunted.stdout)


def clear_twin(lab, name, *, seed, runs):
    flags = "--runs", runs, "--seed", seed, "--timeout", _TIMEOUT, "-o", f"{name}_corrected.frec"
    lab.flightrec("hunt", *flags, "--", build(lab, name, corrected=True), timeout=900)
    return runs


def plain_failures(lab, name, runs):
    program = build(lab, name, races=False)
    return sum(_status_of(program, environment(), _HANG) != 0 for _ in range(runs))


def replays(lab, caught, times):
    """How many end as the saved run did, with the same threads at the same records."""
    with open_source(str(caught.file)) as saved:
        env = launching.environment(str(caught.program), environment())
        file = str(lab.directory / "schedule")
        env[launching.VARIABLE] = launching.follow(read_schedule(saved), file, saved)
        course = _course(saved)
    env["FLIGHTREC_DIR"] = str(rings := lab.directory / "rings")
    rings.mkdir(exist_ok=True)
    same = 0
    for _ in range(times):
        if caught.ending == "timeout":
            same += _hangs_alike(lab, caught.program, env, course)
        else:
            status = _status_of(caught.program, env, _TIMEOUT)
            with open_source(str(rings)) as history:
                verdict, taken = read_schedule(history).verdict, _course(history)
            ending = "deadlock" if verdict is Verdict.DEADLOCK else _ending(status)
            same += verdict is not Verdict.DIVERGED and (ending, taken) == (caught.ending, course)
        for ring in rings.iterdir():
            ring.unlink()
    return same


def _hangs_alike(lab, program, env, course):
    def has_come_far():
        with contextlib.suppress(FlightrecError), open_source(env["FLIGHTREC_DIR"]) as history:
            return (newest := history.newest()) and newest.order > _RECORDS_OF_A_HANG

    running = lab.start(program, env=env, ready=None)
    wait_until(lambda: running.process.poll() is not None or has_come_far())
    was_running = running.kill().returncode == -signal.SIGKILL
    with open_source(env["FLIGHTREC_DIR"]) as history:
        return was_running and _course(history)[:_RECORDS_OF_A_HANG] == course[:_RECORDS_OF_A_HANG]


def replays_in(debugger, lab, caught, times):
    """The same, by restarts within one session."""
    with open_source(str(caught.file)) as saved:
        last = max(record.order for record in saved.records())
    if caught.ending == "timeout":
        steps = f"fr-goto {_RECORDS_OF_A_HANG} --run --yes --format json", "kill"
    else:
        steps = "run", "fr-dump --tail 1 --format json"
    commands = _QUICK_STARTS[debugger], f"fr-replay {caught.file}", *steps * times
    results = lab.debug(debugger, *commands, program=caught.program, check=False, timeout=3600)
    results[1].check()
    assert "left the schedule" not in results.whole.stdout + results.whole.stderr, results.whole
    pairs = zip(results[2::2], results[3::2])
    if caught.ending == "timeout":
        there = f'"order": {_RECORDS_OF_A_HANG},'
        return sum(there in went.stdout and "differently" not in went.stderr for went, _ in pairs)
    if caught.ending.startswith("exit"):
        exited = rf"exited with (code 0|status = ){caught.ending.split()[-1]}\b"
        return sum(bool(re.search(exited, ran.stdout)) for ran, _ in pairs)
    stopped = "signal " + caught.ending.replace("deadlock", "SIGABRT")
    return sum(
        stopped in ran.stdout and json.loads(tail.stdout)["order"] == last for ran, tail in pairs
    )


def measure(lab, name, *, seed, share):
    """One row of the table. It fails unless every target is met."""
    times = max(int(REPLAYS * share), 1)
    caught = catch(lab, name, seed=seed)
    repeated = {"replays": replays(lab, caught, times)}
    with _load():
        repeated["under load"] = replays(lab, caught, times)
    repeated.update({f"in {each}": replays_in(each, lab, caught, times) for each in DEBUGGERS})
    assert set(repeated.values()) == {times}, f"{name}, of {times}: {repeated}"
    return {
        f"of {PLAIN_RUNS} plain runs fail": plain_failures(lab, name, PLAIN_RUNS),
        f"runs to {caught.ending}": caught.run,
        "switches": int(re.search(r"with ([\d,]+) switch", caught.report)[1].replace(",", "")),
        **repeated,
        "clean runs of the twin": clear_twin(lab, name, seed=seed, runs=max(int(RUNS * share), 1)),
    }


def _course(history):
    numbers = {thread.tid: number for number, thread in enumerate(read_schedule(history).threads)}
    return [(r.order, numbers[r.thread], r.format) for r in history.records() if not r.suborder]


def _status_of(program, env, timeout):
    """None if it hangs."""
    nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        return subprocess.run([program], env=env, timeout=timeout, **nothing).returncode


def _ending(status):
    if status is None:
        return "timeout"
    return signal.Signals(-status).name if status < 0 else f"exit status {status}"


@contextlib.contextmanager
def _load():
    """Two busy processes for each processor."""
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
