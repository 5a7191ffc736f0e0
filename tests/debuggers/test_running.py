"""--run and break, in real debuggers."""

import json
import os
import re
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from flightrec.base.installation import find_debugger, gdb_loader, lldb_loader
from flightrec.control.execution.control import NEVER
from flightrec.stores.layout.anchors import find_anchors
from flightrec.stores.layout.own.structs import CONTROL
from flightrec.target.process import ProcessMemory
from support import tool, wait_until
from support.debuggers import spell
from support.processes import ROOT

#: `record full` cannot step through the C library's vector instructions.
NO_VECTORS = {
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps="
    "-AVX2,-AVX,-AVX_Fast_Unaligned_Load,-AVX512F,-AVX512VL,-XSAVEC"
}


@pytest.fixture(scope="module")
def steps(module_lab):
    return module_lab.compile("jump_steps.c", flags=["-O0"])


@pytest.fixture(scope="module")
def threads(module_lab):
    return module_lab.compile("jump_threads.c", flags=["-O0"])


def value(result):
    return result.stdout.split()[-1]


def frame(debugger):
    return {"gdb": "frame", "lldb": "frame info"}[debugger]


def status_of(pid):
    return Path(f"/proc/{pid}/status").read_text()


def is_running(pid):
    return "State:\tt" not in status_of(pid)


def control_of(pid):
    with closing(ProcessMemory(pid)) as memory:
        anchor = find_anchors(memory)[0]
        return CONTROL.unpack(memory.read(anchor.control, CONTROL.size), anchor.abi)


def test_start_forward_and_back(lab, steps, debugger):
    listing = {"gdb": "maint info breakpoints", "lldb": "breakpoint list"}[debugger]
    session = lab.debug(
        debugger,
        *("fr-goto 1 --run", "p step", "fr-goto 2 --run", "fr-goto 141 --run", "p step"),
        *("fr-dump net disk", "fr-prev 2", "fr-goto --run", "p step"),
        *("fr-goto 140 --run --exact", frame(debugger), listing, "continue"),
        program=steps,
    )
    assert [value(session[i]) for i in (1, 4, 8)] == ["1", "71", "70"]
    assert re.search(r"=> \d+ .*// DISK", session[2].stdout)
    assert [line.split()[0] for line in session[5].lines] == [f"[{n}" for n in range(126, 142)]
    assert "differently" not in session.stderr
    assert "frec_stop_hook" in session[10].stdout
    assert "stop_hook" not in session[11].stdout
    assert "finished" in session[12].stdout


@pytest.mark.parametrize(
    "build",
    [{"link": "shared"}, {"flags": ["-static"]}, {"flags": ["-static-pie", "-fPIE"]}],
    ids=["shared", "static", "static-pie"],
)
def test_however_it_is_linked(lab, debugger, build):
    program = lab.compile("jump_steps.c", **build)
    session = lab.debug(
        debugger, "fr-goto 1 --run", frame(debugger), "fr-goto 9 --run", program=program
    )
    assert "work" in session[1].stdout
    assert "=> [9 " in session[2].stdout


def test_a_new_run_in_lldb_needs_the_users_consent_except_in_batch_mode(lab, steps):
    lldb = [find_debugger("lldb"), "-x", steps, "-O", f"command script import {lldb_loader()}"]
    there_and_back = ("fr goto 9 --run", "fr goto 3 --run")
    declined = lab.run(*lldb, input="\n".join([*there_and_back, "n", "p step", ""]), check=False)
    assert "not restarted" in declined.stderr
    options = [word for command in (*there_and_back, "p step") for word in ("-o", command)]
    assert value(lab.run(*lldb, "-b", *options)) == "2"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_stepping_goes_on_from_the_statement(lab, debugger, level):
    session = lab.debug(
        debugger,
        *("fr-goto 5 --run", "fr-goto 5 --run", "bt", "next", frame(debugger)),
        *("fr-break disk", "continue", "bt", "next", "p $fr_order"),
        program=lab.compile("jump_steps.c", flags=[level]),
    )
    assert session[1].lines[-1] == session[0].lines[-1]
    assert re.search(r"#0.*work.*jump_steps.c:27", session[2].stdout)
    assert re.search(r"#0.*work.*jump_steps.c:28", session[4].stdout)
    assert re.search(r"#0.*work.*jump_steps.c:28", session[7].stdout)
    assert value(session[9]) == "6"


def test_the_variables_follow_the_program(lab, steps, debugger):
    session = lab.debug(
        debugger,
        *("fr-break net", "run", "p $fr_arg2", "fr-break --delete", "b pause_here", "continue"),
        *("p $fr_order", "fr-prev", "p $fr_order", "finish", "p $fr_order"),
        program=steps,
    )
    assert '"job"' in session[2].stdout
    assert [value(session[i]) for i in (6, 8, 10)] == ["20", "19", "20"]


def test_a_tracers_record_leads_to_the_programs_call(lab, debugger):
    text = """#include <pthread.h>
        pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
        int main(void) { int turn = 7;
            pthread_mutex_lock(&door); // LOCK
            pthread_mutex_unlock(&door);
            return turn - 7; }"""
    session = lab.debug(
        debugger,
        *("fr-goto 1 --run", "p turn", "fr-break locks", "continue", frame(debugger)),
        program=lab.compile(text, flags=["-O0"], tracers=["threads"]),
    )
    assert re.search(r"In main at .*=> 4 .*// LOCK", session[0].stdout, re.DOTALL)
    assert value(session[1]) == "7"
    assert re.search(r"main.*\.c:5", session[4].stdout)


def test_a_stripped_program(lab, debugger):
    program = lab.compile("jump_steps.c", flags=["-O2", "-s", "-Wl,--export-dynamic-symbol=work"])
    session = lab.debug(debugger, "fr-goto 50 --run", frame(debugger), program=program)
    assert "work" in session[1].stdout


def test_a_run_that_goes_differently(lab, steps, debugger):
    session = lab.debug(
        debugger,
        *("fr-goto 8 --run", "fr-goto 4 --run", "fr-goto [5 0.000100] net: step 9 --run"),
        "fr-goto 5000 --run",
        program=steps,
        env={"JUMP_VARY": "1"},
        check=False,
    )
    assert re.search(r"differently: record 4 was `disk: echo \d+.*now is `disk", session[1].stderr)
    assert "was `net: step 9`, and now is `net: step 3" in session[2].stderr
    assert session[3].failed
    assert "ended without reaching record 5000" in session[3].stderr


def test_the_users_breakpoint_stops_it_and_ends_the_request(lab, steps, debugger):
    session = lab.debug(
        debugger, "b pause_here", "fr-goto 50 --run", frame(debugger), "continue", program=steps
    )
    assert "stopped before it reached record 50" in session[1].stderr
    assert "pause_here" in session[2].stdout
    assert "finished" in session[3].stdout


def test_other_threads_leave_the_history_alone(lab, threads, debugger):
    goals = (200_000, 450_000)
    commands = [
        command
        for goal in goals
        for command in (f"fr-goto {goal} --run --format json", "p worker", "p turn", "fr-dump tiny")
    ]
    session = lab.debug(debugger, *commands, program=threads)
    for goal, (reached, worker, turn, dumped) in zip(goals, (session[:4], session[4:])):
        record = json.loads(reached.lines[-1])
        assert record["order"] == goal
        assert record["args"] == [int(value(worker)), int(value(turn))]
        assert len(dumped.lines) > 1
        assert dumped.lines[-1].startswith(f"[{goal} ")


def test_numbers_from_the_clock_only_go_forward(lab, steps, debugger):
    session = lab.debug(
        debugger,
        *("fr-goto 1 --run", "p step", "finish", "fr-goto 1 --run"),
        program=steps,
        env={"FLIGHTREC_ORDER": "clock"},
        check=False,
    )
    assert "first record after it" in session[0].stderr
    assert value(session[1]) == "1"
    assert "can only go forward" in session[3].stderr


def test_reverse_execution(lab, steps):
    session = lab.gdb(
        *("fr-goto 19 --run", "record full", "fr-goto 21 --run", "p step", "info inferiors"),
        *("fr-goto 20 --run", "p step", "fr-goto 22 --run", "p step", "info inferiors"),
        *("fr-goto 3 --run", "p step"),
        program=steps,
        env=NO_VECTORS,
    )
    assert [value(session[i]) for i in (3, 6, 8, 11)] == ["11", "10", "11", "2"]
    assert "=> [20 " in session[5].stdout
    assert "[21 " not in session[5].stdout
    assert "=> [22 " in session[7].stdout
    assert session[4].stdout == session[9].stdout  # the same process
    assert "before the recording began" in session[10].stderr


def test_an_attached_process_is_not_restarted_and_keeps_nothing_of_ours(lab, threads, debugger):
    running = lab.start(threads, "wait")
    session = lab.debug(
        debugger, "fr-goto 1 --run", "fr-break rare", "detach", pid=running.pid, check=False
    )
    assert "never restarted" in session[0].stderr
    assert not session[1].failed
    (lab.directory / "go").touch()
    running.wait_for("finished at 900005")
    assert control_of(running.pid).attention_breaks == 0


def test_a_break_ends_at_the_first_record_after_detach(lab):
    program = lab.compile("""#include <stdio.h>
        #include <unistd.h>
        #include "recorder.h"
        RECORDER(a, 8, "");
        RECORDER(b, 8, "");
        int main(void) {
            record(a, "first");
            puts("ready");
            fflush(stdout);
            while (access("go", F_OK)) usleep(2000);
            record(b, "second");
            puts("recorded");
            fflush(stdout);
            sleep(60);
        }""")
    running = lab.start(program)
    lab.gdb("fr-break a", "detach", pid=running.pid)
    assert control_of(running.pid).attention_breaks
    (lab.directory / "go").touch()
    running.wait_for("recorded")
    assert not control_of(running.pid).attention_breaks


def test_the_program_outlives_a_debugger_that_is_killed(lab, threads):
    running = lab.start(threads, "wait")
    words = [
        "-nx",
        "-batch",
        "-x",
        gdb_loader(),
        "-p",
        str(running.pid),
        "-ex",
        "fr-goto 5000 --run",
    ]
    gdb = lab.start(find_debugger("gdb"), *words, ready=None)
    wait_until(lambda: control_of(running.pid).stop_from == 5000 and is_running(running.pid))
    os.kill(gdb.pid, signal.SIGKILL)
    wait_until(lambda: "TracerPid:\t0\n" in status_of(running.pid))
    (lab.directory / "go").touch()
    running.wait_for("finished at 900005")
    assert "worker" in lab.flightrec("dump", running.pid, "rare", "--tail", "1").stdout


def test_break(lab, steps, debugger):
    session = lab.debug(
        debugger,
        *(
            "fr-break disk",
            "run",
            "p step",
            "continue",
            "p step",
            "fr-break nosuch",
            "fr-break NET",
        ),
        *("continue", frame(debugger), "fr-goto 100 --run", "fr-break --delete", "continue"),
        program=steps,
        check=False,
    )
    assert [i for i, result in enumerate(session) if result.failed] == [5]
    assert [value(session[i]) for i in (2, 4)] == ["1", "2"]
    assert "disk: echo 2" in session[3].stdout
    assert "net: step 3" in session[7].stdout
    assert "work" in session[8].stdout
    assert "stopped before it reached" in session[9].stderr
    assert "finished" in session[11].stdout


def test_break_misses_no_thread(lab, threads, debugger):
    stops = ("continue", "p worker", "p $fr_arg1") * 3
    session = lab.debug(
        debugger, "fr-break rare", "run", *stops, "continue", program=threads, check=False
    )
    # LLDB may report two threads in one stop, and the program then ends a `continue` sooner.
    assert sorted(re.findall(r"Stopped at .* worker (\d) done", session.stdout)) == ["0", "1", "2"]
    for at in (2, 5, 8):
        if "Stopped at" in session[at].stdout:
            assert value(session[at + 1]) == value(session[at + 2])
    assert "finished at 900005" in session.stdout


def test_break_meets_a_signal_handlers_record_on_its_way_out(lab, debugger):
    text = """#include <signal.h>
        #include <sys/time.h>
        #include "recorder.h"
        RECORDER(a, 8, "");
        static void handle(int number) { record(a, "signal %d", number); }
        int main(void) {
            signal(SIGALRM, handle);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1000}}, 0);
            record(a, "main");
            for (struct itimerval left = {{0, 0}, {0, 1}}; left.it_value.tv_usec;)
                getitimer(ITIMER_REAL, &left);
        }"""
    program = lab.compile(text, flags=["-O0"])
    session = lab.debug(debugger, "fr-break a", "run", "continue", "continue", program=program)
    assert sorted(re.findall(r"Stopped at .*a: (\w+)", session.stdout)) == ["main", "signal"]


def test_from_a_log_line_to_the_failing_call(lab, debugger):
    program = lab.compile(ROOT / "examples" / "sine.c", flags=["-O0"])
    if debugger == "gdb":
        run = "run > log"
        paste = "python gdb.execute('fr-goto --run ' + LINE)"
    else:
        run = "process launch -o log"
        paste = "script lldb.debugger.HandleCommand('fr goto --run ' + LINE)"
    paste = paste.replace("LINE", "next(line for line in open('log') if ' fail ' in line).strip()")
    session = lab.debug(debugger, "b summarise", run, paste, "p x", "p verdict", program=program)
    assert '"fail"' in session[4].stdout
    assert float(value(session[3])) > 1e8
    assert "Found by the line's message" in session[2].stdout


def test_ctrl_c(lab, threads, debugger):
    running = lab.start(threads, "wait")
    goto = f"{spell(debugger, 'goto')} 5000 --run"
    if debugger == "gdb":
        words = ["-nx", "-batch", "-x", gdb_loader(), "-ex", goto]
    else:
        words = ["-x", "-b", "-o", f"command script import {lldb_loader()}", "-o", goto]
    session = lab.start(find_debugger(debugger), "-p", str(running.pid), *words, ready=None)
    wait_until(lambda: control_of(running.pid).stop_from == 5000 and is_running(running.pid))
    os.kill(session.pid, signal.SIGINT)
    wait_until(lambda: control_of(running.pid).stop_from == NEVER)
    wait_until(lambda: "TracerPid:\t0\n" in status_of(running.pid))
    (lab.directory / "go").touch()
    running.wait_for("finished at 900005")


PLUGIN = """#include "recorder.h"
    RECORDER(late, 8, "");
    void enter(int n) { for (int i = 0; i < n; i++) record(late, "i=%d", i); }"""
LOADER = """#include <dlfcn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char **words) {
        void (*enter)(int) = (void (*)(int))dlsym(dlopen(words[count - 1], RTLD_NOW), "enter");
        enter(2);
        int status = 0;
        if (!fork()) { enter(50); _exit(0); }
        wait(&status);
        enter(status ? 0 : 9);
    }"""


def test_a_plugin_that_is_loaded_later_and_a_fork(lab, debugger):
    plugin = lab.compile(PLUGIN, plugin=True, flags=["-O0"])
    session = lab.debug(
        debugger,
        *("fr-goto 7 --run", "p i", "p n", "kill", "fr-break late", "run", "continue", "p i"),
        program=lab.compile(LOADER, link=None),
        args=[plugin],
    )
    assert [value(session[i]) for i in (1, 2, 7)] == ["4", "9", "1"]


def test_through_an_emulators_stub(lab):
    program = lab.compile("jump_steps.c", flags=["-O0"], arch="s390x")
    socket = lab.directory / "stub"
    lab.start(tool("qemu-s390x"), "-g", socket, program, ready=None)
    wait_until(socket.exists)
    session = lab.gdb(
        *(f"target remote {socket}", "fr-goto 9 --run", "p step", "fr-goto 40 --run", "p step"),
        "fr-goto 2 --run",
        program=program,
        executable="gdb-multiarch",
        check=False,
    )
    assert [value(session[i]) for i in (2, 4)] == ["5", "20"], session.stderr
    assert "never restarted" in session[5].stderr


def test_a_detour_on_the_way_to_the_same_record(lab):
    program = lab.compile("""#include <unistd.h>
        #include "recorder.h"
        RECORDER(a, 8, "");
        int main(void) {
            if (access("flag", F_OK)) record(a, "no flag");
            else record(a, "flag");
            for (int i = 0; i < 2; i++) record(a, "tick");
        }""")
    session = lab.gdb("fr-goto 3 --run", "shell touch flag", "fr-goto 2 --run", program=program)
    assert re.search(r"differently.* record 1 came from \S+:6, not \S+:5", session[2].stderr)


def test_the_hold_on_the_history_ends_by_itself(lab):
    program = lab.compile("""#include <stdio.h>
        #include <unistd.h>
        #include "store/common.h"
        int main(void) {
            flightrec_order();
            frec_control()->stop.from = 1; // as if that record never came to the hook
            int dropped = 0;
            for (alarm(60); !flightrec_order(); usleep(100000))
                dropped++;
            printf("%d %d", dropped > 0, frec_control()->stop.from == UINT64_MAX);
        }""")
    assert lab.run(program).stdout == "1 1"


@pytest.mark.parametrize("link", ["static", "shared"])
def test_a_target_that_refuses_writes(lab, link):
    program = lab.compile("jump_steps.c", flags=["-O0"], link=link)
    stub = ROOT / "tests" / "programs" / "read_only_stub.py"
    connect = f"target remote | {sys.executable} {stub} {tool('gdbserver')} - {program}"
    session = lab.gdb(
        *("set sysroot /", connect, "fr-goto 1 --run", "fr-goto 21 --run", "p step"),
        *("set var step = 0", "fr-break disk", "fr-break"),
        program=program,
        check=False,
    )
    assert "=> [1 " in session[2].stdout
    assert "=> [21 " in session[3].stdout
    assert value(session[4]) == "11"
    assert session[5].failed
    assert "refuses writes" in session[6].stderr
    assert "No record stops" in session[7].stdout


def test_an_editor_learns_when_a_run_under_mi_is_done(lab, steps):
    def run_to(order):
        command = f"fr-goto {order} --run --format json -o answer{order}"
        call = f"import_module('flightrec.gdbext.editor').execute('{command}', 'report{order}')"
        return f"-interpreter-exec console \"python __import__('importlib').{call}\"\n"

    words = ["-nx", "-q", "-i=mi", "-iex", f"source {gdb_loader()}", steps]
    script = '-interpreter-exec console "tbreak main"\n-exec-run\n' + run_to(21) + run_to(9999)
    printed = lab.run(find_debugger("gdb"), *words, input=script).stdout
    assert printed.count("^running") == 3
    assert json.loads((lab.directory / "answer21").read_text())["order"] == 21
    assert (lab.directory / "report21").exists()
    assert "without reaching record 9999" in (lab.directory / "report9999").read_text()
    assert not list(lab.directory.glob("*.running"))


def test_gdb_says_the_same_under_mi(lab, story):
    console = lab.gdb("fr-status", program=story.program, core=story.core).stdout
    words = ["-nx", "-q", "-i=mi", "-iex", f"source {gdb_loader()}", story.program, story.core]
    script = '-interpreter-exec console "fr-status -o status"\n'
    lab.run(find_debugger("gdb"), *words, input=script, env={"FLIGHTREC_PYTHON": sys.executable})
    assert (lab.directory / "status").read_text() == console
    assert "SIGSEGV" in console


def test_a_condition_is_not_taken_for_patterns(lab, steps, debugger):
    conditions = ["fr-break disk if i == 3", "fr-break disk if(i)", "fr-break 'disk if i > -1'"]
    *refused, listed = lab.debug(debugger, *conditions, "fr-break", program=steps, check=False)
    assert all("goes after --if" in each.stderr for each in refused)
    assert "No record stops" in listed.stdout


def test_a_span_in_a_function_that_gcc_has_split(lab, debugger, fails_before_lldb):
    source = """#include "flightrec.h"
        RECORDER(app, 8, "");
        int main() {
            FLIGHTREC_SPAN(app, "whole");
            record(app, "inside");
        }"""
    program = lab.compile(source, cxx=True, flags=["-O2"])
    commands = [each for n in (1, 2, 3) for each in (f"fr-goto {n} --run", frame(debugger))]
    frames = lab.debug(debugger, *commands, program=program)[1::2]
    fails_before_lldb(17, "the backtrace lacks some of the calls that gcc has inlined")
    lines = [re.findall(r"main\b.*\.cpp:(\d)", each.stdout)[:1] for each in frames]
    assert lines == [["4"], ["5"], ["6"]]
