"""Self-checking records from 16 threads, among signals, forks, dlopen and live readers."""

import time
from itertools import cycle

import flightrec
from soak import PROGRAMS
from soak.checked import check_whole
from support import wait_until

_SCHEMES = ("adaptive", "shared", "per_cpu", "per_thread")


def build(lab, *flags, **options):
    """The program and its plugin."""
    program = lab.compile(PROGRAMS / "storm.c", flags=["-O2", *flags], **options)
    return program, lab.compile(PROGRAMS / "storm_plugin.c", plugin=True, **options)


def run(lab, *, records, seed, ring_file=False, flags=()):
    """The program checks what it reads back itself; this process reads it meanwhile."""
    program, plugin = build(lab, *flags)
    env = {"FLIGHTREC_DIR": lab.directory / "rings"} if ring_file else {}
    running = lab.start(program, records, seed, plugin, env=env)
    source = next(lab.directory.glob(f"rings/*.{running.pid}.ring")) if ring_file else running.pid
    read_outside = 0
    for scheme in cycle(_SCHEMES):
        if "done" in running.stdout or running.process.poll() is not None:
            break
        started = time.process_time()
        with flightrec.open(source) as recording:
            for name in (f"small_{scheme}", f"large_{scheme}"):
                some = list(recording.records(name, tail=2000))
                check_whole(some)
                read_outside += len(some)
        # The writers get most of the processors.
        rested = time.monotonic() + 5 * (time.process_time() - started)
        wait_until(lambda end=rested: time.monotonic() > end or "done" in running.stdout)
    running.wait_for("done")
    counts = {name: int(n) for name, n in map(str.split, running.stdout.splitlines()[1:-1])}
    events = {name: counts.pop(name) for name in ("signals", "forks", "read_back", "read_live")}
    with flightrec.open(source) as recording:
        for name, written in counts.items():
            tally = recording.tally(name)
            assert tally.written == written and not tally.unfinished, (name, written, tally)
            if not name.startswith("large"):
                kept = list(recording.records(name))
                check_whole(kept)
                assert tally.kept == len(kept) > 0, (name, tally, len(kept))
        dropped = recording.tally().dropped
    running.wait().check()
    return {
        "records": sum(counts.values()),
        "read back one by one": events["read_back"],
        "read while being lapped": events["read_live"] + read_outside,
        "dropped": dropped,
        "signals": events["signals"],
        "forks": events["forks"],
        "dlopens": counts["plugin"],
    }
