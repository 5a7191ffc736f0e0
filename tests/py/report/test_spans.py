"""Function calls, spans, stacks and counters, and the verbs `calls` and `stats`."""

import json

import pytest

from flightrec.history.batches import rounds_of
from flightrec.history.model import Extras, Process, Record, RecorderInfo, Site
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.statistics import Statistics
from flightrec.report.symbols import Symbolizer
from flightrec.sources import open_source
from support import build_library

INSTRUMENTED = ["-O0", "-finstrument-functions"]


def preloaded(**more):
    return {"LD_PRELOAD": build_library().shared("flightrec-functions"), **more}


def tree(lab, source, *args):
    nodes = map(json.loads, lab.flightrec("calls", source, "--format", "json", *args).lines)
    return [(node["level"], node["name"], node["state"]) for node in nodes]


def test_calls_of_an_unmodified_cxx_program(lab):
    source = """#include <cstdlib>
        namespace shop { struct Cart { int add(int n) { return n ? add(n - 1) : 0; } }; }
        static void fail(const char *) { throw 1; }
        int main() { shop::Cart().add(1); try { fail(""); } catch (int) {} abort(); }"""
    program = lab.compile(source, cxx=True, link=None, flags=INSTRUMENTED)
    core = lab.core(program, env=preloaded())
    assert tree(lab, core) == [
        (0, "main", "open"),
        (1, "shop::Cart::add(int)", "finished"),
        (2, "shop::Cart::add(int)", "finished"),
        (1, "fail(char const*)", "finished"),
    ]
    text = lab.flightrec("calls", core).stdout
    assert "s      shop::Cart::add(int)\n" in text
    assert "flightrec calls" in lab.flightrec("dump", core).stderr
    stats = lab.flightrec("stats", core).stdout
    assert "shop::Cart::add(int)" in stats
    for debugger in ("gdb", "lldb"):
        transcript = lab.debug(debugger, "fr-calls", "fr-stats", core=core, program=program)
        assert [each.stdout for each in transcript] == [text, stats]


def test_longjmp_deep_recursion_and_a_wrapped_ring(lab):
    source = """#include <setjmp.h>
        #include <stdlib.h>
        jmp_buf back;
        void jump(void) { longjmp(back, 1); }
        void catcher(void) { if (!setjmp(back)) jump(); }
        void deep(int n) { if (n) deep(n - 1); }
        void last(void) {}
        int main(void) { catcher(); deep(1099); last(); abort(); }"""
    program = lab.compile(source, link=None, flags=INSTRUMENTED)
    assert tree(lab, lab.core(program, env=preloaded())) == [
        (0, "main", "open"),
        (1, "catcher", "finished"),
        (2, "jump", "left"),
        *((level, "deep", "finished") for level in range(1, 1101)),
        (1, "last", "finished"),
    ]
    wrapped = lab.core(program, env=preloaded(FLIGHTREC_TRACER_SIZE=4))
    assert tree(lab, wrapped) == [
        (1, "deep", "ended"),
        (0, "deep", "ended"),
        (0, "last", "finished"),
    ]


def test_a_plugin_is_named_after_it_has_gone(lab):
    plugin = lab.compile("void plugged(void) {}", link=None, plugin=True, flags=INSTRUMENTED)
    source = """#include <dlfcn.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
            void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "plugged"))();
            dlclose(plugin);
            abort();
        }"""
    core = lab.core(lab.compile(source, link=None), plugin, env=preloaded())
    assert tree(lab, core) == [(0, "plugged", "finished")]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cxx", [False, True])
def test_scoped_spans_and_marks(lab, compiler, cxx):
    source = """#include <stdlib.h>
        #include "flightrec.h"
        RECORDER(app, 32, "");
        static int work(int n) {
            FLIGHTREC_SPAN(app, "work %d", n); FLIGHTREC_SPAN(app, "inner");
            if (n == 1) return 1;
            RECORDER_TRACE(app) = -1;
            return 0;
        }
        int main(void) {
            record(app, ">marked");
            work(1); work(2); work(3);
            RECORDER_TRACE(app) = 0;
            record(app, "<done");
            abort();
        }"""
    flags = ["-Werror", "-Wshadow", "-Wpedantic"]
    core = lab.core(lab.compile(source, cxx=cxx, compiler=compiler, flags=flags))
    names = [(0, "marked"), (1, "work 1"), (2, "inner"), (1, "work 2"), (2, "inner")]
    assert tree(lab, core) == [(level, f"app: {name}", "finished") for level, name in names]
    assert tree(lab, core, "--grep", "work 2") == [(0, "app: work 2", "finished")]


def test_stacks_and_counters(lab):
    source = """#include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include "flightrec.h"
        RECORDER(app, 32, "");
        __attribute__((noinline)) static void touch(void) {
            FLIGHTREC_SPAN(app, "touch");
            memset(mmap(0, 100 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 100 * 4096);
        }
        int main(void) {
            fprintf(stderr, "%d %d", flightrec_record_stacks(RECORDER_INFO(app), 2),
                    flightrec_record_counters(RECORDER_INFO(app), "bogus,task-clock,page-faults"));
            touch();
            abort();
        }"""
    core, result = lab.crash(lab.compile(source, flags=["-O2"]))
    assert result.stderr.startswith("0 22")
    with open_source(str(core)) as history, Symbolizer(history.process) as symbols:
        begin = next(record for record in history if record.recorder == "app")
        frames = [symbols.describe(address) for address in begin.extras.stack]
    assert [(frame.function, frame.line) for frame in frames] == [("touch", 8), ("main", 14)]
    stats = lab.flightrec("stats", core, "--format", "json")
    counters = json.loads(stats.stdout)["spans"][0]["counters"]
    assert "Counter bogus is unknown" in stats.stderr
    if "Counter page-faults is unavailable" in stats.stderr:  # the kernel may forbid all of them
        assert counters == {}
    else:
        assert 100 <= counters["page-faults"] < 130
        assert counters["task-clock"] > 0


def summary_of(steps):
    """Of (time, format, thread); each record's counter 2 is a tenth of its time."""
    origin, sites, depths, records = RecorderInfo("app", "", 8, Process()), {}, {}, []
    for order, (time, text, thread) in enumerate(steps, 1):
        mark = text[0] if text[0] in "<>" else ""
        site = sites.setdefault(text, Site(text[len(mark) :], mark=mark))
        before = depths.get(thread, 0)
        depths[thread] = max(before + (mark == ">") - (mark == "<"), 0)
        record = Record(order, 0, None, time, None, origin, site, thread, ())
        extras = Extras(counters=((2, time // 10),))
        records.append(record._replace(depth=min(before, depths[thread]), extras=extras))
    return Statistics(rounds_of(records), AddressNames()).summary()


def test_durations():
    steps = [(0, "<orphan", 1), (0, ">outer", 1)]
    for n in range(1, 101):
        steps += [(n * 1000, ">inner", 1), (n * 1000 + (n * 37 % 100 + 1), "<end", 1)]
    summary = summary_of([*steps, (200_000, "<end", 1), (200_000, ">inner", 1)])
    keys = [
        "name",
        "count",
        "unfinished",
        "total_ns",
        "self_ns",
        "median_ns",
        "p99_ns",
        "max_ns",
        "slowest_order",
    ]
    assert [[span[key] for key in keys] for span in summary["spans"]] == [
        ["outer", 1, 0, 200_000, 194_950, 200_000, 200_000, 200_000, 2],
        ["inner", 100, 1, 5050, 5050, 50, 99, 100, 55],
    ]
    assert summary["ends_without_beginning"] == 1


def test_recursion_counts_once_and_threads_apart():
    times = [(0, ">f", 1), (10, ">f", 1), (20, ">f", 2), (30, "<", 1), (90, "<", 2), (100, "<", 1)]
    summary = summary_of(times)
    (span,) = summary["spans"]
    assert (span["count"], span["total_ns"], span["self_ns"]) == (3, 170, 170)
    assert span["counters"] == {"page-faults": 17}
    assert (summary["count"], summary["rate"]) == (6, 6e7)
    assert [(t["thread"], t["count"], t["longest_silence_ns"]) for t in summary["threads"]] == [
        (1, 4, 70),
        (2, 2, 70),
    ]
    assert [(s["duration_ns"], s["after_order"]) for s in summary["silences"][:2]] == [
        (60, 4),
        (10, 1),
    ]


def test_an_empty_selection():
    assert summary_of([])["count"] == 0


def test_calls_from_a_function_to_a_depth_and_without_the_short(lab):
    source = """#include <stdlib.h>
        #include <unistd.h>
        namespace shop { template <class T> T pay(T n) { return n ? usleep(400000) : 0; } }
        static void quick() {}
        static void visit(int n) { quick(); if (n) visit(n - 1); else shop::pay(1); }
        int main() { shop::pay(0); visit(1); abort(); }"""
    program = lab.compile(source, cxx=True, link=None, flags=INSTRUMENTED)
    core = lab.core(program, env=preloaded())

    def names(*args):
        return [(level, name.split("(")[0]) for level, name, _ in tree(lab, core, *args)]

    pay = "int shop::pay<int>"
    assert names("--from", "pay") == names("--from", "shop::pay") == [(0, pay), (0, pay)]
    assert names("--from", "visit", "--depth", 2) == [(0, "visit"), (1, "quick"), (1, "visit")]
    assert names("--depth", 0) == []
    assert names("--min-time", "390ms") == [(0, "main"), (1, "visit"), (2, "visit"), (3, pay)]
    assert names("--from", "visit", "--since", 10) == [(2, pay), (1, "visit"), (0, "visit")]
    assert "did you mean visit?" in lab.flightrec("calls", core, "--from", "vizit").stderr
