"""The headers for spdlog, glog, GoogleTest and exceptions, each with the real library."""

import re
import signal

import flightrec
from support import tool
from support.processes import run

LEVELS = ["trace", "debug", "info", "warning", "error", "critical"]


def compile_with(lab, source, *packages):
    words = run([tool("pkg-config"), "--cflags", "--libs", *packages]).stdout if packages else ""
    return lab.compile(source, flags=["-O0", "-g0", "-Werror"], libraries=words.split())


def read(source, pattern):
    with flightrec.open(source) as recording:
        return [(r.level, r.file, r.line, r.message) for r in recording.records(pattern)]


def test_spdlog(lab):
    lab.run(compile_with(lab, "adapter_spdlog.cpp", "spdlog"))
    saved = lab.directory / "saved"
    before, *logged = read(saved, "levels")
    assert before[-1] == "before any sink"
    assert logged == [
        *((level, "net/peer.cpp", 10 + n, f"> {n} 100%s") for n, level in enumerate(LEVELS)),
        ("info", None, None, "two\nlines\0and more"),
        ("info", None, None, "x" * 60000),
    ]
    assert [each[-1] for each in read(saved, "full")] == [f"{n:0200}" for n in range(2500, 3500)]
    assert read(saved, "queued") == [("warning", None, None, "from the queue")]
    assert read(saved, "discreet") == [("error", None, None, "<withheld>")]
    assert b"opensesame" not in saved.read_bytes()


def test_glog(lab):
    core = lab.core(compile_with(lab, "adapter_glog.cpp", "libglog"))
    assert read(core, "levels") == [
        ("info", "net/peer.cpp", 10, "> 100%s"),
        ("warning", "net/peer.cpp", 11, "two\nlines"),
        ("error", "net/peer.cpp", 12, "x" * 20000),
        ("critical", "net/peer.cpp", 13, "Check failed: count == 2 (1 vs. 2) no argument"),
    ]
    assert [each[-1] for each in read(core, "full")] == [f"{n:0200}" for n in range(3500, 4500)]


def test_googletest_prints_the_records_of_failed_tests_alone(lab):
    program = compile_with(lab, "adapter_gtest.cpp", "gtest_main")
    for env in ({}, {"FLIGHTREC_ORDER": "clock"}, {"FLIGHTREC_SCHEME": "shared"}):
        ran = lab.run(program, env=env, check=False)
        output = re.sub(r"(?m)^\[\d+ [\d.]+\] steps: ", "* ", ran.stdout)
        shown = re.findall(r"(?s)\[ RECORDS  \] (\S+)\n(.*?)\[  FAILED  \] \1", output)
        assert {test: lines.splitlines() for test, lines in shown} == {
            "Fixture.Fails": ["* set up", "* in a thread", "* torn down"],
            "Plain.Silent": ["(none)"],
            "Plain.Overflows": [
                "flightrec: some earlier records are overwritten; "
                "a larger recorder would keep them",
                *(f"* step {number}" for number in range(12, 20)),
            ],
            "Plain.Short": ["* alone"],
        }
        assert (output.count("\n* "), ran.stderr, ran.returncode) == (12, "", 1)


def test_an_uncaught_exception_is_recorded_and_followed_by_the_tail(lab):
    program = compile_with(lab, "adapter_exceptions.cpp")
    sold_out = "Uncaught exception shop::sold_out<int>: 100%s " + "x" * 300
    for how, message in {
        "plain": sold_out,
        "thread": sold_out,
        "noexcept": sold_out,
        "number": "Uncaught exception int",
        "text": "Uncaught exception char const*: plain text",
        "none": "std::terminate was called without an exception",
    }.items():
        ran = lab.run(program, how, check=False)
        usual, *_, last, uncaught = ran.stderr.splitlines()
        assert ran.returncode == -signal.SIGABRT and usual.startswith("terminate called")
        assert last.endswith("steps: last") and uncaught.endswith(message)
    assert read(lab.core(program, "plain"), "uncaught") == [("critical", None, None, sold_out)]
