"""The other tests are only as good as these helpers."""

import signal

import pytest

import support.lab

CRASHES = """
#include <stdio.h>
#include <stdlib.h>
int answer;
int main(int count, char **words)
{
    answer = 42;
    puts("ready");
    fflush(stdout);
    if (count > 1 && words[1][0] == 'w')
        getchar();
    abort();
}
"""


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(CRASHES, link=None)


def test_each_command_has_its_own_output_and_status(lab, debugger, program):
    ran, wrong, printed = lab.debug(
        debugger, "run", "nonsense", "p answer", program=program, load=False, check=False
    )
    assert "ready" in ran.lines and "SIGABRT" in ran.stdout and not ran.failed
    assert wrong.failed and wrong.stdout == "" and "nonsense" in wrong.stderr
    assert printed.lines[0].endswith(" 42") and len(printed.lines) == 1 and not printed.failed


def test_a_command_sees_the_frame_that_the_last_one_stopped_in(lab, debugger, program):
    shown = lab.debug(
        debugger, "b main", "run", "p count", program=program, args=["a", "b"], load=False
    )
    assert shown[2].lines[0].endswith(" 3")


@pytest.mark.parametrize("taken_by_gdb", [False, True])
def test_a_crash_gives_a_core(lab, debugger, program, taken_by_gdb, monkeypatch):
    if taken_by_gdb:
        monkeypatch.setattr(support.lab, "kernel_writes_cores_here", lambda: False)
    core, result = lab.crash(program)
    assert (result.stdout, result.returncode) == ("ready\n", -signal.SIGABRT)
    assert "42" in lab.debug(debugger, "p answer", program=program, core=core, load=False).stdout


def test_a_running_program_outlives_gcore_and_attaching(lab, debugger, program):
    running = lab.start(program, "wait")
    for target in ({"core": lab.gcore(running)}, {"pid": running.pid}):
        assert "42" in lab.debug(debugger, "p answer", program=program, load=False, **target).stdout
    assert running.wait().returncode == -signal.SIGABRT
