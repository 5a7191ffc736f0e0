"""The scheduler: what it explores is possible, and what it keeps is followed record for record."""

import gzip
import itertools
import lzma
import random
import re
import shlex
import signal
from struct import calcsize
from typing import NamedTuple

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.control.schedules import (
    Schedule,
    Turn,
    Verdict,
    Why,
    launching,
    plans,
    read_schedule,
)
from flightrec.control.schedules.model import TURN_SHAPE
from flightrec.sources import open_source
from flightrec.stores.layout.own import schedule as stored
from support import Lab, tool
from support.processes import ROOT

KEEP = launching.keep()
SEEDS = [launching.explore(seed) for seed in range(3)]


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str
    records: list  # (order, thread's number, format)
    schedule: Schedule
    follow: str  # what makes another run follow this one


_numbers = itertools.count()


def scheduled(lab, wish, *command, child=False, **variables):
    rings = lab.directory / f"rings{next(_numbers)}"
    rings.mkdir()
    env = launching.environment(str(command[0]), base=variables)
    env |= {launching.VARIABLE: wish, "FLIGHTREC_DIR": str(rings), "FLIGHTREC_TRACER_SIZE": "4096"}
    result = lab.run(*command, env=env, check=False)
    runs = []
    for ring in rings.iterdir():
        with open_source(str(ring)) as history:
            if "schedule" in history.attachments():
                schedule = read_schedule(history)
                numbers = {thread.tid: number for number, thread in enumerate(schedule.threads)}
                records = [
                    (r.order, numbers[r.thread], r.format) for r in history if not r.suborder
                ]
                follow = launching.follow(schedule, f"{rings}.{len(runs)}", history)
                outputs = result.returncode, result.stdout, result.stderr
                runs.append(Run(*outputs, records, schedule, follow))
        ring.unlink()
    return min((run for run in runs if bool(run.schedule.lineage) == child), key=_lineage)


def _lineage(run):
    return run.schedule.lineage


def assert_replays(lab, wish, *command):
    first = scheduled(lab, wish, *command)
    assert (first.status, first.stderr) == (0, "")
    assert scheduled(lab, first.follow, *command)[:4] == first[:4]
    return first


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("cases")).compile("schedule_cases.c", name="cases")


@pytest.fixture(scope="module")
def cpp_cases(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("cpp"))
    return lab.compile("schedule_cases.cpp", flags=["-std=c++20", "-O0"], link=None)


# ---------------------------------------------------------------- exploring and following

KINDS = "locks tries timeouts others family pipes spinning stdio polling cancelling destructors"


@pytest.mark.parametrize("case", [*KINDS.split(), "processes"])
def test_a_correct_program_stays_correct_and_replays(lab, cases, case):
    for wish in (*SEEDS, KEEP):
        assert_replays(lab, wish, cases, case)


def test_so_does_what_cxx_builds_on_futexes(lab, cpp_cases):
    for wish in (*SEEDS, KEEP):
        assert_replays(lab, wish, cpp_cases)


def test_threads_that_poll_do_not_starve_the_one_that_they_wait_for(lab, cases):
    runs = (scheduled(lab, launching.explore(seed), cases, "polling") for seed in range(12))
    assert {(run.status, run.schedule.full) for run in runs} == {(0, False)}


def test_a_signal_ends_a_wait_and_is_no_deadlock(lab, cases):
    assert [scheduled(lab, wish, cases, "signals").status for wish in SEEDS] == [0, 0, 0]


@pytest.mark.parametrize("wish", [*SEEDS, KEEP])
def test_a_thread_that_is_signalled_at_its_birth_stays_one_thread(lab, cases, wish):
    run = scheduled(lab, wish, cases, "newborn")
    assert (run.status, len(run.schedule.threads)) == (0, 21)


def test_a_handler_that_blocks_does_not_stop_the_other_threads(lab, cases):
    assert [scheduled(lab, wish, cases, "stopping").status for wish in SEEDS] == [0, 0, 0]


def test_nor_does_one_that_has_interrupted_the_scheduler(lab, cases):
    assert [scheduled(lab, wish, cases, "interrupting", 40).status for wish in SEEDS] == [0, 0, 0]


def test_a_handler_in_strict_c_still_runs_only_once(lab):
    source = """#include <signal.h>
        static void handle(int number) { (void)number; }
        int main(void) {
            return signal(SIGINT, handle) == SIG_ERR || raise(SIGINT) || signal(SIGINT, SIG_IGN);
        }"""
    program = lab.compile(source, flags=["-std=c11"], link=None)
    assert "__sysv_signal" in lab.run(tool("nm"), program).stdout
    assert scheduled(lab, SEEDS[0], program).status == 0


def test_errors_are_those_of_the_c_library(lab):
    program = lab.compile("threads_behaviour.c", link=None)
    expected = lab.run(program).stdout
    assert {scheduled(lab, wish, program).stdout for wish in (*SEEDS, KEEP)} == {expected}


def test_seeds_differ_and_each_repeats(lab, cases):
    def orders():
        wishes = map(launching.explore, range(8))
        return [tuple(scheduled(lab, wish, cases, "tries").records) for wish in wishes]

    first = orders()
    assert len(set(first)) > 5
    assert orders() == first


def test_a_lenient_schedule_passes_over_what_cannot_be(lab, cases):
    schedule = scheduled(lab, SEEDS[0], cases, "records").schedule

    def threads_under(*turns):
        wish = launching.follow(schedule.with_turns(turns), lab.directory / "plan", lenient=True)
        run = scheduled(lab, wish, cases, "records")
        assert (run.status, run.stderr) == (0, "")
        return "".join(str(thread) for _, thread, text in run.records if "round" in text)

    assert threads_under() == "111112222233333"
    turns = Turn(2, 1), Turn(0, 1000), Turn(3, 3), Turn(77, 1), Turn(2, 1000), Turn(3, 1000)
    assert threads_under(*turns) == "332222233311111"


def test_a_forked_child_has_a_schedule_of_its_own(lab, cases):
    for wish in (SEEDS[1], KEEP):
        first = scheduled(lab, wish, cases, "forked", child=True)
        again = scheduled(lab, first.follow, cases, "forked", child=True)
        assert again.records == first.records
        assert (again.schedule.lineage, again.stderr) == (first.schedule.lineage, "")


def test_records_of_the_first_release_are_points_too(lab):
    plugin = lab.directory / "old.so"
    plugin.write_bytes(gzip.decompress((ROOT / "tests/samples/plugin-1-x86_64.so.gz").read_bytes()))
    program = lab.compile(
        """
        #include <dlfcn.h>
        #include <pthread.h>
        #include <unistd.h>
        #include "flightrec.h"
        RECORDER(both, 256, "Of both releases");
        static void (*old)(recorder_info *, long, long);
        static void *work(void *me) {
            for (int i = 0; i < 2; i++)
                old(RECORDER_INFO(both), (long)me, getpid());
            record(both, "new");
            return NULL;
        }
        int main(int argc, char **argv) {
            pthread_t thread;
            old = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "released_work");
            pthread_create(&thread, NULL, work, &thread);
            work(NULL);
            return pthread_join(thread, NULL);
        }"""
    )
    assert_replays(lab, KEEP, program, plugin)
    runs = [assert_replays(lab, launching.explore(seed), program, plugin) for seed in range(8)]
    old = [[thread for _, thread, text in run.records if "%ld" in text] for run in runs]
    assert max(len(list(itertools.groupby(threads))) for threads in old) > 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_races_adds_points_at_loads_and_stores(lab, compiler):
    source = """
        #include <pthread.h>
        static volatile int plain;
        static _Atomic int atomic;
        static void *add(void *unused) { plain++; atomic++; return unused; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, add, 0);
            add(0);
            pthread_join(thread, 0);
            return 10 * plain + atomic;
        }"""
    flags = shlex.split(lab.flightrec("config", "--races").stdout)
    program = lab.compile(source, compiler=compiler, link=None, libraries=flags)
    assert lab.run(program, check=False).returncode in (12, 22)
    runs = (scheduled(lab, launching.explore(seed), program) for seed in range(100))
    lost = next(run for run in runs if run.status != 22)
    assert lost.status == scheduled(lab, lost.follow, program).status == 12
    assert any(t.why is Why.PREEMPTED and t.what == "before a store" for t in lost.schedule.turns)


def test_a_real_program_gives_the_same_output(lab):
    data = random.Random(1).randbytes(2000) * 100
    (lab.directory / "data").write_bytes(data)
    command = tool("xz"), "-0", "-T3", "--block-size=30000", "--keep", "--force", "data"
    for wish in (*SEEDS, KEEP):
        assert_replays(lab, wish, *command)
        assert lzma.decompress((lab.directory / "data.xz").read_bytes()) == data


def test_time_at_a_prompt_changes_nothing(lab, cpp_cases):
    runs = (scheduled(lab, launching.explore(seed), cpp_cases) for seed in range(20))
    first = next(run for run in runs if "in time" in run.stdout)
    env = launching.environment(str(cpp_cases), base={launching.VARIABLE: first.follow})
    settings = [f"set environment {name}={value}" for name, value in env.items()]
    steps = "break before_notifying", "run >out 2>&1", "shell sleep 0.7", "continue"
    lab.gdb(*settings, *steps, program=cpp_cases, load=False)
    assert (lab.directory / "out").read_text() == first.stdout


# ---------------------------------------------------------------- what goes wrong


def test_a_deadlock_ends_the_program(lab, cases):
    run = scheduled(lab, SEEDS[0], cases, "stuck", WAITS="1")
    assert (run.status, run.schedule.verdict) == (-signal.SIGABRT, Verdict.DEADLOCK)
    assert re.fullmatch(r"flightrec: deadlock: .* all 2 threads wait.*\n", run.stderr)
    assert scheduled(lab, run.follow, cases, "stuck", WAITS="1")[:4] == run[:4]


@pytest.mark.parametrize("wish", [SEEDS[0], KEEP])
@pytest.mark.parametrize("rounds", ["4", "6"])
def test_other_input_is_told_at_the_first_record_that_differs(lab, cases, wish, rounds):
    first = scheduled(lab, wish, cases, "locks")
    run = scheduled(lab, first.follow, cases, "locks", rounds)
    order, thread, text = next(
        one for one, other in zip(first.records, run.records) if one != other
    )
    assert (run.status, run.schedule.verdict) == (0, Verdict.DIVERGED)
    assert run.stderr == f"flightrec: {run.schedule.message}\n"
    assert f'at record {order}: expected thread #{thread} to record "{text}", but it' in run.stderr


@pytest.mark.parametrize(
    ("wish", "trouble", "told"),
    [(KEEP, "BLOCKED", "stays blocked in a system call"), (SEEDS[0], "SPINS", "runs on without")],
)
def test_a_thread_that_never_comes_is_given_up(lab, cases, monkeypatch, wish, trouble, told):
    monkeypatch.setattr(plans, "_patience_ms", lambda _: 300)
    first = scheduled(lab, wish, cases, "stuck")
    env = launching.environment(str(cases), {launching.VARIABLE: first.follow, trouble: "1"})
    lab.start(cases, "stuck", env=env, ready=None).wait_for(told, stream="stderr")


def test_a_full_schedule_keeps_the_beginning(lab, cases):
    first = scheduled(lab, launching.keep(4096), cases, "others", "150")
    assert first.status == 0
    assert first.schedule.full
    last = first.schedule.turns[-1]
    end = last.order + last.steps
    run = scheduled(lab, first.follow, cases, "others", "150")
    assert (run.status, run.schedule.verdict) == (0, Verdict.OUTRUN)
    assert f"ends before record {end}, where it was full" in run.stderr
    assert 100 < end < len(first.records)
    assert run.records[: end - 1] == first.records[: end - 1]


@pytest.mark.parametrize("wish", ["seed:x", "keep:1", "follow:missing", "guide:/dev/null"])
def test_a_bad_wish_is_told_and_the_program_runs(lab, cases, wish):
    result = lab.run(
        cases, "locks", env=launching.environment(str(cases), {launching.VARIABLE: wish})
    )
    assert re.fullmatch(rf"flightrec: .*{wish.partition(':')[2]} .*\n", result.stderr)


# ---------------------------------------------------------------- the commands and the format


@pytest.mark.parametrize("source", ["core", "ring file", "snapshot"])
def test_a_crash_at_full_concurrency_happens_again(lab, cases, source):
    staged = {"STAGED": "1"}
    if source == "ring file":
        command = "run", "--schedule", "--keep", "rings", "--", cases, "crash"
        assert lab.flightrec(*command, env=staged, check=False).returncode == -signal.SIGSEGV
        path = "rings"
    else:
        env = launching.environment(str(cases), {**staged, launching.VARIABLE: KEEP})
        path = lab.core(cases, "crash", env=env)
    if source == "snapshot":
        lab.flightrec("save", path, path := "saved.frec")
    result = lab.flightrec("replay", path, "--", cases, "crash", check=False)
    assert (result.returncode, result.stderr) == (-signal.SIGSEGV, "")


def test_replay_asks_which_of_several_processes(lab, cases):
    lab.flightrec("run", "--schedule", "--keep", "rings", "--", cases, "forked")
    result = lab.flightrec("replay", "rings", "--", cases, "forked", check=False)
    assert result.returncode == 1 and "holds several processes" in result.stderr
    rings = list((lab.directory / "rings").iterdir())
    assert all(ring.name.split(".")[-2] in result.stderr for ring in rings)


def test_replay_warns_of_what_differs(lab, cases):
    first = lab.flightrec("run", "--schedule", "--keep", "rings", "--", cases, "locks")
    through_a_shell = lab.flightrec("replay", "rings", "--", "sh", "-c", f"{cases} locks; exit")
    assert (through_a_shell.stdout, through_a_shell.stderr) == (first.stdout, "")
    other = lab.compile("int main(void) { return 7; }", link=None)
    result = lab.flightrec("replay", "rings", "--", other, "two words", check=False)
    assert result.returncode == 7
    build, arguments, left = result.stderr.splitlines()
    assert f"{other} is another build" in build
    assert "had the arguments locks," in arguments
    assert left.endswith("but it is ending the program")

    lab.flightrec("save", "rings", "redacted.frec", "--redact")
    with open_source(str(lab.directory / "redacted.frec")) as history:
        assert read_schedule(history).arguments is None


def test_a_damaged_schedule_is_refused_or_read(lab, cases, monkeypatch):
    env = {launching.VARIABLE: SEEDS[1], "FLIGHTREC_DIR": "rings"}
    lab.run(cases, "tries", env=launching.environment(str(cases), env))
    chance, refused = random.Random(2), 0
    with open_source(str(lab.directory / "rings")) as history:
        whole = history.attachments()["schedule"]
        for _ in range(200):
            data = bytearray(whole[: chance.choice([None, chance.randrange(len(whole))])])
            for _ in range(chance.randrange(30) if data else 0):
                data[chance.randrange(min(len(data), chance.choice([80, 9999])))] ^= (
                    1 << chance.randrange(8)
                )
            monkeypatch.setattr(history, "attachments", lambda data=data: {"schedule": bytes(data)})
            try:
                plans.pack_plan(read_schedule(history), "cases", history)
            except FlightrecError:
                refused += 1
    assert 0 < refused < 200


def test_python_and_c_agree_on_the_layout(lab):
    wanted = {
        "sizeof(struct frec_schedule)": stored.HEAD.size,
        "sizeof(struct frec_birth)": stored.BIRTH_SIZE,
        "sizeof(struct frec_turn)": calcsize("=" + TURN_SHAPE),
        "sizeof(struct frec_plan)": calcsize(plans.HEAD_SHAPE),
        **{f"offsetof(struct frec_schedule, {n})": at for n, at in stored.HEAD.offsets.items()},
    }
    checks = "".join(f'_Static_assert({text} == {n}, "{text}");\n' for text, n in wanted.items())
    source = f'#include <stddef.h>\n#include "tracers/schedule/stored.h"\n{checks}'
    for arch in (None, "i686"):
        lab.compile(source, arch=arch, link=None, flags=["-fsyntax-only"])
