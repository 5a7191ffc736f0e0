"""Programs whose memory is laid out as the original c3d/recorder lays it out."""

import gzip
import json
import os
import re
import shutil
import struct
from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightrec.history.base import Window
from flightrec.sources import open_source
from flightrec.stores.layout.classic.timeline import Timeline
from support import tool, wait_until
from support.processes import run

PROGRAM, LIBRARY = "original_program.c", "original_library.c"
START_NS = 1777479806_897992000
LINES = [
    "[0 0.000000] recorder: Starting",
    "[1 0.001000] net: sent -512 bytes, ffffffff",
    "[2 0.002000]  net: literal, from the heap, 0x1230, 100%",
    "[3 0.003000] net: 1.50 2 3 4 5",
    "[7 0.004003] wrapped: lap 3 1 2 3 4 5 6 7 8",
    "[8 0.003000] net: fast",
    "[12 0.006003] torn: step 3",
    "[13 0.006004] torn: step 4",
    "[16 0.007000] torn: last",
]
#: A tick is a millisecond there.
LINES_32 = [re.sub(r" 0\.00(\d)(\d{3})\]", r" \1.\2]", line) for line in LINES]
TWEAKS = {"dial": -2, "knob": 7, "recorder_location": 0, "recorder_order": 1}


def build(lab, *flags, shared=False, **options):
    options.update(link=None, flags=flags)
    if not shared:
        return lab.compile(PROGRAM, LIBRARY, **options)
    library = lab.compile(LIBRARY, plugin=True, name="liboriginal.so", **options)
    return lab.compile(PROGRAM, libraries=[library], **options)


@pytest.fixture(scope="module")
def program(module_lab):
    return build(module_lab)


@pytest.fixture(scope="module")
def core(module_lab, program):
    return module_lab.core(program)


def tweaks_of(history):
    return {t.name: t.value for t in history.tweaks if t.name != "recorder_time_precision"}


def test_every_front_end_reads_a_core_and_a_process(lab, front_end, program, core):
    for target in ({"core": core}, {"pid": lab.start(program, "wait").pid}):
        dumped = lab.verb(front_end, "dump", program=program, **target)
        assert dumped.lines == LINES
        assert "no thread ids and copies no strings" in dumped.stderr
        assert "2 records unfinished" in dumped.stderr


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["-s"], {}),
        (["-s"], {"shared": True}),
        ([], {"shared": True, "compiler": "clang"}),
        (["-s", "-static", "-O2"], {}),
        (["-s", "-DOLD_LAYOUT", "-fno-toplevel-reorder"], {}),
        (["-DOLD_LAYOUT"], {"shared": True}),
    ],
    ids=str,
)
def test_however_it_was_linked(lab, flags, options):
    core = lab.core(build(lab, *flags, **options))
    assert lab.flightrec("dump", core).lines == LINES
    with open_source(str(core)) as history:
        assert tweaks_of(history) == TWEAKS
        assert history.process.start_ns == START_NS
        assert ("1.2" in history.process.layout) == ("-DOLD_LAYOUT" not in flags)
        names = [recorder.name for recorder in history.recorders]
        assert names == ["idle", "net", "recorder", "recorder_error", "torn", "wrapped"]


@pytest.mark.parametrize("library_first", [False, True])
def test_the_start_time_is_found_among_large_variables(lab, library_first):
    source = """
        #include <stdlib.h>
        #include "original_layout.h"
        char buffer[80 << 20];
        int main(void) { buffer[0] = 1; abort(); }"""
    sources = [source, LIBRARY][:: -1 if library_first else 1]
    program = lab.compile(*sources, link=None, flags=["-s", "-fno-toplevel-reorder"])
    with open_source(str(lab.core(program))) as history:
        assert history.process.start_ns == START_NS


def test_a_stripped_program_in_a_debugger(lab, debugger):
    program = build(lab, "-s", shared=True)
    shown = lab.debug(
        debugger,
        "fr-dump",
        "fr-list knob",
        "fr-prev 2 net",
        "fr-where",
        program=program,
        core=lab.core(program),
    )
    assert LINES[3] in shown[2].stdout and LINES[3] in shown[3].stdout
    assert shown[0].lines == LINES
    assert shown[1].lines[1].split() == ["knob", "7", "A", "knob"]


@pytest.mark.parametrize("layout", ["-DNEW_LAYOUT", "-DOLD_LAYOUT"])
def test_32_bits(lab, layout):
    core = lab.core(build(lab, "-s", layout, arch="i686"))
    dumped = lab.flightrec("dump", core)
    assert dumped.lines == LINES_32
    assert "elapsed times only" in dumped.stderr
    with open_source(str(core)) as history:
        assert tweaks_of(history) == TWEAKS


def test_another_byte_order_live_and_from_a_core(lab):
    program = build(lab, "-s", arch="s390x")
    emulator = tool("qemu-s390x")
    lab.start(emulator, "-g", "stub", program, ready=None)
    wait_until((lab.directory / "stub").exists)
    commands = ("target remote stub", "continue", "fr-dump", "kill")
    assert lab.gdb(*commands, program=program, executable=tool("gdb-multiarch"))[2].lines == LINES

    small_own_core = ["sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh"]
    run([*small_own_core, emulator, program], cwd=lab.directory, check=False, cores=True)
    (core,) = lab.directory.glob("qemu_*.core")
    dumped = lab.flightrec("dump", core, "--exe", program)
    assert dumped.lines == LINES and "unchecked" in dumped.stderr


def test_a_minidump(lab, program):
    save = "process save-core --plugin-name=minidump --style=full mini"
    lab.lldb(save, pid=lab.start(program, "wait").pid, load=False)
    assert lab.verb("lldb", "dump", core="mini", program=program).lines == LINES


def test_a_core_cut_inside_a_ring(lab, program, core):
    data = core.read_bytes()
    fast = data.index(struct.pack("=QQ", 8, 3000))
    (lab.directory / "cut").write_bytes(gzip.compress(data[:fast], 1))
    dumped = lab.flightrec("dump", "cut", "net", "--exe", program)
    assert dumped.lines == [LINES[1], dumped.lines[1], LINES[3]]
    assert "net: 3 slots lie beyond the end of the core" in dumped.stderr


def test_what_a_record_holds(core):
    with open_source(str(core)) as history:
        records = {record.order: record for record in history}
        net = next(recorder for recorder in history.recorders if recorder.name == "net")
        assert tuple(history.tally(net)) == (5, 4, 0, 1)
    sent, fast = records[1], records[8]
    assert (sent.args, sent.file, sent.function) == ((-512, 0xFFFFFFFF), "app.c", "fill")
    assert (sent.time_ns, sent.uncertainty_ns, sent.thread) == (START_NS + 10**6, 1000, None)
    assert sent.site.custom_letters == "E"
    assert abs(fast.time_ns - (START_NS + 5 * 10**6)) <= fast.uncertainty_ns


def test_jumps_plots_exports_and_snapshots(lab, core):
    assert LINES[3] in lab.flightrec("goto", core, "3").stdout
    jumped = lab.flightrec("wallclock", core, "2026-04-29T16:23:26.900000Z", "--format", "json")
    assert json.loads(jumped.stdout)["order"] == 2
    assert "torn.1" in lab.flightrec("plot", core, "torn.1").stdout
    lab.flightrec("export", core, "--format", "perfetto", "-o", "trace")
    assert b"step 4" in (lab.directory / "trace").read_bytes()
    lab.flightrec("save", core, "saved")
    for verb in (["dump", "--format", "json"], ["list"], ["status"]):
        from_core = lab.flightrec(verb[0], core, *verb[1:])
        assert lab.flightrec(verb[0], "saved", *verb[1:]).stdout == from_core.stdout


def test_a_numeric_trace_changes_a_stripped_process(lab, front_end):
    program = build(lab, "-s")
    running = lab.start(program, "wait")
    lab.verb(front_end, "trace", "knob=-3", pid=running.pid, program=program)
    running.wait_for("knob is -3")


@pytest.mark.parametrize(
    ("damage", "lost", "note"),
    [
        ("cycle", "nothing", ""),
        ("dangling", "nothing", "broken after torn: there is none at 0x7000"),
        ("absurd", "wrapped", "wrapped is left out: its size"),
    ],
)
def test_damage_spoils_one_recorder_at_most(lab, program, damage, lost, note):
    dumped = lab.flightrec("dump", lab.core(program, damage))
    assert dumped.lines == [line for line in LINES if lost not in line]
    assert note in dumped.stderr


def test_a_rebuilt_or_missing_binary_lends_no_text(lab):
    program = build(lab, name="app")
    core = lab.gcore(lab.start(program, "wait"))
    (lab.directory / "kept").mkdir()
    original = shutil.move(program, lab.directory / "kept" / "moved")
    assert "was not found; give it with --exe" in lab.flightrec("dump", core).stderr

    build(lab, "-O0", name="app")
    dumped = lab.flightrec("dump", core)
    assert "does not match the binary that ran" in dumped.stderr
    assert all(" <format at 0x" in line for line in dumped.lines)
    assert re.search(r"recorder_at_0x\w+: <format at 0x\w+> 0x3 0 0 0$", dumped.lines[6])
    assert lab.flightrec("dump", core, "--exe", original).lines == LINES

    under_root = lab.directory / "root" / program.relative_to("/")
    under_root.parent.mkdir(parents=True)
    os.rename(original, under_root)
    assert lab.flightrec("dump", core, "--sysroot", "root").lines == LINES


def test_busy_threads_never_show_a_mixed_record(lab):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        #include "original_layout.h"
        ORIGINAL_RECORDER(busy, 50000, "")
        static void *write_for_ever(void *unused) {
            for (uintptr_t n = 0;; n++) {
                ORIGINAL_RECORD(busy, "%lu %lu %lu %lu %lu", n, n, n, n, n);
                if (n % 500 == 0) usleep(1000);
            }
            return unused;
        }
        int main(void) {
            pthread_t thread;
            alarm(30);
            pthread_create(&thread, 0, write_for_ever, 0);
            while (((volatile struct original_recorder *)&recorder_info_for_busy)->writer < 60000)
                usleep(1000);
            puts("ready"), fflush(stdout);
            pause();
        }"""
    running = lab.start(lab.compile(source, LIBRARY, link=None))
    for _ in range(3):
        with open_source(str(running.pid)) as history:
            values = [record.args for record in history if record.recorder == "busy"]
        assert values == [(values[0][0] + n,) * 5 for n in range(len(values))]
        assert len(values) > 1000


@given(st.lists(st.tuples(st.integers(1, 50), st.booleans(), st.integers(0, 2)), min_size=1))
def test_times_rise_and_hold_the_truth_despite_fast_records(steps):
    now, truths, rings = 0, [], [([], []) for _ in range(3)]
    for order, (pause, fast, ring) in enumerate(steps, 1):
        now += pause
        orders, stamps = rings[ring]
        stamps.append((stamps[-1] if stamps else 0) if fast else now)
        orders.append(order)
        truths.append(now)
    line = Timeline()
    for number, (orders, stamps) in enumerate(rings):
        borrowed = bytes(map(int.__eq__, stamps, [0, *stamps]))
        line.add(number, array("Q", orders), array("q", stamps), borrowed, bytes(len(orders)))
    line.finish(ticks_a_second=10)
    assert list(line.times) == sorted(line.times) and not line.breaks
    assert list(line.orders) == list(range(1, len(steps) + 1))
    for place, (time, truth) in enumerate(zip(line.times, truths)):
        assert line.slack(place) is None or abs(time - truth) <= line.slack(place)


MIXED = """
    #include <stdlib.h>
    #include "original_layout.h"
    ORIGINAL_RECORDER(one, 30001, "")
    ORIGINAL_RECORDER(other, 700, "")
    int main(int count, char **words) {
        original_set_custom('E');
        original_set_custom('O');
        for (long n = 0; n < 40000; n++) {
            original_set_elapsed(n);
            ORIGINAL_RECORD(one, "%d %u %f", -n, n, original_real(n / 2.0));
            if (n > 35000 && n % 7 == 0)
                ORIGINAL_RECORD(one, ">%ld %d %d %d %+s", n << 32, 1, 2, 3, (uintptr_t)"five");
            if (n > 35000 && n % atoi(words[1]) == 0)
                ORIGINAL_RECORD(other, "<%d", n);
        }
        ORIGINAL_RECORD(other, "%E %O", (uintptr_t)&count, (uintptr_t)words);
        ORIGINAL_RECORD(other, "%E %O", original_real(1.5), 8);
        abort();
    }"""


@pytest.mark.parametrize("period", [1, 1000])
def test_large_rings_in_bulk_and_custom_letters_without_symbols(lab, period):
    core = lab.core(lab.compile(MIXED, LIBRARY, link=None, flags=["-s"]), period)
    with open_source(str(core)) as history:
        records = list(history)
        for window in (Window(), Window(history.recorders[:1], (20000, 0), (39000, 0))):
            rows = [
                (order, elapsed, batch.origin, batch.site, tuple(args))
                for batch in history.batches(window)
                for order, elapsed, *args in zip(batch.orders, batch.elapsed_ns, *batch.args)
            ]
            chosen = history.records(window)
            assert sorted(rows) == [
                (r.order, r.elapsed_ns, r.origin, r.site, r.args) for r in chosen
            ]
    orders = [record.order for record in records]
    assert orders == sorted(set(orders))
    plain = [record.args for record in records if len(record.args) == 3]
    assert plain == [(-n, n, n / 2) for n in range(40000 - (30001 - 2 * 714), 40000)]
    assert re.fullmatch("0x7f[0-9a-f]+ 0x7f[0-9a-f]+", records[-2].message)
    assert records[-1].message == "1.500000E+00 10"
