"""What a record costs, beside the bare limits and beside other loggers and tracers."""

from functools import partial

import peers
from harness import PROGRAMS, Row

import flightrec

COUNT = 4_000_000
BARE = "a bare read of the cycle counter"
BARE_SHARED = "a counter read and a shared atomic add"
BURST = "Quill, a burst that fits its queue"
LEAST = "the read, the add and five stores"
DEFAULT = "record, two integers"
RECORDS_NOTHING = ("counter", "add", "counter+add", "least", "snprintf", "disabled", "empty")


def measure(lab, program, mode, threads=1, count=COUNT, env=None):
    """One run, whose records are then read back."""
    running = lab.start(program, mode, threads, count, env=env)
    with flightrec.open(running.pid) as recording:
        name = "LARGE" if mode == "large" else "MAIN"
        expected = 0 if mode in RECORDS_NOTHING else threads * (count + count // 4)
        assert recording.tally(name).written == expected
        newest = list(recording.records(name, tail=min(count, 300)))
        if expected and mode != "0":
            assert newest[-1].args[:2] == (count - 1, count)
            assert all(record.args[1] == count for record in newest)
        if mode == "string":
            assert len(newest[-1].args[2]) == 32
    running.kill()
    return float(running.stdout.split()[0])


def peer_rows(lab, quill, spdlog, lttng, threads):
    def timed(run, mode, count):
        return lambda: float(run(mode, threads, count))

    def program(path):
        return lambda *args: lab.run(path, *args).stdout

    if quill:
        yield Row(BURST, timed(program(quill), "burst", 200_000))
        yield Row("Quill, sustained", timed(program(quill), "sustained", 400_000))
    if lttng:
        yield Row("LTTng-UST, snapshot mode", timed(lttng, "-", 400_000))
    if spdlog:
        yield Row("spdlog, backtrace ring", timed(program(spdlog), "-", 400_000))


def run(bench):
    lab, source = bench.lab, PROGRAMS / "recording.c"
    ours = partial(partial, measure, lab, lab.compile(source, flags=["-O2"]))
    shared = lab.compile(source, flags=["-O2"], link="shared")
    lab.compile(source, flags=["-O2", "-DPLUGIN"], plugin=True, link="shared", name="plugin.so")
    host = lab.compile(PROGRAMS / "plugin_host.c", link=None)
    by_clock = {"FLIGHTREC_ORDER": "clock"}
    in_file = {"FLIGHTREC_DIR": str(lab.directory / "rings")}
    quill, spdlog = peers.quill(bench), peers.spdlog(bench)
    with peers.lttng(bench) as lttng:
        bench.compare(
            "One thread",
            "ns",
            Row(BARE, ours("counter")),
            Row("a bare atomic add", ours("add")),
            Row(LEAST, ours("least")),
            Row(DEFAULT, ours("2"), against=LEAST, ratio=1.1, ahead_of=BURST),
            Row("record, order by the clock", ours("2", env=by_clock), ahead_of=BURST),
            Row("through the shared library", partial(measure, lab, shared, "2"), ratio=1.3),
            Row("from a dlopened plugin", partial(measure, lab, host, "2"), ratio=1.3),
            Row("in a ring file", ours("2", env=in_file)),
            Row("no arguments", ours("0")),
            Row("four integers", ours("4")),
            Row("twelve integers", ours("12")),
            Row("with a 32-byte string copied", ours("string"), ratio=1.8),
            Row("RECORD_FAST", ours("fast"), ratio=0.55),
            Row("recording disabled", ours("disabled", count=10 * COUNT), ratio=0.08),
            Row("a ring of 256 MB", ours("large", count=17_000_000)),
            Row("scheme shared", ours("2", env={"FLIGHTREC_SCHEME": "shared"}), DEFAULT, ratio=2),
            Row("scheme per-cpu", ours("2", env={"FLIGHTREC_SCHEME": "per-cpu"}), DEFAULT, ratio=2),
            Row("scheme per-thread", ours("2", env={"FLIGHTREC_SCHEME": "per-thread"}), DEFAULT),
            Row("on the monotonic clock", ours("2", env={"FLIGHTREC_CLOCK": "monotonic"})),
            Row("snprintf", ours("snprintf", count=COUNT // 4)),
            *peer_rows(lab, quill, spdlog, lttng, 1),
        )
        bench.compare(
            "Two threads on one recorder",
            "ns",
            Row(BARE, ours("counter", 2)),
            Row(BARE_SHARED, ours("counter+add", 2)),
            Row("record, exact order", ours("2", 2), against=BARE_SHARED, ratio=1.2),
            Row(
                "record, order by the clock", ours("2", 2, env=by_clock), ratio=1.25, ahead_of=BURST
            ),
            Row("16 threads, exact order", ours("2", 16, COUNT // 8), against=BARE_SHARED),
            Row("16 threads, order by the clock", ours("2", 16, COUNT // 8, env=by_clock)),
            *peer_rows(lab, quill, spdlog, lttng, 2),
        )
    bench.compare(
        "One record at a time, with the two clock readings around it",
        "ns",
        Row("the readings alone", ours("empty", count=500_000)),
        *(Row(f"percentile {p}", ours(f"p{p}", count=500_000)) for p in (50, 99, 99.9, 99.99)),
        Row("cold: all caches evicted first", ours("cold", count=20)),
    )
