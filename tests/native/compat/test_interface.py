"""Programs written for the original, under both compilers and in both languages."""

import re

import pytest

from support.lab import PROGRAMS

STRICT = ["-pedantic", "-Werror"]
DIALECTS = [
    (compiler, standard) for compiler in ("gcc", "clang") for standard in ("c99", "c++98", "c++20")
]


def messages(text):
    return [re.sub(r"^\[.*?\] ", "", line) for line in text.splitlines()]


def build(lab, name, compiler, standard, flags=()):
    text = (PROGRAMS / "classic" / name).read_text()
    flags = [f"-std={standard}", *flags]
    return lab.compile(text, cxx="++" in standard, compiler=compiler, flags=flags)


@pytest.mark.parametrize(("compiler", "standard"), DIALECTS)
def test_every_macro(lab, compiler, standard):
    result = lab.run(build(lab, "whole_interface.c", compiler, standard, STRICT))
    assert result.stdout == ""
    assert result.stderr.splitlines() == [
        f"[77 {'2.000' if lab.arch == 'i686' else '2.000000'}] main: entry 4",
        "ERROR: always",
        "ERROR: always 2",
        "main: none",
        "main: 5 -3 1 -2",
        "main: array literal c 9",
        "main: 1.5 2.25 1",
        "main: missing 1 <missing>",
        "main: surplus 1",
        "main: 123456789101112",
        "main: fast 1",
        "main: fast 2",
        "main: numbered",
        "main: numbered 1 2",
        "main: appended -1 0.5 text",
        "main: appended 1 2 3 4 5",
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("standard", ["c++98", "c++17"])
def test_clients_overloads_and_namespaces(lab, compiler, standard):
    assert lab.run(build(lab, "overloads.cpp", compiler, standard)).stderr.splitlines() == [
        "list: tree5 tree0 102 12",
        "list: 99 8 1 3",
        "list: temporary",
        "list: constructed by name",
        "list: generic 1",
        "list: generic 2",
        "list: 7 (nil) 3",
    ]


INLINE = """#include "recorder.h"
    RECORDER(MAIN, 4, "");
    __attribute__((always_inline)) inline void step(unsigned count, int limit) {
        RECORD_TIMING_BEGIN(MAIN);
        record(MAIN, "%%u %%d", count, limit);
        RECORD_TIMING_END(MAIN, "Took", "steps", count);
        %s
    }
    int main(void) { step(1, 2); recorder_dump_for("MAIN"); }"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_c_inline_function_draws_only_the_programs_own_warnings(lab, compiler):
    program = lab.compile(INLINE % "", compiler=compiler, flags=STRICT)
    assert messages(lab.run(program).stderr)[0] == "MAIN: 1 2"
    own = 'static int calls; record(MAIN, "%d %d", calls++, count < limit);'
    errors = lab.compile(INLINE % own, compiler=compiler, flags=["-Wno-error"], check=False).stderr
    assert len(re.findall(r"warning: .*static.* inline function", errors)) == 1
    assert "sign-compare" in errors


def test_thirteen_arguments_do_not_compile(lab):
    result = lab.compile(
        """#include "recorder.h"
        RECORDER(MAIN, 4, "");
        int main(void) { record(MAIN, "", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13); }""",
        check=False,
    )
    assert result.failed
    assert "at_most_12_arguments" in result.stderr


@pytest.fixture(
    scope="module",
    params=[(c, s) for c in ("gcc", "clang") for s in ("gnu11", "gnu++17")],
    ids="-".join,
)
def manual(module_lab, request):
    return build(module_lab, "manual.c", *request.param)


def test_hanoi(lab, manual):
    result = lab.run(manual, "hanoi")
    lines = messages(result.stderr)
    assert result.lines == ["2", "1024"]
    assert lines[:2] == ["TIMING: Begin", "MY_TIMING_2: End"]
    assert (len(lines), lines[-1]) == (1026, "MOVES: Move disk from MIDDLE to RIGHT")


def test_crash(lab, manual):
    result = lab.run(manual, "crash")
    assert result.lines == ["Signal handler for 11 called"]
    assert "MAIN: About to write through (nil)" in messages(result.stderr)


def test_threads_and_background_dump(lab, manual):
    variables = {"RECORDER_DUMP": "MAIN", "RECORDER_TWEAKS": "loops=900 recorder_dump_sleep=1"}
    result = lab.run(manual, "threads", env=variables)
    assert messages(result.stdout) == ["MAIN: 4 threads took 900 records each"]


def test_strings_types_and_indentation(lab, manual):
    assert messages(lab.run(manual, "types", env={"MY_APP_TRACES": "main"}).stderr) == [
        "MAIN: Meeting person(Ada,36) and person(Ada,36)",
        " MAIN: Saying Hello",
        "MAIN: Leaving",
        "MAIN: Meeting person(?) and person(Ada,36)",
        " MAIN: Saying Hello",
        "MAIN: Leaving",
    ]


def test_ring_with_blocking_writers(lab, manual):
    assert lab.run(manual, "ring").lines == ["900"]


TIMED = """
    #include <stdint.h>
    static uintptr_t now;
    #define recorder_tick() now
    #include "recorder.h"
    RECORDER(tm, 32, "Timing");
    int main(int argc, char **argv) {
        recorder_trace_set(argv[argc - 1]);
        for (int pass = 0; pass < 10; pass++, now += 10000) {
            RECORD_TIMING_BEGIN(tm);
            now += 10000;
            RECORD_TIMING_END(tm, "Sent", "bytes", 100);
        }
        recorder_dump_for("tm");
    }"""


def test_f22_timing_reports_the_duration_of_a_pass(lab):
    program = lab.compile(TIMED)
    first, second = messages(lab.run(program, "tm=90").stderr)[:2]
    assert first == "tm: Sent 5555.56 bytes/s, total 500, 55.56 loops/s, avg duration 10000.00 us, "
    assert second.startswith("tm: Sent 5000.00 bytes/s, total 1000, 50.00 loops/s")
    assert len(messages(lab.run(program, "tm=0").stderr)) == 10
    assert len(messages(lab.run(program, "tm=a", env={"RECORDER_SHARE": "share"}).stderr)) == 1


def test_f23_rings_are_not_in_the_executable(lab):
    source = """#include "recorder.h"
        RECORDER(MAIN, %d, "");
        int main(void) { return record(MAIN, "one") != 0; }"""
    small, large = (lab.compile(source % size) for size in (8, 1 << 20))
    lab.run(large)
    assert large.stat().st_size - small.stat().st_size < 4096


def test_standalone_printf_records(lab):
    program = lab.compile(
        """#include "recorder.h"
        #include <stdio.h>
        void other(void);
        int main(void) { printf("one %d\\n", 1); other(); recorder_dump_for("printf"); }""",
        """#include "recorder.h"
        void other(void) { printf("two"); }""",
        flags=["-DRECORDER_STANDALONE_PRINTF", "-DRECORDER_NO_ATOMICS"],
    )
    result = lab.run(program)
    assert (result.stdout, messages(result.stderr)) == ("", ["printf: one 1", "printf: two"])


def test_standalone_takes_the_programs_clock_and_has_no_threads(lab):
    lab.flightrec("vendor", "recorder")
    program = lab.compile(
        """#include "recorder/recorder.h"
        RECORDER(MAIN, 4, "");
        static uintptr_t now;
        uintptr_t recorder_tick(void) { return now; }
        int recorder_trace_set(const char *spec) { return !spec; }
        int main(void) {
            now = 3 * RECORDER_HZ;
            record(MAIN, "late");
            recorder_dump_for("MAIN");
        }""",
        *(lab.directory / "recorder").glob("*.c"),
        flags=["-DRECORDER_STANDALONE", "-O0"],
        link=None,
    )
    assert lab.run(program).stderr == "[1 3.000000] MAIN: late\n"
    removed = "pthread_create|recorder_(chan|background|dump_on|ring_new)"
    assert not re.findall(removed, lab.run("nm", program).stdout)


MACRO_NAMES = """
#include "flightrec.h"
#define LOG net
#define SETTING limit
#define DEBUG 1
#define QUIET
#define FAILED (-1)
RECORDER_DECLARE(LOG);
RECORDER(LOG, 8, "");
RECORDER_TWEAK_DEFINE(SETTING, 1, "")
RECORDER(DEBUG, 8, "");
RECORDER_DEFINE(QUIET, 8, "");
FLIGHTREC_RECORDER(FAILED, 8, "", FLIGHTREC_SHARED);
int main(void) {
    recorder_trace_set("limit=7");
    record(LOG, "%d", (int)RECORDER_TWEAK(SETTING));
    RECORD_1(DEBUG, "%d", RECORDER_ENABLED(DEBUG));
    RECORD_FAST(QUIET, "%s", RECORDER_INFO(LOG)->name);
    record(FAILED, "%d", (int)RECORDER_TRACE(FAILED));
    recorder_dump_for("net|log|debug|quiet|failed");
    return 0;
}"""


@pytest.mark.parametrize(("compiler", "standard"), [("gcc", "c99"), ("clang", "c++11")])
def test_a_name_that_is_a_macro_for_a_name_expands(lab, compiler, standard):
    flags = [f"-std={standard}", *STRICT]
    program = lab.compile(MACRO_NAMES, cxx="++" in standard, compiler=compiler, flags=flags)
    assert messages(lab.run(program).stderr) == ["net: 7", "DEBUG: 1", "QUIET: net", "FAILED: 0"]


def test_names_can_stay_as_written(lab):
    program = lab.compile(MACRO_NAMES.replace("(-1)", "-1"), flags=["-DFLIGHTREC_NAMES_AS_WRITTEN"])
    assert messages(lab.run(program).stderr)[1:4] == ["LOG: 1", "DEBUG: 1", "QUIET: LOG"]
