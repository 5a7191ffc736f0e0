"""A trace leaves the program's descriptors and threads alone."""

import signal

import pytest


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("classic/unharmed.c")


def traced(path):
    return [line.partition("MAIN: ")[2] for line in path.read_text().splitlines()]


@pytest.mark.parametrize("way", ["plain", "redirected"])
def test_the_output_file_survives_a_daemon_that_closes_it(lab, program, way):
    assert lab.run(program, "daemon", way).stderr == ""
    assert (lab.directory / "own").read_text() == "." * 297
    assert traced(lab.directory / "log") == ["before", "after"]


def test_an_output_file_that_is_gone_is_reported_once(lab, program):
    assert lab.run(program, "daemon", "removed").stderr.count("Output is lost") == 1
    assert (lab.directory / "own").read_text() == "." * 297


def test_a_stream_at_the_address_of_ours_is_the_programs(lab, program):
    lab.run(program, "stream")
    assert traced(lab.directory / "own") == ["in the program's stream"]


@pytest.mark.parametrize("way", ["plain", "hook", "file"])
def test_no_call_is_a_cancellation_point(lab, program, way):
    result = lab.run(program, "cancel", way, env={"RECORDER_SHARE": "share"})
    assert result.lines == ["finished, cancelled"]


def test_a_pending_cancellation_does_not_swallow_a_crash(lab, program):
    result = lab.run(program, "cancel", "crash", check=False)
    assert result.returncode == -signal.SIGSEGV
    assert "Received signal" in result.stderr
