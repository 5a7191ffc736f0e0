"""Reading another program's log."""

from __future__ import annotations

import random
import sys
import time
from pathlib import Path

from harness import Bench, Row, seconds

_LINES, _EACH_SECOND, _START = 500_000, 100, 1_777_479_806
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def _write_log(path: Path) -> None:
    chance = random.Random(1)
    with path.open("w") as file:
        for second in range(_LINES // _EACH_SECOND):
            stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(_START + second))
            file.writelines(
                f"{stamp},{10 * n:03} {chance.choice(('INFO', 'DEBUG', 'ERROR'))} [worker-{n % 8}] "
                f"server.http: GET /api/items/{chance.getrandbits(40):x} took {n * 0.7:.2f} ms\n"
                for n in range(_EACH_SECOND)
            )


def run(bench: Bench) -> None:
    lab, peaks = bench.lab, []
    _write_log(lab.directory / "app.log")

    def dump(lines: int, *flags: str) -> float:
        command = "flightrec", "dump", "app.log", "-o", "out", *flags
        taken = seconds(lambda: peaks.append(lab.run(sys.executable, "-c", _PEAK, *command).stdout))
        if (lab.directory / "out").read_bytes().count(b"\n") != lines:
            raise AssertionError(f"{command} printed other lines than it should")
        return taken

    title = f"A text log of {_LINES:,} lines (50 MB)"
    middle = f"@{_START + _LINES // _EACH_SECOND // 2}"
    bench.compare(
        title,
        "s",
        Row("dump", lambda: dump(_LINES)),
        Row("dump --tail 100", lambda: dump(100, "--tail", "100"), ratio=0.2),
        Row(
            "dump --since TIME --head 9",
            lambda: dump(9, "--since", middle, "--head", "9"),
            ratio=0.2,
        ),
        rounds=3,
    )
    peak = max(map(int, peaks)) / 1024
    bench.compare(title, "MB", Row("peak memory", lambda: peak, most=200), rounds=1)
