"""What a record costs while a debugger's `break` is in force that does not want it."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from harness import Bench, Row

_MANY, _FEW = 1_000_000, 100


def run(bench: Bench) -> None:
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def passing(debugger: str, narrowing: str, count: int = _MANY) -> float:
        commands = [f"fr-break {narrowing}", "run"] if narrowing else ["run"]
        printed = lab.debug(debugger, *commands, program=program, args=[str(count)]).whole.stdout
        ((took, stops),) = re.findall(r"took (\S+) stopped (\d+)", printed)
        if "Stopped at" in printed or (count == _MANY and int(stops)):
            raise AssertionError(f"`break {narrowing}` stopped the process:\n{printed}")
        return float(took)

    in_gdb = partial(passing, "gdb")
    bench.compare(
        "A record that a break lets pass, without stopping",
        "ns",
        Row("no break", partial(in_gdb, "")),
        Row("another recorder", partial(in_gdb, "idle"), most=200),
        Row("another level", partial(in_gdb, "busy --level error"), most=200),
        Row("another thread, by id", partial(in_gdb, "busy --thread 1"), most=200),
        Row("another thread, by name", partial(in_gdb, "busy --thread worker"), most=2000),
        rounds=3,
    )

    def judged(debugger: str, narrowing: str) -> float:
        return passing(debugger, f"busy {narrowing}", _FEW) / 1e6

    bench.compare(
        "A record that the debugger must look at",
        "ms",
        *(
            Row(f"{debugger}: {narrowing.split()[0]}", partial(judged, debugger, narrowing))
            for debugger in ("gdb", "lldb")
            for narrowing in ("--grep nothing", "--if 'wanted > 0'")
        ),
        rounds=2,
    )
