"""The last records, on request and after a failure."""

import re
import signal

import pytest

LAST_STEPS = [f"log: step {number}" for number in (17, 18, 19)]


def texts(output):
    """Its lines, without order numbers and times."""
    return re.sub(r"(?m)^\[[\d.]+ [\d.]+\] ", "", output).splitlines()


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("tails.c")


@pytest.mark.parametrize("order", ["counter", "clock"])
def test_a_tail_is_the_end_of_the_dump_that_follows_it(module_lab, program, order):
    ran = module_lab.run(
        program, "ask", env={"FLIGHTREC_ORDER": "clock"} if order == "clock" else {}
    )
    complaint, *whole = ran.stderr.splitlines()
    assert complaint.endswith("no regular expression: (") and len(whole) == 40
    *parts, in_handler = re.split(r"(?m)^= (\d+)\n", ran.stdout)
    tails = [part.splitlines() for part in parts[::2]]
    *by_count, unnamed, all_named, invalid, since, overwritten, future = tails
    assert by_count == [whole[max(40 - count, 0) :] for count in range(47)]
    assert unnamed == all_named and unnamed[0] == whole[-1] and unnamed[1].endswith("noise 19")
    assert (invalid, since, future) == ([], whole[20:], [])
    assert "overwritten" in overwritten.pop(0)
    assert texts("\n".join(overwritten)) == [f"noise: noise {n}" for n in range(16, 20)]
    assert list(map(int, parts[1::2])) == list(map(len, tails))
    assert texts(in_handler) == LAST_STEPS[-1:]


@pytest.mark.parametrize(("how", "death"), [("assert", signal.SIGABRT), ("fault", signal.SIGSEGV)])
def test_a_failure_is_followed_by_the_tail(module_lab, program, how, death):
    ran = module_lab.run(program, how, check=False)
    lines = [line for line in texts(ran.stderr) if not line.startswith("qemu")]
    assert (ran.returncode, lines[-3:]) == (-death, LAST_STEPS)
    assert ["Assertion" in line for line in lines[:-3]] == [True] * (how == "assert")


def test_a_program_that_succeeds_prints_nothing(module_lab, program):
    assert module_lab.run(program, "well").stderr == ""


@pytest.mark.parametrize(
    ("compiler", "sanitizer", "failures"),
    [
        ("gcc", "address", {"freed": "heap-use-after-free", "fault": "SEGV", "assert": "Assert"}),
        ("gcc", "undefined", {"overflow": "signed integer overflow"}),
        ("gcc", "address,undefined", {"overflow": "signed integer overflow", "freed": "after"}),
        ("clang", "address,undefined", {"overflow": "signed integer overflow", "fault": "SEGV"}),
        ("gcc", "thread", {"race": "data race"}),
    ],
)
def test_a_sanitizer_report_is_followed_by_one_tail(lab, compiler, sanitizer, failures):
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
    program = lab.compile("tails.c", compiler=compiler, flags=flags)
    for how, report in failures.items():
        for aborts in (0, 1):
            options = f"halt_on_error=1:symbolize=0:abort_on_error={aborts}"
            env = dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"), options)
            ran = lab.run(program, how, env=env, check=False)
            lines = texts(ran.stderr)
            assert ran.returncode and report in ran.stderr
            assert lines[-3:] == [line for line in lines if line.startswith("log:")] == LAST_STEPS
