"""The kernel's events: what is kept, where it is placed, and what happens when it is refused."""

import json
import os
import re
import signal
from collections import Counter
from datetime import datetime
from types import SimpleNamespace

import pytest

from flightrec.history.base import Window
from flightrec.history.kernel_events import Kind, kernel_recorder, kernel_table, kind_of
from flightrec.report.analysis.thread_states import State, ThreadStates
from flightrec.sources import open_source
from support import Lab, wait_until
from support.processes import command_directory

ON = {"FLIGHTREC_KERNEL": "1"}
UNPRIVILEGED = {"BY_CALL": "1", "AS_NOBODY": "1"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("kernel")) as lab:
        built = lab.compile("kernel_events.c", name="watched")
        answer = lab.run(built, "on", env={"AS_NOBODY": "1"})
        if answer.lines != ["switched on: 0"]:
            assert re.search("seccomp|paranoid|security module|Linux 4", answer.stderr), answer
            pytest.skip(answer.stderr.strip())
        return built


def events(history, *kinds):
    found = history.records(Window([kernel_recorder(history)]))
    return [each for each in found if not kinds or kind_of(each.site) in kinds]


def own_records(history):
    return [each for each in history if each.recorder == "steps"]


def printed(result, label):
    return int(re.search(rf"(?m)^{label} (\w+)", result.stdout)[1], 0)


def kept(lab, program, *args, env=ON):
    """The Result of a run, and its ring files."""
    result = lab.run(program, *args, env={**env, "FLIGHTREC_DIR": "rings"})
    return result, sorted((lab.directory / "rings").iterdir())


def totals(states, first, last):
    sums = Counter()
    for period in states.periods(first.thread, first.elapsed_ns, last.elapsed_ns):
        sums[period.state] += period.end_ns - period.start_ns
    assert sum(sums.values()) == last.elapsed_ns - first.elapsed_ns
    return sums


def assert_faults_lie_between_their_records(history, count):
    records = list(history)
    keys = [each.key for each in records]
    assert keys == sorted(set(keys))
    assert [each.key for each in history.records(reverse=True)] == keys[::-1]
    pages = {each.args[0]: [] for each in records if each.recorder == "steps"}
    for each in records:
        if each.recorder == "steps":
            pages[each.args[0]].append((each.message.split()[0], each.thread))
        elif kind_of(each.site) is Kind.FAULTS and each.args[1] in pages:
            pages[each.args[1]].append(("fault", each.thread))
    assert len(pages) == count
    for seen in pages.values():
        assert seen == [(step, seen[0][1]) for step in ("before", "fault", "after")]


# ---------------------------------------------------------------- what is kept


@pytest.mark.parametrize(
    "more", [{}, {"FLIGHTREC_SCHEME": "shared"}, {"FLIGHTREC_ORDER": "clock"}], ids=str
)
def test_faults_are_placed_between_the_records_around_them(lab, program, more):
    core = lab.core(program, "faults", env={**ON, **more})
    lab.flightrec("save", core, "again")
    for source in (core, "saved", "again"):
        with open_source(str(lab.directory / source)) as history:
            assert_faults_lie_between_their_records(history, 1000)
            if "FLIGHTREC_ORDER" not in more:
                assert [each.order for each in own_records(history)] == list(range(1, 2001))


def test_a_fault_names_its_instruction(lab, program):
    with open_source(str(lab.core(program, "faults", env=ON))) as history:
        first, *_, last = own_records(history)
        faults = ThreadStates(history).faults(first.thread, first.elapsed_ns, last.elapsed_ns)
        (fault,) = [each for each in faults if each.address == first.args[0]]
        offset = fault.caller - history.process.modules[0].bias
    assert lab.run("addr2line", "-fe", program, hex(offset)).lines[0] == "touch"


def test_an_ordinary_user_sees_sleeping_and_preemption(lab, program):
    rings = lab.directory / "rings"
    lab.run(program, "phases", env={**UNPRIVILEGED, "FLIGHTREC_DIR": str(rings)}, check=False)
    with open_source(str(next(rings.iterdir()))) as history:
        states = ThreadStates(history)
        sleep, slept, compete, competed = own_records(history)
        assert totals(states, sleep, slept)[State.BLOCKED] > 29_000_000
        competing = totals(states, compete, competed)
        assert competing[State.PREEMPTED] > 0 == competing[State.UNKNOWN]
        # The kernel's account leaves out what a hypervisor or an interrupt took.
        assert competing[State.RUNNING] > 0.9 * competed.args[0]
        assert not states.unrecorded(sleep.elapsed_ns, competed.elapsed_ns)
        every = [period for thread, period in states.all_periods() if thread == sleep.thread]
        assert all(one.end_ns == other.start_ns for one, other in zip(every, every[1:]))


def test_a_spool_has_them_in_their_places(lab, program):
    running = lab.start(program, "paced", env=ON)
    spooling = lab.start(
        command_directory() / "flightrec", "spool", running.pid, "spool", ready=None
    )
    wait_until(lambda: any((lab.directory / "spool").glob("*")))
    running.send()
    running.wait_for("done")

    def has_all():
        return len(lab.flightrec("dump", "spool", "steps", check=False).lines) == 1000

    wait_until(has_all)
    spooling.kill()
    with open_source(str(lab.directory / "spool")) as history:
        assert_faults_lie_between_their_records(history, 500)


@pytest.mark.usefixtures("program")
def test_an_incident_has_those_from_before_the_first_record(lab):
    early = lab.compile(
        """#include "flightrec.h"
        #include <unistd.h>
        int main(void) { usleep(1000); flightrec_incident("first"); flightrec_await_incident(); }"""
    )
    lab.run(early, env={**ON, "FLIGHTREC_INCIDENTS": "saved"})
    (snapshot,) = lab.directory.glob(f"saved/{early.name}*")
    with open_source(str(snapshot)) as history:
        assert events(history, Kind.BLOCKS)[0].order == 0
        assert history.tally(kernel_recorder(history)).written == len(events(history))


def test_they_evict_no_record_and_a_long_sleep_outlasts_them(lab, program):
    core = lab.core(program, "storm", 3000, env={**ON, "FLIGHTREC_TRACER_SIZE": "100"})
    with open_source(str(core)) as history:
        storm, calm, end = own_records(history)
        assert len(events(history)) == 100
        states = ThreadStates(history)
        assert states.unrecorded(storm.elapsed_ns, calm.elapsed_ns)[0][0] == storm.elapsed_ns
        (sleeper,) = (t for t, name in history.process.thread_names.items() if name == "sleeper")
        (period,) = states.periods(sleeper, storm.elapsed_ns, end.elapsed_ns)
        assert period.state is State.BLOCKED


def test_more_events_than_an_aside_can_count_stay_in_order(lab, program):
    core = lab.core(program, "storm", 540_000, env={**ON, "FLIGHTREC_TRACER_SIZE": "5000"})
    with open_source(str(core)) as history:
        keys = [each.key for each in history]
        assert keys == sorted(set(keys))
        assert [each.key for each in history.records(reverse=True)] == keys[::-1]
        assert max(k for _, k in keys) > 1 << 20 or history.tally(kernel_recorder(history)).dropped
        middle = keys[len(keys) // 2]
        assert history.oldest(Window(first=middle)).key == middle


def test_lost_events_are_counted_and_their_time_is_unknown(lab, program):
    """GDB runs the main thread without the collector, which lets the kernel's buffer overflow."""
    lab.gdb(
        # The kernel gives a processor's count with its next event there, so none may be left idle.
        f"set exec-wrapper taskset -c {min(os.sched_getaffinity(0))}",
        *("break storm_of_faults", "run"),
        *("set scheduler-locking on", "break usleep", "continue"),
        *("set scheduler-locking off", "delete", "continue", "gcore lossy"),
        program=program,
        args=["storm", "30000"],
        env=ON,
        load=False,
    )
    with open_source(str(lab.directory / "lossy")) as history:
        storm, calm, _ = own_records(history)
        states = ThreadStates(history)
        ((start, end),) = states.gaps()
        assert storm.elapsed_ns < start < calm.elapsed_ns < end
        assert states.unrecorded(storm.elapsed_ns, calm.elapsed_ns) == [(start, calm.elapsed_ns)]
        assert totals(states, storm, calm)[State.UNKNOWN] == calm.elapsed_ns - start
        counts = Counter(each.args[1] for each in events(history, Kind.FAULTS))
        lost = history.tally(kernel_recorder(history)).dropped
        assert 30000 <= max(counts.values()) + lost < 31000
    assert f"at least {lost:,} events were lost" in lab.flightrec("status", "lossy").stdout


# ---------------------------------------------------------------- since when


def assert_sleeper_is_blocked_since_it_began(status, out):
    before, after = (int(re.search(rf"{word} (\d+)", out)[1]) for word in ("before", "after"))
    threads = {each["name"]: each for each in json.loads(status)["kernel"]["threads"]}
    assert {name: each["state"] for name, each in threads.items()} == {
        "watched": "running",
        "sleeper": "blocked",
    }
    whole, fraction = threads["sleeper"]["since"][:-1].split(".")
    seconds = int(datetime.fromisoformat(whole + "+00:00").timestamp())
    assert before - 20_000 < seconds * 10**9 + int(fraction) < after + 20_000


@pytest.mark.parametrize("end", ["plain", "handled", "quit"])
def test_a_crash_shows_a_thread_that_has_only_just_blocked(lab, program, end):
    command = "run", "--kernel", "--keep", "rings", "--", program, "instant", end
    result = lab.flightrec(*command, check=False)
    assert -result.returncode == (signal.SIGQUIT if end == "quit" else signal.SIGSEGV)
    (ring,) = (lab.directory / "rings").iterdir()
    status = lab.flightrec("status", ring, "--format", "json")
    assert_sleeper_is_blocked_since_it_began(status.stdout, result.stdout)
    assert re.search(r"\(sleeper\) blocked for .*, since 2", lab.flightrec("status", ring).stdout)


@pytest.mark.parametrize("debugger", ["gdb", "lldb"])
def test_so_does_a_breakpoint(lab, program, debugger):
    run = {"gdb": "run instant >out", "lldb": "process launch -o out -- instant"}[debugger]
    commands = "b stop_here", run, "fr-status --format json"
    status = lab.debug(debugger, *commands, program=program, env=ON)[-1].stdout
    assert_sleeper_is_blocked_since_it_began(status, (lab.directory / "out").read_text())


def test_a_damaged_table_gets_a_note():
    history = SimpleNamespace(attachments=lambda: {"kernel": b'{"threads": [[1]]}'}, notes=[])
    history.note = history.notes.append
    assert kernel_table(history) is None
    assert "damaged" in history.notes[0]


def test_a_debuggers_core_has_the_events_before_the_last_record(lab, program):
    lab.gdb("run", "gcore taken", program=program, args=["storm", "10"], env=ON, load=False)
    with open_source(str(lab.directory / "taken")) as history:
        _, calm, end = own_records(history)
        assert totals(ThreadStates(history), calm, end)[State.BLOCKED] > 19_000_000


# ---------------------------------------------------------------- threads and children


def test_a_thousand_threads_need_no_descriptor_and_little_locked_memory(lab, program):
    limits = {"MOST_FILES": str(128 * os.cpu_count()), "MOST_LOCKED": "65536", "AS_NOBODY": "1"}
    result, (ring,) = kept(lab, program, "crowd", 500, env=limits)
    assert (result.lines[:2], result.stderr) == (
        ["switched on: 0", "descriptors: 1"],
        "",
    )  # the ring's
    with open_source(str(ring)) as history:
        pages = printed(result, "pages")
        faults = [e for e in events(history, Kind.FAULTS) if 0 <= e.args[1] - pages < 1000 * 4096]
        lost = history.tally(kernel_recorder(history)).dropped
        assert len({each.thread for each in faults}) == len(faults) >= 1000 - lost


def test_a_child_has_its_own_events_and_one_of_a_raw_fork_survives(lab, program):
    result = lab.flightrec("run", "--kernel", "--keep", "rings", "--", program, "children")
    (child, status), (_, raw_status) = re.findall(r"child (\d+): (\d+)", result.stdout)
    assert (status, raw_status) == ("0", "0")
    for ring in (lab.directory / "rings").iterdir():
        with open_source(str(ring)) as history:
            faults = events(history, Kind.FAULTS)
            touched = [each.thread for each in faults if each.args[1] == printed(result, "page")]
            assert touched == ([int(child)] if history.process.pid == int(child) else [])
    assert list((lab.directory / "rings").glob(f"*.{child}.*"))


def test_a_plugin_takes_its_threads_along_when_it_goes(lab, program):
    plugin = lab.compile('#include "recorder.h"\nRECORDER(plugged, 8, "");', plugin=True)
    host = lab.compile(
        """
        #include <dlfcn.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/stat.h>
        int main(int count, char **words)
        {
            for (int round = 0; round < count; round++) {
                struct stat with, without;
                void *plugin = dlopen(words[1], RTLD_NOW);
                stat("/proc/self/task", &with);
                dlclose(plugin);
                stat("/proc/self/task", &without);
                printf("%d %d ", (int)with.st_nlink - 2, (int)without.st_nlink - 2);
                printf("%d\\n", signal(SIGSEGV, SIG_DFL) == SIG_DFL);
            }
        }""",
        link=None,
    )
    assert lab.run(host, plugin, env=ON).lines == ["3 1 1"] * 2


@pytest.mark.parametrize("owner", ["tracer", "shared library"])
def test_the_threads_step_aside_for_a_namespace(lab, program, owner):
    if owner == "shared library":  # it starts before the tracer does
        program = lab.compile("kernel_events.c", link="shared")
    result = lab.flightrec("run", "--kernel", "--keep", "rings", "--", program, "namespace")
    assert result.lines[0] == lab.run(program, "namespace").lines[0]
    with open_source(str(lab.directory / "rings")) as history:
        assert printed(result, "page") in [each.args[1] for each in events(history, Kind.FAULTS)]


def test_collecting_goes_on_after_jumps_out_of_records(lab, program):
    _, (ring,) = kept(lab, program, "jumps")
    with open_source(str(ring)) as history:
        keys = [each.key for each in history]
        assert keys == sorted(set(keys))
        *_, calm, end = own_records(history)
        assert totals(ThreadStates(history), calm, end)[State.BLOCKED] > 19_000_000


def test_a_process_still_ends_with_its_last_thread(lab, program):
    assert lab.run(program, "leaves", env=ON).lines == ["the last thread"]


# ---------------------------------------------------------------- refusals


@pytest.mark.parametrize("answer", ["kill", "trap", "fail"])
def test_a_filter_gets_one_line_and_the_program_runs_on(lab, program, answer):
    result = lab.run(
        program, "sandbox", answer, "/usr/bin/env", "FLIGHTREC_KERNEL=1", program, "on"
    )
    assert result.lines == ["switched on: 1"]
    assert re.fullmatch(
        "flightrec: .*seccomp filter .* perf_event_open: allow it.*\n", result.stderr
    )


def test_a_filter_that_allows_it_is_no_obstacle(lab, program):
    result = lab.run(program, "sandbox", "allow", program, "on")
    assert (result.lines, result.stderr) == (["switched on: 0"], "")


def test_a_later_sandbox_for_all_threads_kills_nothing(lab, program):
    result, (ring,) = kept(lab, program, "late")
    with open_source(str(ring)) as history:
        assert printed(result, "page") in [each.args[1] for each in events(history, Kind.FAULTS)]


@pytest.mark.parametrize("way", ["bare", "killed", "atexit"])
def test_a_process_whose_last_thread_is_ours_ends_as_it_would_have(lab, program, way):
    plain, watched = (lab.run(program, way, env=env, check=False) for env in ({}, ON))
    assert plain.returncode == {"bare": 3, "killed": -signal.SIGSYS, "atexit": 0}[way]
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)


@pytest.mark.parametrize(("whose", "files"), [("parent", 1), ("child", 2)])
def test_a_sandbox_that_forbids_files_kills_no_child(lab, program, whose, files):
    result = lab.flightrec("run", "--kernel", "--keep", "rings", "--", program, "forbid", whose)
    assert result.lines == ["child: 0"]
    assert len(list((lab.directory / "rings").iterdir())) == files


def test_a_change_of_group_after_one_of_capabilities_aborts_nothing(lab, program):
    result = lab.flightrec("run", "--kernel", "--keep", "rings", "--", program, "drop")
    assert result.lines[0] == "setgid: -1, 1"
    with open_source(str(next((lab.directory / "rings").iterdir()))) as history:
        assert printed(result, "page") in [each.args[1] for each in events(history, Kind.FAULTS)]


@pytest.mark.xfail(os.getuid() == 0, reason="our threads keep their capabilities", strict=True)
@pytest.mark.parametrize("env", [ON, {"FLIGHTREC_INCIDENTS": "saved"}], ids=["kernel", "incidents"])
def test_nor_does_it_without_the_launcher(lab, program, env):
    assert lab.run(program, "drop", env=env, check=False).lines[:1] == ["setgid: -1, 1"]


def test_a_wrong_value_is_named(lab, program):
    result = lab.run(program, env={"FLIGHTREC_KERNEL": "2"})
    assert result.stderr == "flightrec: FLIGHTREC_KERNEL is ignored, as '2' is neither 1 nor 0\n"


def test_no_descriptor_at_all_gets_one_line(lab, program):
    result = lab.run(program, "on", env={"MOST_FILES": "0"})
    assert result.lines == ["switched on: 24"]
    assert re.fullmatch("flightrec: .* raise `ulimit -n`\n", result.stderr)


# ---------------------------------------------------------------- the launcher, and dumps

UNLINKED = """
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <unistd.h>
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *work(void *unused)
    {
        pthread_mutex_lock(&lock);
        usleep(2000);
        pthread_mutex_unlock(&lock);
        return unused;
    }
    int main(void)
    {
        pthread_t thread;
        struct sigaction action;
        sigaction(SIGSEGV, NULL, &action);
        printf("%d\\n", action.sa_handler == SIG_DFL);
        pthread_create(&thread, NULL, work, NULL);
        return pthread_join(thread, NULL);
    }"""


def test_with_the_other_tracers_every_number_stays(lab, program):
    unlinked = lab.compile(UNLINKED, link=None, flags=["-finstrument-functions"])
    seen = []
    for more in ([], ["--kernel"]):
        rings = lab.directory / f"rings{len(more)}"
        tracers = "--threads", "--functions", *more
        assert lab.flightrec("run", *tracers, "--keep", rings, "--", unlinked).lines == ["1"]
        with open_source(str(next(rings.iterdir()))) as history:
            formats = [r.format for r in history if not r.suborder and "wait" not in r.message]
            seen.append(sorted(formats))
            if more:
                lock, unlock = (r for r in history if r.recorder == "locks")
                assert totals(ThreadStates(history), lock, unlock)[State.BLOCKED] > 1_900_000
    assert seen[0] == seen[1]


def test_no_pattern_selects_them_too_unless_a_flag_hides_them(lab, program):
    core = lab.core(program, "storm", 10, env=ON)
    plain = lab.flightrec("dump", core)
    assert " faults at 0x" in plain.stdout and "--no-kernel" in plain.stderr
    assert plain.lines == lab.flightrec("dump", core, "all").lines
    own = [line for line in plain.lines if " kernel: " not in line]
    assert own and lab.flightrec("dump", core, "--no-kernel").lines == own
    lab.flightrec("run", "--kernel", "--keep", "rings", "--", "sleep", "0.001")
    assert "runs after being blocked" in lab.flightrec("dump", "rings").stdout
