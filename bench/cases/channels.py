"""What exporting adds to a record, and the time to plot a million samples."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from harness import Bench, Row, seconds


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def cost(specification: str) -> float:
        return float(lab.run(program, specification, env={"RECORDER_SHARE": "share"}).stdout)

    bench.compare(
        "A record of four arguments, exported",
        "ns",
        Row("no channel", partial(cost, "")),
        Row("1 channel", partial(cost, "Small=a"), extra=15),
        Row("2 channels", partial(cost, "Small=a,b"), extra=30),
        Row("4 channels", partial(cost, "Small=a,b,c,d"), extra=60),
    )

    core = lab.core(program)

    def plot(*names: str) -> None:
        plotted = lab.flightrec("plot", core, *names).stdout
        if "1,000,000 samples" not in plotted or "max 5000.5 at order 654321" not in plotted:
            raise AssertionError(plotted)

    bench.compare(
        "Plotting a million records of a core",
        "s",
        Row("one argument", partial(seconds, partial(plot, "Large.2")), most=2),
        Row("two arguments", partial(seconds, partial(plot, "Large")), most=2),
        rounds=3,
    )
