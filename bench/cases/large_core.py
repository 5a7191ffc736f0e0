"""The last 100 records of a 4 GB core, plain and compressed."""

import sys
from pathlib import Path

from harness import Row, seconds

from support import tool

PEAK_KILOBYTES = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def run(bench):
    lab = bench.lab
    core = lab.core(lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"]))
    assert core.stat().st_size > 4 << 30
    packed = core.with_suffix(".zst")
    lab.run(tool("zstd"), "-1", "-q", core, "-o", packed)

    def tail(source):
        """Checks the records, and returns the peak memory in MB."""
        command = ["flightrec", "dump", source, "MAIN", "--tail", "100"]
        dumped = lab.run(sys.executable, "-c", PEAK_KILOBYTES, *command)
        assert len(dumped.lines) == 100 and dumped.lines[-1].endswith("event 99999 of many")
        return int(dumped.stderr.split()[-1]) / 1024

    def unpack():
        lab.run(tool("zstd"), "-q", "--test", packed)

    bench.compare(
        "The last 100 records of a 4 GB core",
        "s",
        Row("dump --tail 100", lambda: seconds(lambda: tail(core)), most=1),
    )
    bench.compare(
        "The same core, compressed with zstd",
        "s",
        Row("zstd --test", lambda: seconds(unpack)),
        Row("dump --tail 100", lambda: seconds(lambda: tail(packed))),
        rounds=3,
    )
    bench.compare(
        "Peak memory for the last 100 records of a 4 GB core",
        "MB",
        Row("plain", lambda: tail(core), most=100),
        Row("compressed", lambda: tail(packed), most=100),
        rounds=1,
    )
