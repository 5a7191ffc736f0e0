"""`locks`: holders, waiters, contention and deadlocks."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightrec.base.errors import FlightrecError
from flightrec.report.analysis.lock_tables import parse_tables
from flightrec.report.analysis.locks import LockState
from support import ROOT, build_library

TESTS = ROOT / "tests"
SAMPLE = gzip.decompress((TESTS / "samples" / "lock-tables-1.gz").read_bytes())


def preloaded(**more):
    return {"LD_PRELOAD": build_library().shared("flightrec-threads"), **more}


def line_of(word):
    lines = (TESTS / "programs" / "threads_hangs.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {word}"))


@pytest.fixture(scope="module")
def hangs(module_lab):
    return module_lab.compile("threads_hangs.c", link=None)


def report(lab, source):
    return json.loads(lab.flightrec("locks", source, "--format", "json").stdout)


def live_report(lab, hangs, case):
    return report(lab, lab.start(hangs, case, env=preloaded()).pid)


def waits(deadlock):
    return {(s["waiter"]["thread_name"], s["lock"]["name"]) for s in deadlock["steps"]}


def users(lock):
    return [[use["thread_name"] for use in lock[role]] for role in ("holders", "waiters")]


def test_the_example_is_explained_alike_everywhere(lab):
    program = lab.compile(ROOT / "examples" / "deadlock.c", link=None, flags=["-O2"])
    core = lab.core(program, env=preloaded())
    text = lab.flightrec("locks", core).stdout
    assert text.startswith("Deadlock: ")
    assert "(alice) waits for mutex savings.lock since [" in text
    assert "(bob) waits for mutex checking.lock since [" in text
    assert "in transfer at deadlock.c:30:  pthread_mutex_lock(&to->lock);" in text
    for debugger in ("gdb", "lldb"):
        assert lab.verb(debugger, "locks", core=core, program=program).stdout == text
    lab.flightrec("save", core, "snapshot")
    assert lab.flightrec("locks", "snapshot").stdout == text


def test_a_deadlock_that_the_ring_has_forgotten(lab, hangs):
    pid = lab.start(hangs, "cycle", env=preloaded()).pid
    assert " wait " not in lab.flightrec("dump", pid, "locks").stdout
    found = report(lab, pid)
    (deadlock,) = found["deadlocks"]
    assert {
        (step["lock"]["name"], step["waiter"]["line"], step["holder"]["line"])
        for step in deadlock["steps"]
    } == {
        ("second", line_of("left-waits"), line_of("right-holds")),
        ("first", line_of("right-waits"), line_of("left-holds")),
    }
    assert users(found["locks"][0]) == [["left"], ["right", "take_first"]]


def test_since_when_is_the_records_own_time(lab, hangs):
    pid = lab.start(hangs, "self", env=preloaded()).pid
    (step,) = report(lab, pid)["deadlocks"][0]["steps"]
    dumped = lab.flightrec("dump", pid, "locks", "--tail", 2, "--format", "json")
    for use, record in zip((step["holder"], step["waiter"]), map(json.loads, dumped.lines)):
        assert (use["order"], use["thread"]) == (record["order"], record["thread"])
        assert use["elapsed"] == pytest.approx(record["elapsed"], abs=1e-4)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("self", {("twice", "first")}),
        ("join", {("joiner", None), ("take_first", "first")}),
        ("readers", {("reader", "table"), ("writer", "table")}),
        ("condition", {("holder", "work"), ("producer", "first")}),
    ],
)
def test_other_cycles(lab, hangs, case, expected):
    assert [waits(each) for each in live_report(lab, hangs, case)["deadlocks"]] == [expected]


def test_waiters_without_an_owner(lab, hangs):
    found = live_report(lab, hangs, "ownerless")
    assert found["deadlocks"] == []
    assert {lock["name"]: users(lock) for lock in found["locks"]} == {
        "work": [[], ["consumer"]],
        "tokens": [[], ["taker"]],
        "three": [[], ["arriver"]],
        "nested": [[hangs.name], []],
    }
    assert found["locks"][-1]["holders"][0]["count"] == 2


def test_a_holder_that_ended_long_ago(lab, hangs):
    (lock,) = live_report(lab, hangs, "orphan")["locks"]
    assert lock["holders"][0]["thread_state"] == "exited"
    assert users(lock)[1] == ["pass_through"]


def test_unlocking_by_another_thread_and_cancellation_leave_nothing(lab, hangs):
    found = live_report(lab, hangs, "released")
    assert found["locks"] == []
    (contended,) = found["contended"]
    assert (contended["name"], contended["waits"]) == ("first", 1)
    assert contended["total_ns"] > 2_000_000  # it slept through several looks


def test_a_full_table_says_so(lab, hangs):
    result = lab.flightrec("locks", lab.start(hangs, "overflow", env=preloaded()).pid)
    assert result.stdout.count("holds it") == 31
    assert "holds 7 more locks" in result.stderr


@pytest.mark.parametrize("env", [{}, {"FLIGHTREC_DIR": "rings"}])
def test_a_lock_that_a_fork_left_held(lab, hangs, env):
    child = int(lab.start(hangs, "forked", env=preloaded(**env)).stdout.split()[0])
    holders = {lock["name"]: lock["holders"][0] for lock in report(lab, child)["locks"]}
    assert holders.keys() == {"first", "second"}
    assert holders["first"]["thread_state"] == "left in the parent"
    assert (holders["second"]["thread"], holders["second"]["thread_state"]) == (child, "running")


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0")])
def test_cxx_shows_the_programs_own_lines(lab, compiler, level):
    source = """#include <csignal>
        #include <mutex>
        #include <thread>
        #include <unistd.h>
        namespace bank { std::mutex vault; }
        void audit(int) { std::unique_lock<std::mutex> held(bank::vault); _exit(0); }
        int main() {
            std::lock_guard<std::mutex> held(bank::vault);
            signal(SIGALRM, [](int) { abort(); });
            ualarm(700000, 0);
            std::thread(audit, 1).join();
        }"""
    program = lab.compile(source, cxx=True, link=None, compiler=compiler, flags=[level])
    (deadlock,) = report(lab, lab.core(program, env=preloaded()))["deadlocks"]
    steps = {step["lock"]["name"]: step for step in deadlock["steps"]}
    waiter, holder = steps["bank::vault"]["waiter"], steps["bank::vault"]["holder"]
    assert (waiter["function"], waiter["line"]) == ("audit(int)", 6)
    assert (holder["line"], steps[None]["waiter"]["line"]) == (8, 11)


def test_tables_are_kept_while_the_recorder_is_off(lab):
    source = """#include <pthread.h>
        #include <stdlib.h>
        #include "recorder.h"
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        int main(void) { recorder_trace_set("locks=-1"); pthread_mutex_lock(&lock); abort(); }"""
    (lock,) = report(lab, lab.core(lab.compile(source), env=preloaded()))["locks"]
    (holder,) = lock["holders"]
    assert (lock["name"], holder["order"], holder["line"]) == ("lock", None, 5)
    assert holder["elapsed"] > 0


def test_each_process_of_a_directory(lab):
    program = lab.compile(
        """#include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        pthread_mutex_t twice = PTHREAD_MUTEX_INITIALIZER;
        int main(void) {
            if (fork())
                return wait(NULL) < 0;
            pthread_mutex_lock(&twice);
            ualarm(300000, 0);
            pthread_mutex_lock(&twice);
        }""",
        link=None,
    )
    lab.run(program, env=preloaded(FLIGHTREC_DIR="rings"))
    reports = map(json.loads, lab.flightrec("locks", "rings", "--format", "json").lines)
    parent, child = sorted(reports, key=lambda each: len(each["deadlocks"]))
    assert (parent["deadlocks"], child["deadlocks"][0]["threads"]) == ([], [child["pid"]])
    assert f".{child['pid']}\nDeadlock: " in lab.flightrec("locks", "rings").stdout


def test_an_untraced_program_is_told_how(lab):
    program = lab.compile(
        '#include <stdlib.h>\n#include "recorder.h"\nRECORDER(a, 8, "");\nint main(){ abort(); }'
    )
    result = lab.flightrec("locks", lab.core(program), check=False)
    assert result.returncode == 1
    assert "flightrec run --threads" in result.stderr


def test_stored_tables_stay_readable():
    tables, whole = parse_tables(SAMPLE, "little")
    (cycle,) = LockState(tables).deadlocks()
    assert whole
    assert [(step.wait.order, step.cause.order) for step in cycle] == [(14, 7), (16, 11)]
    with pytest.raises(FlightrecError, match="upgrade"):
        parse_tables(SAMPLE[:4] + b"\2" + SAMPLE[5:], "little")


@given(st.lists(st.tuples(st.integers(6, 700), st.binary(min_size=1, max_size=8)), max_size=20))
def test_damaged_tables_give_true_cycles_or_none(damage):
    data = bytearray(SAMPLE)
    for at, patch in damage:
        start = at + len(SAMPLE) // 4
        data[start : start + len(patch)] = patch
    for cycle in LockState(parse_tables(bytes(data), "little")[0]).deadlocks():
        assert [step.blocker for step in cycle] == [s.wait.thread for s in cycle[1:] + cycle[:1]]
