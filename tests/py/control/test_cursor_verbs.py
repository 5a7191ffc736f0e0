"""goto, wallclock, next, prev, where and timezone, on a live process and on a core."""

import json
import sys

import pytest

from support.lab import PROGRAMS

SOURCE = (PROGRAMS / "jump_steps.c").read_text().splitlines()
NET_LINE = next(number for number, text in enumerate(SOURCE, 1) if text.endswith("// NET"))


@pytest.fixture(scope="module")
def crashed(module_lab):
    program = module_lab.compile("jump_steps.c", flags=["-O0"])
    core = module_lab.core(program, env={"JUMP_ABORT": "1"})
    dumped = module_lab.flightrec("dump", core, "net", "disk", "--format", "json")
    return program, core, {r["order"]: r for r in map(json.loads, dumped.lines)}


def cursor(result):
    [line] = [line for line in result.lines if line.startswith("=> [")]
    return line[4:].split()[0]


def test_the_same_jump_everywhere(lab, crashed, front_end):
    program, core, records = crashed
    shown = lab.verb(front_end, "goto", "191", "--context", "1", core=core, program=program)
    assert [line.split("] ")[1] for line in shown.lines[:3]] == [
        "disk: echo 95",
        "net: step 96 of job, 0.5",
        "disk: echo 96",
    ]
    assert cursor(shown) == "191"
    assert shown.lines[3].startswith(f"Record 191, thread {records[191]['thread']}")
    assert f"{records[191]['time']} +/- " in shown.lines[3]
    assert shown.lines[4] == f"In work at {PROGRAMS / 'jump_steps.c'}:{NET_LINE}"
    assert shown.lines[7] == f"=> {NET_LINE:<5} {SOURCE[NET_LINE - 1]}"


def test_a_time_of_day_in_a_core(lab, crashed, front_end):
    program, core, records = crashed
    time = records[190]["time"][11:-1]
    found = lab.verb(front_end, "wallclock", time, "--format", "json", core=core, program=program)
    assert json.loads(found.stdout) == records[190]


def test_a_walk_through_a_core(lab, crashed, debugger):
    program, core, records = crashed
    moves = {
        "fr-where": "200",
        "fr-prev": "199",
        "fr-prev 2 disk": "196",
        "fr-prev --grep 'step 9[45]'": "189",
        f"fr-next 3 --thread {records[189]['thread']}": "192",
        "fr-next 1000": "200",
        "fr-goto 10": "185",
        f"fr-goto {records[195]['time']} it's step 97 of job, 0.5": "193",
        "fr-goto end": "200",
    }
    session = lab.debug(debugger, *moves, "fr-next", program=program, core=core, check=False)
    assert [cursor(result) for result in session[:-1]] == list(moves.values())
    assert "went only 8 of 1000" in session[5].stderr
    assert "record 10 was overwritten; the nearest that exists is 185" in session[6].stderr
    assert "Found by the line's message" in session[7].stdout
    assert session[-1].failed


def test_variables_list_and_a_cursor_that_follows_the_program(lab, crashed, debugger):
    session = lab.debug(
        debugger,
        *("b pause_here", "run", "fr-goto 17", "list"),
        *("p $fr_order + $fr_arg1", "p $fr_arg2", "p $fr_arg3 * 3", "p $fr_message"),
        *("fr-next", "p $fr_recorder", "finish", "fr-where"),
        program=crashed[0],
    )
    assert any(line.endswith("// NET") for line in session[3].lines[3:7])
    printed = [result.stdout.strip() for result in session]
    assert printed[4].endswith(" 26")
    assert printed[5].endswith('"job"')
    assert printed[6].endswith(" 1.5")
    assert printed[7].endswith('"step 9 of job, 0.5"')
    assert printed[9].endswith('"disk"')
    assert cursor(session[-1]) == "20"


def test_list_near_the_top_of_a_file(lab, debugger):
    text = """#include "recorder.h"
        RECORDER(a, 8, "");
        int main(void) { record(a, "x"); __builtin_trap(); }"""
    program = lab.compile(text + "\n//" * 30)
    listed = lab.debug(debugger, "fr-where", "list", program=program, core=lab.core(program))[1]
    assert "__builtin_trap" in listed.lines[2]


def test_the_default_zone(lab, crashed, debugger):
    program, core, _ = crashed
    session = lab.debug(
        debugger,
        *("fr-timezone", "fr-timezone asia/tokyo", "fr-timezone Nowhere", "fr-wallclock"),
        *("fr-wallclock --extent --timezone -01:00", "fr-timezone --unset", "fr-wallclock"),
        program=program,
        core=core,
        check=False,
    )
    assert [result.failed for result in session] == [False, False, True, *[False] * 4]
    assert "UTC" in session[0].stdout
    assert "+09:00 +/- " in session[3].stdout
    assert [line.count("-01:00 +/- ") for line in session[4].lines] == [1, 1]
    assert "Z +/- " in session[6].stdout


def test_the_zone_as_a_parameter_of_gdb(lab):
    commands = ("set fr-timezone Asia/Tokyo", "set fr-timezone Nowhere", "fr-timezone")
    session = lab.gdb(*commands, "fr-timezone Europe/Paris", "show fr-timezone", check=False)
    assert "unknown time zone" in session[1].stderr
    assert "Asia/Tokyo" in session[2].stdout
    assert "Europe/Paris" in session[4].stdout


def test_run_on_a_core_says_what_to_do(lab, crashed, front_end):
    program, core, _ = crashed
    refused = lab.verb(front_end, "goto", "17", "--run", core=core, program=program, check=False)
    assert refused.failed
    assert "goto 17 --run` starts it" in refused.stderr


def test_where_shows_a_records_call_stack(lab, debugger):
    text = """#include <stdlib.h>
        #include "flightrec.h"
        RECORDER(a, 8, "");
        void inner(void) { record(a, "x"); }
        int main(void) { flightrec_record_stacks(RECORDER_INFO(a), 8); inner(); abort(); }"""
    program = lab.compile(text, flags=["-O0"])
    env = {"FLIGHTREC_PYTHON": sys.executable}  # which has pyelftools
    shown = lab.verb(debugger, "where", program=program, core=lab.core(program), env=env).lines
    stack = shown[shown.index("Call stack:") + 1 :]
    assert [line.split()[:2] for line in stack[:2]] == [["#0", "inner"], ["#1", "main"]]
