"""What the kernel's events add to a record, and to a program that switches all the time."""

import shutil
from pathlib import Path

from harness import Row

from flightrec.history.kernel_events import kernel_recorder
from flightrec.sources import open_source

TURN_NS, TURNS, TRIAL_STEPS = 10_000, 100_000, 5_000
PERF = "perf record -q -B -N -o perf.data -e page-faults:u -c 1 -d --switch-events -k monotonic"


def run(bench):
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    trial = lab.flightrec("run", "--kernel", "--keep", "rings", "--", program, 0, 0)
    if trial.stderr:
        bench.missing("the kernel's events", trial.stderr.strip())
        return
    with open_source(str(next((lab.directory / "rings").iterdir()))) as history:
        written = history.tally(kernel_recorder(history)).written
    assert written >= 2 * TURNS, f"only {written} events for {TURNS} switches"

    def alone(*args):
        return lambda: float(lab.run(*args).stdout)

    def watched(*args):
        return lambda: float(lab.flightrec("run", "--kernel", "--", *args).stdout)

    bench.compare(
        "A hot record beside the kernel's events",
        "ns",
        Row("record", alone(program)),
        Row("run --kernel", watched(program), ratio=1.15),
    )
    if not shutil.which("perf"):
        bench.missing("perf record", "Install linux-perf.")
        return
    idle, busy = (min(alone(program, n, 0)() for _ in range(2)) for n in (0, TRIAL_STEPS))
    steps = max(int((TURN_NS - idle) / (busy - idle) * TRIAL_STEPS), 0)
    for title, records in (("", 0), (", and records in each turn", 1)):
        command = program, steps, records
        bench.compare(
            f"A program that switches 100,000 times a second{title}",
            "ns a turn",
            Row("perf record", alone(*PERF.split(), *command)),
            Row("unwatched", alone(*command)),
            Row("run --kernel", watched(*command), ratio=1.1),
            rounds=3,
        )
