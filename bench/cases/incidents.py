"""What a rule costs while it does not fire, and how long an incident holds its thread."""

import shutil
from functools import partial
from pathlib import Path

from harness import Row

import flightrec

KINDS = {"call": "flightrec_incident", "error": "a rule on a level", "slow": "a rule on a span"}
SIZES = {"one recorder of 4,096": (1, 4096), "64 recorders of 16,384": (64, 16384)}


def run(bench):
    program = bench.lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
    saved = bench.lab.directory / "saved"

    def run_with(rules, *args):
        shutil.rmtree(saved, ignore_errors=True)
        env = {"FLIGHTREC_INCIDENTS": saved, "FLIGHTREC_SAVE_ON": rules} if rules else {}
        return [float(word) for word in bench.lab.run(program, *args, env=env).stdout.split()]

    def span(rules):
        (nanoseconds,) = run_with(rules, "span")
        assert not list(saved.glob("*"))
        return nanoseconds

    def held(kind, count, slots, column):
        microseconds = run_with("error,requests>10ms", kind, count, slots)[column]
        with flightrec.open(*saved.iterdir()) as recording:
            assert recording.tally("busy").kept == count * slots
            assert next(recording.records("busy", tail=1)).message == f"before {slots - 1}"
        return microseconds

    bench.compare(
        "A span, with a rule that does not fire",
        "ns",
        Row("no rule", partial(span, None)),
        Row("a rule on a level", partial(span, "error"), ratio=1.1),
        Row("a rule on its length", partial(span, "requests>1h"), ratio=1.1),
    )
    for title, size in SIZES.items():
        bench.compare(
            f"How long an incident holds its thread, with {title}",
            "us",
            *(Row(name, partial(held, kind, *size, 0), most=100) for kind, name in KINDS.items()),
            Row("later records, 99.9th percentile", partial(held, "call", *size, 1), most=100),
        )
