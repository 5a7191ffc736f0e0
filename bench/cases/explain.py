"""How near `explain` comes to the kernel's own accounts of a thread."""

from __future__ import annotations

import json
from pathlib import Path

from harness import Bench, Row


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def difference(task: str, key: str) -> float:
        line = next(each for each in lab.run(program).lines if each.startswith(task))
        whole, running, waiting, faults = map(int, line.split()[1:])
        counted = {
            "running_ns": running,
            "preempted_ns": waiting,
            # Unprivileged, a thread is seen to be blocked until it runs again.
            "blocked_ns": whole - running,
            "page_faults": faults,
        }[key]
        explained = lab.flightrec("explain", "explain.frec", "--grep", task, "--format", "json")
        return float(100 * abs(json.loads(explained.stdout)[key] / counted - 1))

    def row(name: str, task: str, key: str) -> Row:
        return Row(name, lambda: difference(task, key), most=2)

    bench.compare(
        "`explain` beside the kernel's accounts: the difference",
        "%",
        row("blocked, in ten sleeps of 30 ms", "sleeps", "blocked_ns"),
        row("running, in 300 ms of computation", "computes", "running_ns"),
        row("preempted, by a rival on its processor", "computes", "preempted_ns"),
        row("page faults, on 10,000 new pages", "faults", "page_faults"),
        rounds=3,
    )
