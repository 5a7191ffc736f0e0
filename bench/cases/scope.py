"""The scope's frame rate on an X server, with 8 channels of 100,000 samples a second each."""

from __future__ import annotations

import json
import sys
from functools import partial
from pathlib import Path

from harness import Bench, Row

from support.display import virtual_display
from support.processes import ROOT

VIEWS = {"a sample for each pixel": 0, "the last 2 seconds": 2}


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    env = {"RECORDER_SHARE": lab.directory / "share", "PYTHONPATH": ROOT / "py"}
    lab.start(program, env=env)
    runs: dict[str, list[dict[str, float]]] = {view: [] for view in VIEWS}

    def frames(view: str) -> float:
        script = Path(__file__).with_name("_scope_window.py")
        figures = json.loads(lab.run(sys.executable, script, VIEWS[view], env=env).stdout)
        if figures["offered"] < 0.95 * 800_000:
            raise AssertionError(f"the program gave too few samples: {figures}")
        runs[view].append(figures)
        return float(figures["frames"])

    with virtual_display() as display:
        env.update(DISPLAY=display, QT_QPA_PLATFORM="xcb")
        bench.compare(
            "The scope, with 8 graphs of 100,000 samples a second",
            "frames a second",
            *(Row(view, partial(frames, view), least=30) for view in VIEWS),
            rounds=3,
        )

    def worst(view: str, figure: str) -> float:
        return max(figures[figure] for figures in runs[view])

    for figure, title in (("missed", "Samples that it missed"), ("busy", "Its use of a processor")):
        rows = (Row(view, partial(worst, view, figure)) for view in VIEWS)
        bench.compare(f"{title}, at worst", "%", *rows, rounds=1)
