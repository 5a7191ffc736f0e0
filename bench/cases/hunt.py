"""How many runs a second `hunt` makes of a small program, against starting it plainly."""

import os

from harness import Row, seconds

RUNS = 1000


def run(bench):
    lab = bench.lab
    program = lab.compile("races/check_then_act.c", flags=["-O2", "-DCORRECTED"])

    def plainly():
        for _ in range(RUNS):
            assert os.waitpid(os.posix_spawn(program, [program], os.environ), 0)[1] == 0

    def hunting(*flags):
        hunted = lab.flightrec("hunt", "--runs", RUNS, "--seed", 1, *flags, "--", program)
        assert hunted.stdout.startswith(f"no failure in {RUNS:,} runs")

    def per_run(action, *arguments):
        return lambda: seconds(lambda: action(*arguments)) / RUNS * 1e6

    bench.compare(
        "One run of a small program with two threads",
        "us",
        Row("started plainly, one at a time", per_run(plainly)),
        Row("hunt --jobs 1", per_run(hunting, "--jobs", 1), ratio=3.33),
        Row("hunt", per_run(hunting), ratio=3.33),
    )
