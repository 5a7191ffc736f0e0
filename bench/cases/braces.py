"""What a statement of flightrec.hpp costs, beside `record` with the same arguments."""

from functools import partial
from pathlib import Path

from harness import Row

COUNT = 2_000_000
TEXT = "thirty-two bytes of text to copy"
#: Each mode's description, and its last message.
MODES = {
    "integers": ("two integers", f"{COUNT - 1} of {COUNT}"),
    "string": ("integer, std::string, real", f"{COUNT - 1} to {TEXT} in 0.5"),
    "view": ("integer, string_view", f"{COUNT - 1} to {TEXT}"),
    "eight": ("eight integers", " ".join([str(COUNT - 1)] * 8)),
}


def run(bench):
    program = bench.lab.compile(Path(__file__).with_suffix(".cpp"), flags=["-O2", "-std=c++17"])

    def measure(statement, mode):
        result = bench.lab.run(program, f"{statement} {mode}", COUNT)
        assert result.stderr.endswith(f": {MODES[mode][1]}\n")
        return float(result.stdout)

    rows = []
    for mode, (what, _) in MODES.items():
        plain = f"record, {what}"
        rows += [
            Row(plain, partial(measure, "record", mode), against=plain),
            Row(f"FLIGHTREC_INFO, {what}", partial(measure, "braces", mode), plain, ratio=1.1),
        ]
    bench.compare("Statements with {} formats", "ns", *rows)
