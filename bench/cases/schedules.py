"""What keeping a schedule costs, and following one."""

import shutil
from pathlib import Path

from harness import Row

#: Threads, rounds of each, and loop passes between two rounds.
LOADS = {
    "one thread": (1, 1_000_000, 0),
    "four threads that do nothing else": (4, 100_000, 0),
    "four threads that also compute": (4, 20_000, 2_000),
}


def run(bench):
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    for title, load in LOADS.items():
        _compare(bench, title, ["--", program, *map(str, load)])


def _compare(bench, title, command):
    lab, digests = bench.lab, []
    rings = lab.directory / "rings"

    def recorded(flag):
        def once():
            shutil.rmtree(rings, ignore_errors=True)
            seconds, digest = lab.flightrec("run", flag, "--keep", rings, *command).stdout.split()
            digests.append(digest)
            return float(seconds) * 1000

        return once

    def replayed():
        result = lab.flightrec("replay", *rings.iterdir(), *command)
        seconds, digest = result.stdout.split()
        assert (digest, result.stderr) == (digests[-1], ""), "the replay took another order"
        return float(seconds) * 1000

    bench.compare(
        f"A lock, a record and an unlock, {title}",
        "ms",
        Row("run --threads", recorded("--threads")),
        Row("run --schedule", recorded("--schedule"), ratio=1.2),
        Row("its replay", replayed, against="run --schedule", ratio=5),
    )
