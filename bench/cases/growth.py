"""Four times the work may cost five times the time and memory, and some costs have a ceiling."""

from __future__ import annotations

import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import Bench, Row

from support.processes import command_directory

#: A child starts with its parent's peak memory, so a small process measures it.
_MEASURE = """import resource, subprocess, sys
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as command:
    lines = sum(block.count(b"\\n") for block in iter(command.stdout.read1, b""))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, lines)
sys.exit(command.returncode)"""


class _Cost(NamedTuple):
    seconds: float
    megabytes: float


class _Work(NamedTuple):
    name: str
    words: tuple[object, ...]
    least_lines: int


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def rings(*words: object, processes: int = 1) -> Path:
        directory = Path(lab.directory, "-".join(map(str, (processes, *words))))
        directory.mkdir()
        for _ in range(processes):
            lab.run(program, *words, env={"FLIGHTREC_DIR": directory})
        return directory

    files = {count: rings(1, 4, 1024, processes=count) for count in (10, 40)}
    for verb, lines in (("list", 4), ("dump", 4096)):
        works = (_Work(f"{n} ring files", (verb, path), lines * n) for n, path in files.items())
        _four_times(bench, f"{verb} of a directory", *works)
    works = (_Work(f"{n:,} threads", ("dump", rings(n, 2, 256)), 512 * n) for n in (250, 1000))
    _four_times(bench, "dump of per-thread rings", *works)
    works = (_Work(f"{n:,} recorders", ("save", rings(1, n, 32), "saved"), 1) for n in (1500, 6000))
    _four_times(bench, "save", *works)
    ceilings = (
        _Work("plot of ten million samples", ("plot", rings(1, 1, 10_000_000), "r0.1"), 10),
        _Work("dump of 100,000 huge %*d widths", ("dump", rings(1, 1, 100_000, "wide")), 100_000),
    )
    rows = (Row(work.name, partial(_megabytes, bench, work), most=300) for work in ceilings)
    bench.compare("Peak memory", "MB", *rows, rounds=1)
    idle = Row("follow", lambda: _idle_percent(bench, program), most=1)
    bench.compare("Watching an idle program", "% of a core", idle, rounds=1)


def _cost(bench: Bench, work: _Work) -> _Cost:
    command = command_directory() / "flightrec", *work.words
    done = bench.lab.run(sys.executable, "-c", _MEASURE, *command)
    seconds, megabytes, lines = map(float, done.stdout.split())
    assert lines >= work.least_lines
    return _Cost(seconds, megabytes)


def _megabytes(bench: Bench, work: _Work) -> float:
    return _cost(bench, work).megabytes


def _four_times(bench: Bench, title: str, *works: _Work) -> None:
    peaks: dict[str, float] = {}

    def seconds(work: _Work) -> float:
        taken, peaks[work.name] = _cost(bench, work)
        return taken

    limits = list(zip(works, (None, 5)))
    rows = (Row(work.name, partial(seconds, work), ratio=most) for work, most in limits)
    bench.compare(f"Growth in time: {title}", "CPU s", *rows, rounds=3)
    rows = (Row(work.name, partial(peaks.pop, work.name), ratio=most) for work, most in limits)
    bench.compare(f"Growth in memory: {title}", "MB", *rows, rounds=1)


def _idle_percent(bench: Bench, program: Path) -> float:
    idle = bench.lab.start(program, 4, 8, 1, "idle")
    command = command_directory() / "flightrec", "follow", idle.pid
    follower = bench.lab.start(*command, ready="r7: step 0")

    def used() -> float:
        ticks = Path(f"/proc/{follower.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    time.sleep(3)  # it slows down as the silence grows
    before, seconds = used(), 8
    time.sleep(seconds)
    percent = 100 * (used() - before) / seconds
    idle.wait()
    follower.wait().check()
    return percent
