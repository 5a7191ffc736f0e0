"""Jumps in a history of a million records, and running past a hundred million."""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from harness import Bench, Row

_FAR = 100_000_000
_PYTHON = {"gdb": "python", "lldb": "script"}


def _timed(
    lab: Any, debugger: str, before: list[str], command: str, order: int, **target: Any
) -> float:
    """The seconds that one command takes, by the debugger's own clock."""
    clock = f"{_PYTHON[debugger]} import os, time; os.write(2, b'%f' % time.monotonic())"
    *_, start, result, end = lab.debug(debugger, *before, clock, command, clock, **target)
    if f"=> [{order} " not in result.stdout:
        raise AssertionError(f"{command} went elsewhere:\n{result.stdout}")
    return float(end.stderr) - float(start.stderr)


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    core = lab.core(program, "1000000", "abort")
    record = json.loads(lab.flightrec("goto", core, "400000", "--format", "json").stdout)
    line = f"{record['time'][:26]}Z app: {record['message']}"
    rows = []
    for debugger in _PYTHON:
        timed = partial(_timed, lab, debugger, program=program, core=core)
        first_at_time = f"fr-wallclock {record['time']}"
        rows += [
            Row(
                f"{debugger}: goto, as the first command",
                partial(timed, [], "fr-goto 400000", 400000),
                most=0.3,
            ),
            Row(
                f"{debugger}: wallclock",
                partial(timed, ["fr-where"], first_at_time, 400000),
                most=0.3,
            ),
            Row(
                f"{debugger}: goto a log line",
                partial(timed, ["fr-where"], f"fr-goto {line}", 400000),
                most=0.3,
            ),
            Row(
                f"{debugger}: next",
                partial(timed, ["fr-goto 400000"], "fr-next", 400001),
                most=0.05,
            ),
        ]
    bench.compare("A jump in a million records", "s", *rows, rounds=3)

    def alone() -> float:
        return float(re.findall(r"took (\S+)", lab.run(program, str(_FAR)).stdout)[0])

    to_the_end = ["fr-goto 1 --run"], f"fr-goto {_FAR} --run", _FAR
    target = {"program": program, "args": [str(_FAR)]}
    bench.compare(
        "Running past 100 million records",
        "s",
        Row("without a debugger", alone),
        *(
            Row(f"{name}: goto --run", partial(_timed, lab, name, *to_the_end, **target), ratio=1.5)
            for name in _PYTHON
        ),
        rounds=3,
    )
