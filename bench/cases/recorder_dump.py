"""recorder_dump() of a million records to a file, beside snprintf of the same lines."""

from functools import partial
from pathlib import Path

from harness import Row

COUNT = 1_000_000
LAST_MESSAGES = {
    "integers": b"sent 999999 bytes to 2999997",
    "mixed": b"net took 124999.875 ms, flags 0xf423f",
}


def run(bench):
    program = bench.lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def measure(way, shape):
        milliseconds = float(bench.lab.run(program, way, shape).stdout)
        if way == "dump":
            path = bench.lab.directory / "lines"
            lines = path.read_bytes()
            path.unlink()
            assert lines.count(b"] net: ") == COUNT
            assert b"] net: " + LAST_MESSAGES[shape] + b"\n" in lines[-200:]
        return milliseconds

    for shape, title in [("integers", "two integers"), ("mixed", "a string, a real and flags")]:
        bench.compare(
            f"A million lines from the program, with {title}",
            "ms",
            Row("snprintf", partial(measure, "snprintf", shape)),
            Row("recorder_dump() to a file", partial(measure, "dump", shape), ratio=1.5),
        )
