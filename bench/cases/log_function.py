"""A log function that passes its va_list to flightrec_logv, beside one that calls vsnprintf."""

from functools import partial
from pathlib import Path

from harness import Row

SHAPES = {
    "integers": ("two integers", "Sent 999999 bytes to client 17"),
    "string": ("a string and an integer", "Accepted 203.0.113.7:51234 as client 999999"),
    "buffer": ("its format in a buffer", "Sent 999999 bytes to client 17"),
    "mixed": ("five mixed arguments", "profile: 999999 bytes in 0.125 ms, flags 0x6"),
}


def run(bench):
    program = bench.lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])

    def measure(way, shape):
        result = bench.lab.run(program, way, shape)
        assert result.stderr.endswith(SHAPES[shape][1] + "\n")
        return float(result.stdout)

    for shape, (title, _) in SHAPES.items():
        bench.compare(
            f"A log function, with {title}",
            "ns",
            Row("vsnprintf", partial(measure, "vsnprintf", shape)),
            Row("flightrec_logv", partial(measure, "logv", shape), ratio=0.5),
        )
