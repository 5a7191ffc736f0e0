"""Self-checking records from 16 threads, among signals, forks, dlopen and live readers."""

import shutil
import time
from bisect import bisect_right
from itertools import cycle
from types import SimpleNamespace
from typing import Callable, NamedTuple

import flightrec
from flightrec.control.schedules.model import RUN_LONGEST, RUN_ORDER_SHIFT, RUN_THREAD_SHIFT
from flightrec.control.schedules.reading import read_schedule
from flightrec.sources import open_source
from soak import PROGRAMS
from soak.checked import check_whole
from support import wait_until
from support.processes import command_directory

INCIDENTS, _RINGS = "incidents", "rings"
_SCHEMES = ("adaptive", "shared", "per_cpu", "per_thread")
_RECORDERS = [f"{size}_{scheme}" for size in ("large", "small") for scheme in _SCHEMES]


class _Storm:
    """A running storm. It checks what it reads back itself; this process reads it meanwhile."""

    def __init__(self, lab, running, in_ring_file):
        self.lab, self.running = lab, running
        self.source = running.pid
        if in_ring_file:
            (self.source,) = lab.directory.glob(f"{_RINGS}/*.{running.pid}.ring")
        self.read_outside = self.snapshots = self.lapped_causes = 0
        #: What the program has counted, once it is done.
        self.told = None

    def read_until_done(self):
        running = self.running
        for scheme in cycle(_SCHEMES):
            if "done" in running.stdout or running.process.poll() is not None:
                break
            started = time.process_time()
            with flightrec.open(self.source) as recording:
                self._read(recording, 2000, f"small_{scheme}", f"large_{scheme}", "session_.*")
            self.check_snapshots()
            # The writers get most of the processors.
            rested = time.monotonic() + min(5 * (time.process_time() - started), 10)
            wait_until(lambda end=rested: time.monotonic() > end or "done" in running.stdout)
        running.wait_for("done")
        lines = running.stdout.splitlines()[1:-1]
        self.told = SimpleNamespace(**{name: int(n) for name, n in map(str.split, lines)})

    def _read(self, recording, tail, *patterns):
        for pattern in patterns:
            some = list(recording.records(pattern, tail=tail))
            check_whole(some)
            self.read_outside += len(some)

    def check_snapshots(self):
        """Each ends with its cause. It is then removed, which leaves room for more."""
        for path in self.lab.directory.glob(f"{INCIDENTS}/*.frec"):
            with flightrec.open(path) as recording:
                incident, cause = recording.process.incident, next(reversed(recording))
                is_own = recording.process.pid == self.running.pid
                if cause.order != incident.order:
                    # Other threads can lap a shared lane between a record and the freeze.
                    assert incident.rule and cause.order < incident.order, (path, incident, cause)
                    self.lapped_causes += is_own
                elif incident.rule:
                    assert cause.level == incident.rule, (path, incident, cause)
                else:
                    assert cause.message == "incident: a timer", (path, cause)
                self.snapshots += is_own
                self._read(recording, 300, "session_.*", *_RECORDERS)
            path.unlink()

    def check_tallies(self):
        """A record that a handler has left by a jump may or may not count."""
        uncounted = 0
        with flightrec.open(self.source) as recording:
            for name in (*_RECORDERS, "plugin"):
                tally, written = recording.tally(name), getattr(self.told, name)
                assert tally.written <= written, (name, written, tally)
                uncounted += written - tally.written + tally.unfinished
                assert uncounted <= self.told.jumps, (name, written, tally)
                assert not tally.dropped, (name, tally)
                if not name.startswith("large"):
                    kept = list(recording.records(name))
                    check_whole(kept)
                    assert tally.kept == len(kept) > 0, (name, tally, len(kept))

    @property
    def records(self):
        names = (*_RECORDERS, "plugin", "in_sessions", "marks")
        return sum(getattr(self.told, name) for name in names)


def _check_numbers(storm):
    """Nothing but the program's records has taken an order number."""
    assert storm.told.orders == storm.records, (storm.records, storm.told)
    return {}


def _check_clock_order(storm):
    with flightrec.open(storm.source) as recording:
        assert not recording.process.exact_order
    return {}


def _check_jumps(storm):
    assert 0 <= storm.records - storm.told.orders <= storm.told.jumps, (storm.records, storm.told)
    return {"jumps": storm.told.jumps}


def _check_incidents(storm):
    storm.check_snapshots()
    with flightrec.open(storm.source) as recording:
        incidents = recording.process.incidents
    fired = storm.told.criticals + storm.told.marks
    assert incidents.saved + incidents.skipped == fired, (fired, incidents)
    assert incidents.saved == storm.snapshots and not incidents.failed, (storm.snapshots, incidents)
    assert storm.lapped_causes <= 1 + incidents.saved // 100, (storm.lapped_causes, incidents)
    figures = {"incidents": fired, "saved": incidents.saved}
    figures["with their cause"] = incidents.saved - storm.lapped_causes
    return {**_check_numbers(storm), **figures}


def _check_kernel_events(storm):
    """From the ring file of the ended program, to which no more are added."""
    assert not storm.running.wait().stderr, storm.running.stderr
    with flightrec.open(storm.source) as recording:
        events, tally = list(recording.records("kernel")), recording.tally("kernel")
        (size,) = (each.size for each in recording.recorders if each.name == "kernel")
    keys = [event.key for event in events]
    assert keys == sorted(set(keys)) and all(suborder for _, suborder in keys)
    assert tally.kept == len(events) <= size and not tally.unfinished, tally
    # An event takes up to two slots.
    assert tally.overwritten == 0 or (tally.overwritten > 0 and 2 * tally.kept >= size), tally
    assert tally.written >= storm.told.switches, (tally, storm.told.switches)
    return {**_check_numbers(storm), "events of the kernel": tally.written}


def _check_schedule(storm):
    """It gives every order number to one thread, which is that of the record."""
    with open_source(str(storm.source)) as history:
        schedule = read_schedule(history)
    assert not schedule.full, "the schedule is full"
    firsts, order = [], schedule.first_order
    for run in schedule.runs:
        assert run >> RUN_ORDER_SHIFT == order, f"a hole or an overlap at {order}: {run:#x}"
        firsts.append(order)
        order += run & RUN_LONGEST
    assert order > storm.told.orders, f"it ends at {order} of {storm.told.orders}"
    with flightrec.open(storm.source) as recording:
        for name in _RECORDERS:
            for record in recording.records(name, tail=5000):
                run = schedule.runs[bisect_right(firsts, record.order) - 1]
                thread = schedule.threads[run >> RUN_THREAD_SHIFT & 0xFFFF]
                assert thread.tid == record.thread, (thread, record)
    return {"turns": len(firsts)}


class Variant(NamedTuple):
    records: int  # in the long form
    env: dict
    check: Callable = _check_numbers  # returns figures of its own
    quota: int = 8192  # each thread's records in a round, which sets the recorders' sizes
    run_flags: tuple = ()  # for `flightrec run`


_SAVING = {
    "FLIGHTREC_INCIDENTS": INCIDENTS,
    "FLIGHTREC_SAVE_ON": "critical",
    "FLIGHTREC_INCIDENTS_INTERVAL": "20ms",
}
VARIANTS = {
    "in memory": Variant(400_000_000, {}),
    "in a ring file": Variant(100_000_000, {"FLIGHTREC_DIR": _RINGS}),
    "in clock order": Variant(100_000_000, {"FLIGHTREC_ORDER": "clock"}, _check_clock_order),
    "with jumps": Variant(100_000_000, {"STORM_JUMPS": 1}, _check_jumps),
    "with incidents": Variant(50_000_000, _SAVING, _check_incidents, quota=1024),
    "with the kernel's events": Variant(
        50_000_000, {"FLIGHTREC_KERNEL": 1, "FLIGHTREC_DIR": _RINGS}, _check_kernel_events
    ),
    "with a schedule": Variant(
        10_000_000, {}, _check_schedule, run_flags=("--schedule", "--schedule-size", "256M")
    ),
}


def build(lab, *flags, **options):
    """The program and its plugin."""
    in_cxx = ["-O2", "-std=c++17", "-fno-exceptions", "-c"]
    braces = lab.compile(PROGRAMS / "storm_braces.cpp", flags=in_cxx, link=None, **options)
    program = lab.compile(PROGRAMS / "storm.c", braces, flags=["-O2", *flags], **options)
    return program, lab.compile(PROGRAMS / "storm_plugin.c", plugin=True, **options)


def run(lab, built, variant, *, records, seed):
    program, plugin = built
    command = [program, records, variant.quota, seed, plugin]
    if variant.run_flags:
        command = [command_directory() / "flightrec", "run", *variant.run_flags, "--", *command]
    storm = _Storm(lab, lab.start(*command, env=variant.env), "FLIGHTREC_DIR" in variant.env)
    storm.read_until_done()
    storm.check_tallies()
    own_figures = variant.check(storm)
    storm.running.wait().check()
    shutil.rmtree(lab.directory / _RINGS, ignore_errors=True)
    return {
        "records": storm.records,
        "read back one by one": storm.told.read_back,
        "read while being lapped": storm.told.read_live + storm.read_outside,
        "signals": storm.told.signals,
        "forks": storm.told.forks,
        "dlopens": storm.told.plugin,
        "recorders made and destroyed": storm.told.sessions,
        **own_figures,
    }
