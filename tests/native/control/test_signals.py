"""The signal handlers."""

import json
import signal

import pytest

SEGV = -signal.SIGSEGV


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("classic/signals.c")


@pytest.fixture
def meet(lab, program):
    return lambda *words, **options: lab.run(program, *words, check=False, **options)


def dumps(result):
    return result.stderr.count("MAIN: history")


def innermost_frame(lab, program, core):
    return lab.gdb("bt 1", program=program, core=core, load=False)[0].lines[0]


def test_f11_a_crash_dumps_everything_and_leaves_a_true_core(lab, program):
    core, result = lab.crash(program, "fault")
    assert result.returncode == SEGV
    assert "atexit" not in result.stdout
    assert dumps(result) == 2  # the program's own dump, then the whole history again
    assert "Received signal Segmentation fault (11) si_addr=0x1230" in result.stderr
    assert "real_fault" in innermost_frame(lab, program, core)
    last = lab.flightrec("dump", core, "recorder_signals", "--tail", "1", "--format", "json")
    assert "Segmentation fault (11) si_addr=0x1230" in json.loads(last.stdout)["message"]


@pytest.mark.parametrize(
    "name", ["QUIT", "ILL", "ABRT", "BUS", "FPE", "SEGV", "XCPU", "XFSZ", "SYS"]
)
def test_a_sent_signal_kills_as_itself(meet, name):
    number = getattr(signal, f"SIG{name}")
    result = meet("raise", str(int(number)))
    assert (result.returncode, dumps(result)) == (-number, 1)


def test_an_earlier_handler_runs_and_the_core_is_still_true(lab, program):
    core, result = lab.crash(program, "returning")
    assert (result.returncode, result.lines, dumps(result)) == (SEGV, ["earlier handler"], 1)
    frame, address = lab.gdb(
        "bt 1", "p $_siginfo._sifields._sigfault.si_addr", program=program, core=core, load=False
    )
    assert "real_fault" in frame.lines[0]
    assert "0x1230" in address.stdout


@pytest.mark.parametrize(
    ("way", "status", "lines", "count"),
    [
        ("exiting", 0, ["earlier handler"], 1),
        ("aborting", -signal.SIGABRT, [], 1),
        ("jumping", 0, ["survived"], 1),
        ("passing", 0, ["passing on"], 1),
        ("malloc", -signal.SIGABRT, [], 1),
        ("together", SEGV, [], 1),
        ("own_stack", SEGV, ["kept"], 1),
        ("report", SEGV, ["report"], 1),
        ("report_asking_for_a_stack", SEGV, ["report"], 1),
        ("report_suspended", 0, ["report", "as before"], 1),
        ("report_real_time", 0, ["report", "as before"], 1),
        ("asks_for_its_stack", 0, ["alternate"], 1),
        ("leaves_its_stack", 0, ["ordinary"], 1),
        ("handled_overflow", SEGV, [], 1),
        ("stacks", 0, ["no stack", "reclaimed"], 0),
        ("once", -signal.SIGINT, ["swallowed"], 0),
        ("removed", SEGV, [], 0),
        ("closed_stderr", SEGV, ["went on"], 0),
    ],
)
def test_ways_to_meet_a_signal(meet, way, status, lines, count):
    result = meet(way)
    assert (result.returncode, result.lines, dumps(result)) == (status, lines, count)


@pytest.mark.parametrize("first", [signal.SIGSEGV, signal.SIGILL])
def test_a_crash_in_the_earlier_handler_adds_only_its_records(meet, first):
    result = meet("aftershock", str(int(first)))
    assert result.returncode < 0
    assert dumps(result) == result.stderr.count("MAIN: last words") == 1
    assert result.stderr.count("Received signal") == 1


@pytest.mark.parametrize("way", ["overflow", "thread_overflow", "old_thread_overflow"])
def test_f12_stack_overflow_in_any_thread(lab, program, way):
    core, result = lab.crash(program, way)
    assert result.returncode == SEGV
    assert "MAIN: going down" in result.stderr
    assert "recurse" in innermost_frame(lab, program, core)
    assert "going down" in lab.flightrec("dump", core, "--thread", "diver").stdout


@pytest.mark.parametrize(
    ("way", "status", "lines"),
    [
        ("ignored_pipe", 0, ["EPIPE", "ignored"]),
        ("handled_pipe", 0, ["handled", "EPIPE"] * 2),
        ("default_pipe", -signal.SIGPIPE, []),
    ],
)
def test_f13_sigpipe_does_what_the_program_chose(meet, way, status, lines):
    result = meet(way)
    assert (result.returncode, result.lines) == (status, lines)


def test_a_complaint_beyond_the_limit_on_file_sizes_kills_nothing(lab):
    program = lab.compile('#include "recorder.h"\nRECORDER(any, 8, "");\nint main(void) {}')
    script = 'ulimit -f 0; FLIGHTREC_DIR=rings exec "$@" 2>errors'
    assert lab.run("sh", "-c", script, "sh", *lab.command(program), check=False).returncode == 0


def test_repeating_signals_go_on_and_erase_nothing(meet):
    result = meet("repeating")
    assert (result.returncode, result.lines) == (SEGV, ["handled", "handled", "went on"])
    assert dumps(result) == result.stderr.count("MAIN: between") == 2


def test_f20_tracing_everything_keeps_the_handlers(meet):
    result = meet("fault", env={"RECORDER_TRACES": "all"})
    assert "Received signal Segmentation fault" in result.stderr


def test_no_stacks_when_the_tweak_says_so(meet):
    result = meet("stacks", env={"RECORDER_TWEAKS": "recorder_alt_stack_size=0"})
    assert result.lines == ["no stack", "no stack"]


def test_handlers_outlive_the_copy_that_installed_them(lab, meet):
    flags = ["-Wl,-Bsymbolic"]
    plugin = lab.compile("classic/plugin.c", name="plugin.so", plugin=True, flags=flags)
    result = meet("unloaded", plugin)
    assert (result.returncode, result.lines, dumps(result)) == (SEGV, ["unloaded"], 1)


def test_unloading_the_only_copy_withdraws_its_handlers(lab):
    plugin = lab.compile("classic/plugin.c", name="plugin.so", plugin=True)
    host = lab.compile(
        """
        #include <dlfcn.h>
        #include <signal.h>
        int main(int argc, char **argv) {
            void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "hook_signals"))();
            dlclose(plugin);
            raise(SIGUSR1);
        }""",
        link=None,
    )
    assert lab.run(host, plugin, check=False).returncode == -signal.SIGUSR1


@pytest.mark.parametrize("way", ["channel_then_hook", "hook_around_channel"])
def test_the_channels_own_handler_passes_sigbus_on(meet, way):
    result = meet(way, env={"RECORDER_SHARE": "share"})
    assert (result.returncode, result.lines, dumps(result)) == (-signal.SIGBUS, ["handled"], 1)
