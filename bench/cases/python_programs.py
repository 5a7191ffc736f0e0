"""A record from Python, beside a `logging` call to a file."""

from __future__ import annotations

import sys
from functools import partial

from harness import Bench, Row

from support import ROOT, build_library

_SCRIPT = """
import logging, sys, time
import flightrec

way, format, second = sys.argv[1:]
second = int(second) if second.isdigit() else second
log = logging.getLogger("app")
log.setLevel(logging.INFO)
log.addHandler(flightrec.Handler() if way == "handler" else logging.FileHandler("log", "w"))
write = flightrec.Recorder("app", 4096).record if way == "record" else log.info

def timed(count):
    start = time.process_time()
    for i in range(count):
        write(format, i, second)
    return 1e9 * (time.process_time() - start) / count

print(timed(50_000))
"""


def run(bench: Bench) -> None:
    build_library()

    def cost(*words: str) -> float:
        env = {"PYTHONPATH": ROOT / "py"}
        return float(bench.lab.run(sys.executable, "-c", _SCRIPT, *words, env=env).stdout)

    for title, *words in (
        ("two integers", "request %d took %d us", "250"),
        ("an integer and a string", "request %d from %s", "db2.example.org"),
    ):
        bench.compare(
            f"A record from Python: {title}",
            "ns",
            Row("logging to a file", partial(cost, "file", *words)),
            Row("Recorder.record", partial(cost, "record", *words), ratio=0.25),
            Row("logging to flightrec.Handler", partial(cost, "handler", *words)),
            rounds=5,
        )
