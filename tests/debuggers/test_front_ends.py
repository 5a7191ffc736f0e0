"""GDB, LLDB, the shell and recorder_dump() show the same history, without running target code."""

import json
import os
import shutil

import pytest

from support import FRONT_ENDS, tool, wait_until

NO_CALLS = {
    "gdb": "set may-call-functions off",
    # LLDB has no such setting, but it counts each run of an expression as a stop.
    "lldb": "script print(lldb.debugger.GetSelectedTarget().process.GetStopID(True))",
}
RUN = {"gdb": "run", "lldb": "process launch"}
BREAK = {"gdb": "break checkpoint", "lldb": "breakpoint set -n checkpoint"}


def dump_lines(lab, front_end, program=None, **target):
    if front_end == "shell":
        return lab.verb(front_end, "dump", **target).lines
    guard = NO_CALLS[front_end]
    before, dumped, after = lab.debug(front_end, guard, "fr-dump", guard, program=program, **target)
    assert before.stdout == after.stdout
    return dumped.lines


def test_a_live_process_and_its_gcore(lab, story):
    running = lab.start(story.program, "wait")
    expected = running.stderr.splitlines()
    assert len(expected) > 16
    for target in ({"pid": running.pid}, {"core": lab.gcore(running)}):
        for front_end in FRONT_ENDS:
            assert dump_lines(lab, front_end, story.program, **target) == expected, front_end
    running.send()
    running.wait().check()


@pytest.mark.parametrize(
    "flags", ["-O2 -s -pie -fPIE", "-O2 -s -static -Wl,--gc-sections", "-O0 -no-pie"]
)
def test_a_core_whose_binary_is_gone(lab, flags):
    program = lab.compile("story.c", flags=flags.split())
    core, died = lab.crash(program, "crash")
    program.unlink()
    for front_end in FRONT_ENDS:
        assert dump_lines(lab, front_end, core=core) == died.stderr.splitlines(), front_end


def test_every_verb_and_format_is_the_same(lab, shell, story, debugger):
    commands = ["list", "status", "status --format json", "dump odd --format csv"]
    commands += ["dump --format json --tail 9", "dump net --threads --location --abstime"]
    results = lab.debug(
        debugger, *(f"fr-{command}" for command in commands), program=story.program, core=story.core
    )
    for command, result in zip(commands, results):
        verb, *words = command.split()
        assert result.stdout == shell(verb, story.core, *words).stdout


def test_the_history_follows_the_program(lab, story, debugger):
    write = {
        "gdb": "set var recorder_info_for_MAIN.trace = 7",
        "lldb": "expression recorder_info_for_MAIN.trace = 7",
    }[debugger]
    tail, listing = "fr-dump MAIN --tail 1", "fr-list MAIN --format json"
    commands = [BREAK[debugger], RUN[debugger], tail, "fr-goto 2", "fr-where --format json"]
    commands += ["continue", tail, "fr-where --format json", listing, write, listing, "kill", tail]
    results = lab.debug(debugger, *commands, program=story.program, check=False)
    assert results[2].stdout.endswith("MAIN: started with 3 tries\n")
    assert results[6].stdout.endswith("MAIN: step 1\n")
    assert [json.loads(results[at].stdout)["order"] for at in (4, 7)] == [2, 22]
    assert [json.loads(results[at].stdout)["trace"] for at in (8, 10)] == [0, 7]
    assert results[12].failed
    assert "no process or core" in results[12].stderr


def test_a_live_fault(lab, story, debugger):
    status = lab.debug(debugger, RUN[debugger], "fr-status", program=story.program, args=["crash"])[
        1
    ]
    assert "SIGSEGV at 0x20 in thread" in status.stdout


def test_through_gdbserver(lab, story):
    connect = f"target remote | {tool('gdbserver')} - {story.program} crash 2>own.txt"
    results = lab.gdb("set sysroot /", connect, "continue", "fr-dump", program=story.program)
    own = (lab.directory / "own.txt").read_text().splitlines()
    assert results[3].lines == [line for line in own if line.startswith("[")] != []


def test_a_stripped_program_under_qemu(lab):
    program = lab.compile("story.c", arch="aarch64", flags=["-s"])
    running = lab.start(tool("qemu-aarch64"), "-g", "stub", program, "crash", ready=None)
    wait_until((lab.directory / "stub").exists)
    commands = ["target remote stub", "continue", "fr-dump"]
    dumped = lab.gdb(*commands, program=program, executable=tool("gdb-multiarch"))[2]
    assert dumped.lines == [line for line in running.stderr.splitlines() if line.startswith("[")]
    assert len(dumped.lines) > 16


def test_a_minidump(lab, story):
    save = "process save-core --plugin-name=minidump --style=full mini.dmp"
    live = lab.lldb("process launch", "fr-dump", save, program=story.program, args=["crash"])[1]
    dumped, status = lab.lldb("fr-dump", "fr-status", core=lab.directory / "mini.dmp")
    assert dumped.lines == live.lines != []
    assert "SIGSEGV" in status.stdout


def test_a_core_that_was_replaced_after_it_was_opened(lab, story, debugger):
    core = shutil.copy(story.core, lab.directory / "first")
    later = lab.core(story.program, "crash")
    replace = {"gdb": "shell", "lldb": "platform shell"}[debugger] + f" mv {later} {core}"
    dumped = lab.debug(debugger, replace, "fr-dump", core=core, program=story.program)[1]
    assert dumped.lines == story.own_lines


def test_a_program_without_the_library(lab, front_end):
    program = lab.compile("int main(void) { __builtin_trap(); }", link=None)
    failed = lab.verb(front_end, "dump", core=lab.core(program), program=program, check=False)
    assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (1, "", 1)
    assert "link" in failed.stderr


def test_bad_input_is_the_debuggers_own_error(lab, story, debugger):
    expected = {"MIAN": "did you mean MAIN?", "(": "bad pattern", "--tai 1": "unknown flag"}
    commands = [f"fr-dump {words}" for words in expected]
    results = lab.debug(debugger, *commands, core=story.core, check=False)
    for result, message in zip(results, expected.values()):
        assert (result.failed, result.stdout, result.stderr.count("\n")) == (True, "", 1)
        assert message in result.stderr


def test_the_python_interface_in_a_debugger(lab, story, debugger):
    python = {"gdb": "python", "lldb": "script"}[debugger]
    show = f"{python} print(list(history.records('MAIN'))[-1].message)"
    commands = [BREAK[debugger], RUN[debugger], f"{python} import flightrec"]
    commands += [f"{python} history = flightrec.open()", show, "continue", show]
    results = lab.debug(debugger, *commands, program=story.program)
    assert (results[4].lines, results[6].lines) == (["started with 3 tries"], ["step 1"])


def test_fr_still_means_frame_in_gdb_and_lldb(lab, story):
    assert "main (" in lab.gdb(BREAK["gdb"], "run", "fr 1", program=story.program)[2].stdout
    commands = [BREAK["lldb"], "run", "fr v", "fr var step", "fr s 1", "fr info", "fr sel 0"]
    results = lab.lldb(*commands, program=story.program)
    assert results[2].lines == results[3].lines == ["(int) step = 1"]
    assert "frame #1" in results[5].stdout
    assert "frame #0" in results[6].stdout


def test_lldb_through_a_server_that_is_not_its_own(lab, story):
    os.mkfifo(lab.directory / "port")
    server = [tool("lldb-server"), "gdbserver", "--named-pipe", "port", "127.0.0.1:0"]
    lab.start(*server, "--", story.program, "crash", ready=None)
    port = int((lab.directory / "port").read_text().strip("\0"))
    commands = [f"gdb-remote 127.0.0.1:{port}", "continue", "fr-dump MAIN"]
    commands += ["fr-trace retries=9", "fr-list retries"]
    results = lab.lldb(*commands, program=story.program)
    assert [line.split("] ")[1] for line in results[2].lines][1:] == [
        "MAIN: step 1",
        "MAIN: step 2",
    ]
    assert results[4].lines[1].split()[:2] == ["retries", "9"]
