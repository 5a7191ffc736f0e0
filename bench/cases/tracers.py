"""What the thread and function tracers add to a program."""

from pathlib import Path

from harness import Row


def run(bench):
    lab = bench.lab
    program = lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2", "-finstrument-functions"])

    def measure(flags, *args, records):
        def once():
            result = lab.flightrec("run", *flags, "--", program, *args)
            nanoseconds, taken = result.stdout.split()
            assert int(taken) == records, f"{taken} records a round, not {records}"
            return float(nanoseconds)

        return once

    for title, args in (("one thread", ()), ("after a second thread", ("threaded",))):
        bench.compare(
            f"An uncontended lock and unlock, {title}",
            "ns",
            Row("untraced", measure([], "locks", *args, records=0)),
            Row("run --threads", measure(["--threads"], "locks", *args, records=2), extra=40),
        )
    bench.compare(
        "A function's entry or exit",
        "ns",
        Row("record", measure([], "records", records=1)),
        Row("run --functions", measure(["--functions"], "calls", records=1), ratio=1.3),
    )
