"""`break`, narrowed by thread, level, message and condition."""

import gzip
import platform
import re

import pytest

from flightrec.control.execution.expressions import assigns, flaw_of
from support import tool, wait_until
from support.processes import ROOT


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("breaks.c", flags=["-O0"])


@pytest.fixture(scope="module")
def steps(module_lab):
    return module_lab.compile("jump_steps.c", flags=["-O0"])


def stopped_at(session):
    return re.findall(r"Stopped at \[.*?\] (.*)", session.stdout)


def value(result):
    return result.stdout.split()[-1]


def test_other_threads_and_levels_never_stop_the_process(lab, program, debugger):
    """Each stop, shown or not, is a voluntary context switch of the thread that counts them."""
    breaks = "fr-break net --thread picked --grep mars", "fr-break disk --level error"
    session = lab.debug(
        debugger,
        *(*breaks, "run", "p size", "continue", "fr-break", "continue"),
        program=program,
    )
    assert stopped_at(session) == ["net: sent 4 bytes to mars", "disk: error: full"]
    assert value(session[3]) == "4"
    assert "stopped 0 times" in session.whole.stdout
    assert session[5].lines == [
        "1  Stopping at each record of: net, thread picked, matching 'mars' (1 stop)",
        "2  Stopping at each record of: disk, level error and above (1 stop)",
    ]
    assert "finished" in session[6].stdout


def test_that_count_does_see_stops_that_are_not_shown(lab, program):
    session = lab.gdb("fr-break disk --grep full", "run", program=program)
    assert int(re.search(r"stopped (\d+) times", session.stdout)[1]) >= 300
    assert stopped_at(session) == ["disk: error: full"]


def test_records_that_pass_do_not_lap_the_one_that_stops(lab, program, debugger):
    session = lab.debug(
        debugger,
        *("fr-break --thread picked --if 'size % 2 == 0'", "run", "fr-where", "continue"),
        *("p $fr_arg1", "fr-break --delete 1", "continue"),
        program=program,
        env={"LAP": "1"},
    )
    assert stopped_at(session) == ["net: sent 2 bytes to home", "net: sent 4 bytes to mars"]
    assert re.search(r"=> .* sent 2 bytes", session[2].stdout)
    assert value(session[4]) == "4"
    assert "finished" in session[6].stdout


def test_a_thread_by_its_id_in_a_process_that_has_started(lab, program):
    by_id = "python gdb.execute(f'fr-break --level error --thread {gdb.selected_inferior().pid}')"
    session = lab.gdb(
        *("b main", "run", by_id, "continue", "fr-break --delete", "fr-break --thread 1"),
        "continue",
        program=program,
    )
    assert stopped_at(session) == ["net: error: refused"]
    assert "finished" in session[6].stdout


def test_conditions(lab, steps, debugger, fails_before_lldb):
    session = lab.debug(
        debugger,
        "fr-break net --if 'step == 3 && request->weight < 1'",
        "fr-break disk --if '$fr_arg1 == 5 || $fr_order == 14'",
        *("run", "p step", "continue", "continue", "fr-break --delete disk"),
        *("fr-break --delete net", "continue"),
        program=steps,
    )
    fails_before_lldb(16, "only the program can compare floats")
    assert stopped_at(session) == ["net: step 3 of job, 0.5", "disk: echo 5", "disk: echo 7"]
    assert value(session[3]) == "3"
    assert len(session[6].lines) == 1
    assert "finished" in session[8].stdout


def test_a_condition_without_a_value_stops_once_and_runs_nothing(lab, steps, debugger):
    session = lab.debug(
        debugger,
        *("fr-break net --if 'nosuch > 1'", "fr-break disk --if 'twice(step) == 4'"),
        *("run", "continue", "b pause_here", "continue", "p calls"),
        program=steps,
    )
    assert stopped_at(session) == ["net: step 1 of job, 0.5", "disk: echo 1"]
    printed = session.whole.stdout + session.whole.stderr
    assert re.search(r"break 1 cannot evaluate `nosuch > 1` at jump_steps.c:27: .*nosuch", printed)
    assert re.search(r"break 2 cannot evaluate .* needs a call into the program", printed)
    assert value(session[6]) == "0"


def test_what_is_refused_changes_nothing(lab, steps, debugger):
    refusals = {
        "--if 'step = 3'": "write ==",
        "--if step == 3": "quote a condition",
        "--if 'step >'": "without its operand",
        "--if '(step'": "brackets",
        "--if ''": "is empty",
        "--grep (": "bad regular expression",
        "--level loud": "not a level",
        "--thread a-name-that-is-far-too-long": "15 bytes",
        "--delete 7": "no break '7'",
        "--delete --level error": "takes only",
    }
    commands = [f"fr-break {each}" for each in refusals]
    *refused, listed = lab.debug(debugger, *commands, "fr-break", program=steps, check=False)
    for result, reason in zip(refused, refusals.values()):
        assert result.failed
        assert reason in result.stderr
    assert "No record stops" in listed.stdout


@pytest.mark.parametrize(
    "text", ["*p", "-x < 0", "&a == p", "!done", "a[i] != ')'", '$_streq(s, "a=\\"(")', "(char *)p"]
)
def test_sound_expressions_are_let_through(text):
    assert flaw_of(text) is None
    assert not assigns(text)


def test_more_breaks_than_the_library_has_room_for(lab, steps):
    breaks = [f"fr-break net --thread nobody{n}" for n in range(40)]
    wanted = "fr-break disk --grep 'echo 2$'"
    assert stopped_at(lab.gdb(*breaks, wanted, "run", program=steps)) == ["disk: echo 2"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the sample is for x86-64")
def test_with_the_first_releases_library(lab, debugger):
    library = lab.directory / "libreleased.so"
    library.write_bytes(
        gzip.decompress((ROOT / "tests/samples/plugin-1-x86_64.so.gz").read_bytes())
    )
    text = """#define _GNU_SOURCE
        #include <pthread.h>
        void released_work(void *other, long thread, long step);
        int main(void) {
            for (long step = 1; step < 20; step++) {
                pthread_setname_np(pthread_self(), step == 7 ? "picked" : "plain");
                released_work(0, 0, step);
            }
        }"""
    session = lab.debug(
        debugger,
        *("fr-break RELEASED --level error", "fr-break --thread picked"),
        *("fr-break RELEASED --grep 'step 1' --if '$fr_arg1 > 17'", "run", "continue"),
        program=lab.compile(text, link=None, libraries=[library]),
    )
    assert stopped_at(session) == ["RELEASED: step 7", "RELEASED: step 18"]


def test_the_rules_in_another_byte_order(lab):
    text = """#include "flightrec.h"
        RECORDER(a, 8, "");
        int main(void) {
            for (int level = 1; level <= 6; level++)
                flightrec_logf(RECORDER_INFO(a), level, 0, 0, "%d", level);
        }"""
    program, socket = lab.compile(text, arch="s390x"), lab.directory / "stub"
    lab.start(tool("qemu-s390x"), "-g", socket, program, ready=None)
    wait_until(socket.exists)
    session = lab.gdb(
        *(f"target remote {socket}", "b main", "continue", "fr-break a --level error"),
        *("b frec_stop_hook", "ignore $bpnum 99", "continue", "info breakpoints $bpnum"),
        program=program,
        executable="gdb-multiarch",
    )
    assert stopped_at(session) == ["a: error: 5"]
    assert "already hit 1 time" in session[7].stdout
