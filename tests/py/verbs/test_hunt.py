"""`hunt` and `schedule`. tests/torture/test_races.py has the kinds of bug."""

import json
import os
import re
import signal

import pytest

from support import ROOT, build_library, wait_until


@pytest.fixture(scope="module")
def hunted(module_lab):
    build_library()
    return module_lab.compile("hunted.c", name="hunted", link=None)


def hunt(lab, *words, status=3, **options):
    result = lab.flightrec("hunt", "--seed", 1, *words, check=False, **options)
    assert result.returncode == status, result
    return result


def test_a_failure_is_shortened_shown_saved_and_the_same_for_any_number_of_jobs(lab):
    bank = lab.compile(ROOT / "examples" / "bank.c", name="bank")
    alone, together = (hunt(lab, "-j", jobs, "-o", "a b.frec", "--", bank) for jobs in (1, 5))
    assert alone.stdout == together.stdout and alone.stderr == ""
    assert re.match(r"run \d+ failed: SIGABRT \(seed 1\)\n.*Assertion `balance >= 0'", alone.stdout)
    assert re.search(r"with [234] switches, 1 of them a preemption", alone.stdout)
    assert re.search(
        r"preempted \w+ mutex \w+ +(can_pay at bank.c:19|withdraw at bank.c:25)", alone.stdout
    )
    assert re.search(r"main +SIGABRT +after main at bank.c:45\n", alone.stdout)
    replayed = lab.run("sh", "-c", "exec " + alone.lines[-1], check=False)
    assert replayed.returncode == -signal.SIGABRT and "flightrec" not in replayed.stderr
    assert lab.flightrec("dump", "a b.frec", "account").lines[-1].endswith(("from 20", "from 70"))
    shown = lab.flightrec("schedule", "a b.frec").lines
    assert set(shown) <= set(alone.lines) and len(shown) >= 7


def test_a_thread_that_crashes_without_a_record_was_last_seen_in_its_sleep(lab):
    result = hunt(lab, "--", lab.compile("races/late_initialisation.c", link=None))
    assert re.search(r"SIGSEGV +after serve at late_initialisation.c:22\n", result.stdout)


def test_a_sound_program_leaves_no_file(lab, hunted):
    result = hunt(lab, "--runs", 120, "-j", 1, "--", hunted, "sound", status=0)
    assert result.stdout.startswith("no failure in 120 runs with seed 1") and result.stderr == ""
    assert list(lab.directory.iterdir()) == []


def test_a_program_without_threads_is_pointed_out(lab):
    assert "started no thread" in hunt(lab, "--runs", 2, "true", status=0).stderr


def test_locks_explains_a_saved_deadlock(lab):
    result = hunt(lab, "--", lab.compile("races/nested_readers.c", link=None))
    assert "failed: deadlock" in result.lines[0]
    explained = lab.run("sh", "-c", result.lines[-1]).stdout
    assert explained.startswith("Deadlock: ") and "nested_readers.c:12" in explained


def test_locks_calls_a_lost_wake_up_a_deadlock_too(lab):
    source = """
        #include <semaphore.h>
        int main(void) { sem_t never; sem_init(&never, 0, 0); return sem_wait(&never); }
    """
    result = hunt(lab, "--", lab.compile(source, link=None))
    explained = lab.run("sh", "-c", result.lines[-1]).stdout
    assert explained.startswith("Deadlock: every thread waits") and "semaphore" in explained
    assert json.loads(lab.run("sh", "-c", result.lines[-1] + " --format json").stdout)["stuck"]


def test_an_output_that_cannot_be_made_is_refused_although_no_run_would_fail(shell):
    result = shell("hunt", "--runs", 1, "-o", "/proc/failure.frec", "--", "true", check=False)
    assert result.returncode == 1 and "cannot write /proc/failure.frec" in result.stderr


def test_a_program_that_always_fails_is_reported_as_that_and_leaves_no_core(lab, hunted):
    result = hunt(lab, "--", hunted, "always", cores=True)
    assert "fails on every run" in result.stdout and "switch" not in result.stdout
    assert os.listdir(lab.directory) == ["failure.frec"]


def test_a_file_that_an_earlier_run_left_is_no_race(lab, hunted):
    result = hunt(lab, "-j", 1, "--", hunted, "leaves_file", status=1)
    assert "run 1 succeeded, but now every run fails" in result.stderr
    assert os.listdir(lab.directory) == ["left"]


def test_runs_that_get_in_each_others_way_are_no_race(lab, hunted):
    result = hunt(lab, "-j", 2, "--runs", 10, "--", hunted, "exclusive", status=0)
    assert "one at a time" in result.stderr


def test_a_failure_that_does_not_replay_says_so(lab, hunted):
    assert "did not fail again" in hunt(lab, "-j", 2, "--", hunted, "once", 3).stderr


def test_nor_is_one_passed_over_that_kept_no_ring_file(lab, hunted):
    result = lab.flightrec("hunt", "--runs", 70, "-j", 1, hunted, "once", 60, check=False)
    assert result.failed and "run 60 failed" in result.stdout + result.stderr


def test_every_run_gets_the_same_input(lab, hunted):
    piped = hunt(lab, "--", hunted, "input", input="words\n")
    assert "exit status 5" in piped.lines[0] and "given the same input" in piped.stdout
    (lab.directory / "in").write_text("words\n")
    from_file = lab.run("sh", "-c", f"flightrec hunt --seed 1 {hunted} input < in", check=False)
    assert from_file.lines[0] == piped.lines[0]
    assert lab.run("sh", "-c", from_file.lines[-1], check=False).returncode == 5


def test_an_open_pipe_that_stays_silent_is_no_input(lab, hunted):
    running = lab.start("flightrec", "hunt", "--runs", 2, hunted, "sound", ready="no failure")
    assert "standard input is silent" in running.wait().check().stderr


def test_the_end_of_the_output_is_saved_and_stays_text(lab, hunted, shell):
    result = hunt(lab, "--", hunted, "talks")
    assert "  | line 299999" in result.lines and "  | \\x1b[2Jsaw 1" in result.lines
    saved, redacted = lab.directory / "failure.frec", lab.directory / "redacted.frec"
    printed = shell("schedule", saved, "--printed", "stdout").stdout
    assert len(printed) == 1 << 20 and printed.endswith("line 299998\nline 299999\n")
    assert shell("schedule", saved, "--printed", "stderr").stdout == "\\x1b[2Jsaw 1\n"
    shell("save", saved, redacted, "--redact")
    assert shell("schedule", redacted, "--printed", "stderr").stdout == ""


def test_the_failing_process_is_found_behind_a_script(lab, hunted):
    result = hunt(lab, "--", "sh", "-c", f"/bin/true; {hunted}; s=$?; /bin/true; exit $s")
    assert "hunted.c:" in result.stdout and result.stderr == ""
    assert lab.run("sh", "-c", result.lines[-1], check=False).returncode == 1


def assert_nothing_is_left(lab):
    pids = (lab.directory / "pids").read_text().split()
    assert [pid for pid in pids if os.path.exists(f"/proc/{pid}")] == []
    assert list(lab.directory.glob("flightrec-*")) == []


def test_a_timeout_ends_all_that_a_run_started(lab, hunted):
    result = hunt(lab, "--timeout", "500ms", hunted, "hangs", env={"TMPDIR": lab.directory})
    assert "failed: timeout" in result.lines[0] and "fails on every run" in result.stdout
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_so_does_the_end_of_the_hunt(lab, hunted, number, status):
    command = f"exec flightrec hunt -j 2 --timeout 100 {hunted} hangs < /dev/null"
    running = lab.start("sh", "-c", command, ready=None, env={"TMPDIR": lab.directory})
    pids = lab.directory / "pids"
    wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 4)
    running.signal(number)
    assert running.wait().returncode == status
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["./absent"], "there is no program ./absent"),
        (["-o", "/absent/a.frec", "true"], "/absent is missing"),
        (["-o", ".", "true"], "not of a directory"),
        (["--timeout", "0", "true"], "not a length of time"),
        (["--run", "5", "true"], "unknown flag --run"),
        (["--jobs", "0", "true"], "1 or more"),
        (["--seed", "x", "true"], "whole number"),
        ([], "too few operands"),
    ],
)
def test_bad_input_is_refused_before_any_run(shell, words, complaint):
    result = shell("hunt", *words, check=False)
    assert result.returncode in (1, 2) and complaint in result.stderr
