"""What a record costs when its code and data have left the caches, as is usual in most programs."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import peers
from harness import PROGRAMS, Row

import flightrec

LEAST = "the least that any recorder does"
#: Microseconds, samples in a run, and runs. The longest takes nearly two minutes.
SILENCES = {
    "0.5 ms": (500, 1000, 5),
    "5 ms": (5000, 400, 5),
    "20 ms": (20_000, 200, 3),
    "1 s": (1_000_000, 105, 1),
}


def costs(lab, program, mode, silence_us, count):
    running = lab.start(program, mode, silence_us, count, ready=None)
    time.sleep(silence_us * (count + 3) / 1e6)  # looking for its output would break the silences
    running.wait_for("ready")
    if mode in ("record", "prepared", "unprepared"):
        with flightrec.open(running.pid) as recording:
            (newest,) = recording.records("MAIN", tail=1)
            assert newest.args == ((count - 1, count) if mode == "record" else (0, 1))
    running.kill()
    return [float(word) for word in running.stdout.split()[:count]]


def percentile_99(samples):
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]


def compare_silence(bench, title, runners, silence_us, count, runs):
    """Each sleeps in a process of its own. Only long sleeps are taken side by side."""

    def take(place, run):
        # Evenly apart, or the first to wake would warm the machine for the others.
        time.sleep(silence_us / 1e6 * place / len(runners))
        return run(silence_us, count)

    with ThreadPoolExecutor(len(runners) if silence_us >= 1_000_000 else 1) as pool:
        taken = [
            dict(zip(runners, pool.map(take, range(len(runners)), runners.values())))
            for _ in range(min(runs, bench.rounds))
        ]
    for name, summary in (("median", statistics.median), ("99th percentile", percentile_99)):
        figures = {who: iter([summary(each[who]) for each in taken]) for who in runners}
        rows = [
            Row(who, partial(next, figures[who]), ratio=2 if who == "record" else None)
            for who in runners
        ]
        bench.compare(f"After {title} of silence, {name}", "ns", *rows, rounds=len(taken))


def run(bench):
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2", f"-I{PROGRAMS}"])
    ours = partial(partial, costs, lab, program)
    runners = {
        LEAST: ours("least"),
        "that, and one clock_gettime": ours("least+clock"),
        "record": ours("record"),
        "snprintf": ours("snprintf"),
    }
    if quill := peers.quill(bench):
        runners["Quill"] = partial(costs, lab, quill, "silence")
    for title, plan in SILENCES.items():
        compare_silence(bench, title, runners, *plan)

    def later(mode):
        return lambda: statistics.median(ours(mode)(0, 21)[1:])

    bench.compare(
        "The first record of a thread",
        "ns",
        Row("prepared", later("prepared"), most=3000),
        Row(
            "prepared; new statement, empty recorder", lambda: ours("prepared")(0, 1)[0], most=3000
        ),
        Row("not prepared", later("unprepared")),
    )
