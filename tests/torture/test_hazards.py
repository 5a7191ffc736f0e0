"""Recording does not harm the program, with the rings in memory or in a file."""

import pytest

PLUGIN = """
#include "recorder.h"
RECORDER(PLUGIN, 8, "");
RECORDER_TWEAK_DEFINE(knob, 1, "");
"""


@pytest.fixture(scope="module")
def program(module_lab):
    module_lab.compile(PLUGIN, name="plugin.so", plugin=True)
    return module_lab.compile("hazards.c")


@pytest.fixture(params=["memory", "file"])
def hazard(request, module_lab, program, tmp_path):
    """Runs a case, which must succeed, and gives what it dumped, without numbers and times."""
    env = {"FLIGHTREC_DIR": tmp_path} if request.param == "file" else {}

    def run(case):
        dumped = module_lab.run(program, case, env=env).stderr.splitlines()
        return [line.partition("] ")[2] for line in dumped]

    return run


@pytest.mark.parametrize(
    "case",
    [
        "cancelled",
        "dlopen_after_fork",
        "forks_at_once",
        "untouched",
        "small_stack",
        "descriptors_reused",
        "no_descriptors",
        "broken_pipe",
        "exit_among_writers",
    ],
)
def test_the_program_goes_on_unharmed(hazard, case):
    hazard(case)


def test_a_handler_in_a_new_child_stays_out_of_the_parent(hazard):
    assert hazard("signal_at_fork") == ["MAIN: parent"]


def test_a_child_has_the_recorders_and_the_depth_of_the_moment_of_fork(hazard):
    assert hazard("destroy_after_fork") == ["before: child"]


def test_recording_goes_on_after_handlers_have_jumped_out_of_it(hazard):
    assert hazard("jumps") == [f"MAIN: calm {number}" for number in range(64)]


def test_a_dump_never_shows_a_record_under_the_name_of_its_recorders_successor(hazard):
    assert hazard("reuse_during_dump") == ["MAIN: before", "MAIN: after"]
