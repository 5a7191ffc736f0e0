"""The verb `trace`."""

import re

import pytest

SPEC = "MAIN:/Noise:sleep_time=5"


@pytest.fixture(scope="module")
def steered(module_lab):
    return module_lab.compile("classic/steered.c")


def messages(text):
    return [re.sub(r"^\[.*?\] ", "", line) for line in text.splitlines()]


def squeezed(result):
    return [" ".join(line.split()) for line in result.lines]


def take_step(running, number):
    running.send()
    running.wait_for(f"ready {number + 1}")


def run_into(debugger, file):
    return f"run 2>{file}" if debugger == "gdb" else f"process launch -e {file}"


def test_changes_a_running_program(lab, steered, front_end):
    running = lab.start(steered, "wait")
    take_step(running, 1)
    assert sorted(squeezed(lab.verb(front_end, "trace", SPEC, pid=running.pid))) == [
        "MAIN traced (was recorded)",
        "Noise suspended (was recorded)",
        "sleep_time = 5 (was 100)",
    ]
    take_step(running, 2)
    assert messages(running.stderr) == ["MAIN: step 2 sleeps 5"]

    lab.flightrec("trace", running.pid, "-MAIN", "-Noise")
    take_step(running, 3)
    assert len(running.stderr.splitlines()) == 1
    noise = lab.flightrec("dump", running.pid, "Noise").stdout
    assert messages(noise) == ["Noise: noise 1", "Noise: noise 3"]


def test_requests_are_pending_then_applied_in_order(lab, steered):
    running = lab.start(steered, "wait", env={"RECORDER_SHARE": "share"})
    specs = ["@output=first", "@dump", "output=second:MAIN", "Noise=count", "-Noise"]
    replies = [lab.flightrec("trace", running.pid, spec).stdout for spec in specs]
    assert "RECORDER_SHARE=share flightrec scope count" in replies[3]
    shown = squeezed(lab.flightrec("trace", running.pid))
    assert [line for line in shown if line.startswith("pending")] == [
        f"pending {text}"
        for text in ("@output=first", "@dump", "@output=second", "Noise=count", "-Noise")
    ]
    assert not (lab.directory / "first").exists()

    take_step(running, 1)
    assert "MAIN: constructed with 100" in messages((lab.directory / "first").read_text())
    assert messages((lab.directory / "second").read_text()) == ["MAIN: step 1 sleeps 100"]
    assert sorted(squeezed(lab.flightrec("trace", running.pid))) == [
        "MAIN traced",
        "Noise arguments named count",
        "sleep_time = 100",
    ]


def test_a_full_mailbox_changes_nothing_and_its_ring_wraps(lab, steered):
    running = lab.start(steered, "wait")
    long = "@output_append=" + "./" * 1500
    for number in (1, 2):
        lab.flightrec("trace", running.pid, long + "a")
        lab.flightrec("trace", running.pid, f"{long}log{number}:MAIN")
        refused = lab.flightrec("trace", running.pid, f"{long}b:sleep_time=1", check=False)
        assert refused.returncode == 1
        assert "mailbox" in refused.stderr
        take_step(running, number)
        log = (lab.directory / f"log{number}").read_text()
        assert messages(log) == [f"MAIN: step {number} sleeps 100"]


def test_an_error_changes_nothing(lab, steered, debugger):
    running = lab.start(steered, "wait")
    misspelt, malformed, shown = lab.debug(
        debugger,
        "fr-trace MAIN:@dump:Nosie",
        "fr-trace MAIN sleep_time=5x",
        "fr-trace",
        pid=running.pid,
        check=False,
    )
    assert misspelt.failed
    assert "'Nosie': did you mean Noise?" in misspelt.stderr
    assert malformed.failed
    assert "sleep_time=5x" in malformed.stderr
    assert squeezed(shown) == ["sleep_time = 100"]


@pytest.mark.parametrize(
    "options",
    [{}, {"link": "shared"}, {"flags": ["-static", "-s"]}, {"flags": ["-static-pie", "-fPIE"]}],
    ids=["pie", "shared", "static-stripped", "static-pie"],
)
def test_before_run_and_on_every_rerun(lab, debugger, options):
    transcript = lab.debug(
        debugger,
        f"fr-trace {SPEC}",
        run_into(debugger, "one"),
        "fr-trace sleep_time=6",
        run_into(debugger, "two"),
        "info breakpoints" if debugger == "gdb" else "breakpoint list",
        "fr-trace",
        "fr-trace --forget",
        run_into(debugger, "three"),
        program=lab.compile("classic/steered.c", **options),
    )
    for file, pause in (("one", 5), ("two", 6)):
        assert messages((lab.directory / file).read_text()) == [
            f"MAIN: constructed with {pause}",
            *(f"MAIN: step {number} sleeps {pause}" for number in (1, 2, 3)),
        ]
    assert "flightrec" not in transcript[4].stdout
    assert squeezed(transcript[5]) == [f"at each start {SPEC}", "at each start sleep_time=6"]
    assert (lab.directory / "three").read_text() == ""


def test_before_run_reaches_a_plugin_and_catches_a_slip(lab, debugger):
    plugin = lab.compile("classic/plugin.c", name="plugin.so", plugin=True)
    slip, *rest = lab.debug(
        debugger,
        "fr-trace net:MAINN",
        "fr-trace @output=log plug plug_level=3",
        "run",
        program=lab.compile("classic/settings.c"),
        args=[plugin],
        check=False,
    )
    assert slip.failed
    assert "did you mean MAIN" in slip.stderr
    assert not any(result.failed for result in rest)
    assert messages((lab.directory / "log").read_text()) == ["plug: loaded at level 3"]


def test_before_run_when_only_a_plugin_has_the_library(lab, debugger):
    plugin = lab.compile("classic/plugin.c", name="plugin.so", plugin=True)
    host = lab.compile(
        "#include <dlfcn.h>\nint main(int n, char **v) { return !dlopen(v[n - 1], RTLD_NOW); }",
        link=None,
    )
    lab.debug(debugger, "fr-trace plug output=log", "run", program=host, args=[plugin])
    assert messages((lab.directory / "log").read_text()) == ["plug: loaded at level 1"]


def test_f24_a_core_is_read_and_takes_names_only(lab, steered, debugger):
    refused, named, dumped = lab.debug(
        debugger,
        "fr-trace MAIN=a:Noise",
        "fr-trace MAIN=pause",
        "fr-dump MAIN --format json",
        core=lab.gcore(lab.start(steered, "wait")),
        program=steered,
        check=False,
    )
    assert refused.failed
    assert "'Noise' needs a live process" in refused.stderr
    assert squeezed(named) == ["MAIN arguments named pause"]
    assert '"fields": {"pause": 100}' in dumped.stdout


def test_changes_a_program_that_the_debugger_has_let_run(lab, debugger):
    program = lab.compile("""
        #include <fcntl.h>
        #include <unistd.h>
        #include "recorder.h"
        RECORDER_TWEAK_DEFINE(go, 0, "")
        int main(void) {
            alarm(60);
            creat("started", 0600);
            while (!RECORDER_TWEAK(go))
                usleep(1000);
            creat("changed", 0600);
            pause();
        }""")
    python = "python" if debugger == "gdb" else "script"
    wait = "import os, time; any(os.path.exists('%s') or time.sleep(0.01) for _ in range(3000))"
    launch = {
        "gdb": ["tbreak main", "run", "continue &"],
        "lldb": [
            "breakpoint set -n main",
            "run",
            "script lldb.debugger.SetAsync(True)",
            "continue",
        ],
    }
    commands = [f"{python} {wait % 'started'}", "fr-trace go", f"{python} {wait % 'changed'}"]
    lab.debug(debugger, *launch[debugger], *commands, program=program)
    assert (lab.directory / "changed").exists()


def test_the_original_library_takes_numbers(lab, front_end):
    program = lab.compile("original_program.c", "original_library.c", link=None)
    running = lab.start(program, "wait")
    refused = lab.verb(front_end, "trace", "knob=8:@dump", pid=running.pid, check=False)
    assert refused.failed
    assert "original library" in refused.stderr
    changed = lab.verb(front_end, "trace", "/net:knob=-9", pid=running.pid)
    assert squeezed(changed) == ["net suspended (was recorded)", "knob = -9 (was 7)"]
    running.wait_for("knob is -9")


@pytest.mark.parametrize(
    "words",
    ["trace {} MAIN", "gdb -batch -p {}", "gdb -batch --pid={}", "gdb -batch x {}", "lldb -b -p{}"],
)
def test_a_number_too_large_for_a_process_id_reaches_no_process(lab, steered, words):
    running = lab.start(steered, "wait")
    for number in (running.pid + 2**32, "9" * 5000):
        result = lab.flightrec(*words.format(number).split(), check=False)
        assert result.returncode and not result.stdout
        assert re.fullmatch(r"flightrec.*(too large|no process).*\n", result.stderr)
