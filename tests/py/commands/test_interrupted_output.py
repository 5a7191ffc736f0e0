"""A signal in mid-write leaves the old file, and no draft beside it."""

import os
import signal

import pytest

from support import wait_until
from support.processes import command_directory

MANY = r"""
#include "flightrec.h"
#include <stdlib.h>
RECORDER(app, 1 << 19, "");
int main(int count, char **words) {
    for (int i = 0; i < 1 << 19; i++) {
        record(app, "step %d", i);
        if (count > 1 && words[1]) abort();
    }
}"""


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(MANY)


@pytest.fixture(scope="module")
def ring(module_lab, program):
    module_lab.run(program, env={"FLIGHTREC_DIR": module_lab.directory})
    return next(module_lab.directory.glob("*.ring"))


@pytest.mark.parametrize(
    ("words", "name", "number"),
    [
        (["save"], "x.frec", signal.SIGTERM),
        (["save"], "x.frec", signal.SIGINT),
        (["dump", "--format", "json", "-o"], "x.json", signal.SIGHUP),
        (["export", "-o"], "x.json", signal.SIGTERM),
        (["merge", "-o"], "x.parquet", signal.SIGTERM),
    ],
)
def test_the_old_file_stays(lab, ring, words, name, number):
    directory = lab.directory / "out"
    directory.mkdir()
    (directory / name).write_text("old")
    command = command_directory() / "flightrec", words[0], ring, *words[1:], directory / name
    running = lab.start(*command, ready=None)
    wait_until(lambda: len(os.listdir(directory)) > 1, "the draft")
    running.signal(number)
    done = running.wait()
    assert (done.returncode, done.stderr) == (130 if number == signal.SIGINT else -number, "")
    assert {path.name: path.read_text() for path in directory.iterdir()} == {name: "old"}


@pytest.mark.parametrize(("debugger", "python"), [("gdb", "python"), ("lldb", "script")])
def test_a_debugger_keeps_its_own_handlers(lab, program, debugger, python):
    caught = f"{python} print([line for line in open('/proc/self/status') if 'SigCgt' in line])"
    before, _, after = lab.debug(
        debugger, caught, "fr-save x", caught, core=lab.core(program, "abort"), program=program
    )
    assert "SigCgt" in before.stdout
    assert after.stdout == before.stdout
