"""Spooling a million records a second."""

from __future__ import annotations

import json
import resource
import shutil
from pathlib import Path
from typing import Any

from harness import Bench, Row

from support import wait_until
from support.processes import command_directory

_COUNT, _RATE = 4_000_000, 1_000_000


def _record(lab: Any, program: Path, count: int, rate: int, *, spooled: bool) -> dict[str, float]:
    """Nanoseconds for each record; and with a spooler, what it missed and what it cost."""
    spool = lab.directory / "spool"
    for directory in (spool, lab.directory / "rings"):
        shutil.rmtree(directory, ignore_errors=True)
    running = lab.start(program, count, rate, env={"FLIGHTREC_DIR": "rings"})
    if not spooled:
        return {"ns": float(running.wait().check().lines[-1])}
    spooler = lab.start(command_directory() / "flightrec", "spool", running.pid, spool, ready=None)
    wait_until(lambda: list(spool.glob("*.unfinished")))
    cost = float(running.wait().check().lines[-1])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    spooler.wait().check()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    stream = json.loads(lab.flightrec("list", spool, "stream", "--format", "json").stdout)
    if stream["written"] != count:
        raise AssertionError(f"the spool accounts for {stream['written']} of {count} records")
    kept = stream["kept"]
    return {
        "ns": cost,
        "missed": count - kept,
        "cpu": 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / kept,
        "bytes": sum(file.stat().st_size for file in spool.iterdir()) / kept,
    }


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    runs = []

    def spooled() -> float:
        runs.append(_record(lab, program, _COUNT, _RATE, spooled=True))
        return runs[-1]["ns"]

    bench.compare(
        "A record, at a million a second in a ring of a million slots",
        "ns",
        Row("alone", lambda: _record(lab, program, _COUNT, _RATE, spooled=False)["ns"]),
        Row("with a spooler", spooled, ratio=1.2),
        rounds=3,
    )

    def worst(name: str) -> float:
        return max(each[name] for each in runs)

    for unit, row in (
        ("records", Row("missed", lambda: worst("missed"), most=0)),
        ("ns", Row("processor time for each record", lambda: worst("cpu"), most=1000)),
        ("bytes", Row("disk space for each record", lambda: worst("bytes"))),
    ):
        bench.compare("The spooler, in its worst round", unit, row, rounds=1)
