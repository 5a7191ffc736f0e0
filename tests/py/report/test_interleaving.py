"""Spans and calls that do not end in turn, or end on another thread."""

import json
from random import Random

import pytest

from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.history.spans import SpanStacks
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.exports import Timeline, write_export
from support import build_library, perfetto_importer, tool

JOBS = """
    #include <coroutine>
    #include <thread>
    #include "flightrec.h"
    RECORDER(jobs, 256, "");
    struct Job : std::coroutine_handle<> {
        struct promise_type {
            using Handle = std::coroutine_handle<promise_type>;
            Job get_return_object() { return {Handle::from_promise(*this)}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        };
    };
    Job job(int n)
    {
        FLIGHTREC_SPAN(jobs, "job %d", n);
        co_await std::suspend_always{};
        record(jobs, "done job %d", n);
    }
    int main()
    {
        {
            FLIGHTREC_SPAN(jobs, "all");
            Job started[] = {job(0), job(1), job(2), job(3)};
            started[0].resume();
            std::thread([&] { FLIGHTREC_SPAN(jobs, "helper"); started[2].resume(); }).join();
            started[3].resume();
            started[1].resume();
            FLIGHTREC_SPAN(jobs, "last");
        }
        return flightrec_save("saved");
    }"""


def objects(lab, *words):
    return [json.loads(line) for line in lab.flightrec(*words, "--format", "json").lines]


def paje_states(lab, path):
    result = lab.run(tool("pj_dump"), "-l", "9", path)
    assert result.stderr == ""
    rows = (line.split(", ") for line in result.lines)
    return {row[7]: round(float(row[5]) * 1e9) for row in rows if row[2] == "Function"}


def test_each_coroutines_span_has_its_own_duration(lab):
    lab.run(lab.compile(JOBS, cxx=True, flags=["-std=c++20"]))
    records = objects(lab, "dump", "saved", "jobs")
    assert all(each["args"] == [] for each in records if each["message"] == "end")
    at = {each["message"]: round(each["elapsed"] * 1e9) for each in records}
    expected = {
        done["message"][5:]: round(end["elapsed"] * 1e9) - at[done["message"][5:]]
        for done, end in zip(records, records[1:])
        if done["message"].startswith("done")
    }
    lab.flightrec("save", "saved", "again")
    nodes = [node for node in objects(lab, "calls", "again") if node["kind"] == "span"]
    assert {node["state"] for node in nodes} == {"finished"}
    took = {node["name"][6:]: node["duration_ns"] for node in nodes}
    assert {name: took[name] for name in expected} == expected
    assert [node["level"] for node in nodes if node["name"] == "jobs: last"] == [1]

    (stats,) = objects(lab, "stats", "saved")
    (row,) = [row for row in stats["spans"] if row["name"] == "job %d"]
    assert (row["count"], row["total_ns"]) == (4, sum(expected.values()))
    assert stats["ends_without_beginning"] == 0

    lab.flightrec("export", "saved", "jobs", "-o", "a.json")
    (slices,) = perfetto_importer.query(
        lab.directory / "a.json", "select name, dur from slice where dur"
    )
    assert len(slices) == len(took)
    assert dict(slices) == pytest.approx(took, abs=1)
    lab.flightrec("export", "saved", "-o", "a.trace")
    assert paje_states(lab, "a.trace") == pytest.approx(took, abs=1)


FIBRES = """
    #include <alloca.h>
    #include <stdlib.h>
    #include <ucontext.h>
    #define APART __attribute__((noinline)) void
    static ucontext_t home, fibres[2];
    static char stacks[2][32768];
    APART pause_in(int n) { swapcontext(&fibres[n], &home); }
    APART fibre(int n) { pause_in(n); }
    APART enter(int n) { swapcontext(&home, &fibres[n]); }
    APART grow(int size) { *(volatile char *)alloca(size) = 0; }
    APART recurse(int n) { if (n) recurse(n - 1); }
    int main(int argc, char **argv)
    {
        for (volatile int n = 0; n < 2; n++) {
            getcontext(&fibres[n]);
            fibres[n].uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = sizeof stacks[n]};
            fibres[n].uc_link = &home;
            makecontext(&fibres[n], (void (*)(void))fibre, 1, n);
        }
        enter(0), enter(1), grow(20000 * argc), enter(0), recurse(!!argv), enter(1);
        abort();
    }"""


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_calls_on_several_stacks(lab, compiler, level):
    flags = [level, "-finstrument-functions"]
    program = lab.compile(FIBRES, link=None, compiler=compiler, flags=flags)
    core = lab.core(program, env={"LD_PRELOAD": build_library().shared("flightrec-functions")})
    records = objects(lab, "dump", core, "functions")
    order_at = {round(each["elapsed"] * 1e9): each["order"] for each in records}
    calls = [
        (n["level"], n["name"], order_at[round(n["elapsed"] * 1e9) + n["duration_ns"]])
        for n in objects(lab, "calls", core)[1:]
    ]
    assert calls == [
        (1, "enter", 5),
        (2, "fibre", 14),
        (3, "pause_in", 13),
        (1, "enter", 9),
        (2, "fibre", 22),
        (3, "pause_in", 21),
        (1, "grow", 11),
        (1, "enter", 15),
        (1, "recurse", 19),
        (2, "recurse", 18),
        (1, "enter", 23),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_any_interleaving_with_its_start_overwritten(lab, seed):
    rng, origin = Random(seed), RecorderInfo("app", "", 8, Process(pid=1))
    begin, end = Site("span %d", mark=">"), Site("end", mark="<", linked=True)
    records, begun, depths, expected = [], [], {1: 0, 2: 0, 3: 0}, {}
    for order in range(1, 400):
        thread = rng.choice([1, 1, 1, 2, 3])
        record = Record(order, 0, None, 1000 * order, None, origin, begin, thread, (order,))
        if begun and (order > 300 or rng.random() < 0.45):
            link = begun.pop(rng.choice([-1, rng.randrange(len(begun))]))
            depths[thread] = max(depths[thread] - 1, 0)
            records.append(record._replace(site=end, args=(), depth=depths[thread], error=link))
            expected |= {f"span {link}": 1000 * (order - link)} if link > 50 else {}
        elif order <= 300:
            records.append(record._replace(depth=depths[thread]))
            depths[thread] += 1
            begun.append(order)
    records, stacks, found = records[50:], SpanStacks(), {}
    for record in records:
        stack = stacks[origin.process, record.thread]
        if record.site is begin:
            stack.begin(record)
        elif span := stack.end(record)[0]:
            found[span.begin.message] = record.elapsed_ns - span.begin.elapsed_ns
    assert found == expected
    with AddressNames() as names:
        write_export("paje", str(lab.directory / "out"), Timeline(records, names, {}))
    assert paje_states(lab, "out") == pytest.approx(expected, abs=1)


def test_a_span_that_ends_long_after_it_stopped_nesting(lab):
    origin = RecorderInfo("app", "", 8, Process(pid=1))
    begin, end, plain = Site("span %d", mark=">"), Site("end", mark="<", linked=True), Site("x")
    steps = [(begin, (1,), 0, 0), (begin, (2,), 1, 0), (end, (), 1, 1)]
    steps += [*[(plain, (), 1, 0)] * 70_000, (end, (), 0, 2), (plain, (), 0, 0)]
    records = [
        Record(order, 0, None, 1000 * order, None, origin, site, 1, *rest)
        for order, (site, *rest) in enumerate(steps, 1)
    ]
    with AddressNames() as names:
        for name in ("paje", "perfetto"):
            write_export(name, str(lab.directory / name), Timeline(records, names, {}))
    expected = {"span 1": 2000, "span 2": 70_002_000}
    assert paje_states(lab, "paje") == expected
    slices = perfetto_importer.query(
        lab.directory / "perfetto", "select name, dur from slice where dur"
    )
    assert slices == [list(expected.items())]
