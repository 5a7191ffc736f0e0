"""config, demo, gdb, lldb and doctor, from the checkout."""

import re
import resource
import signal

import pytest

from flightrec.base.installation import find_debugger
from flightrec.commands import handoff
from flightrec.setup import checks, cores
from flightrec.setup.checks import State
from support import ROOT


def one_line(result, status):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result
    return result.stderr


def test_config_builds_a_program_from_the_checkout(lab):
    flags = lab.flightrec("config", "--cflags", "--libs").stdout
    lab.run("sh", "-ec", f"cc '{ROOT}/examples/crash.c' {flags}")
    assert lab.run("./a.out", check=False).returncode == -signal.SIGSEGV


@pytest.mark.parametrize("words", [[], ["--shared"]])
def test_config_says_what_it_can_print(lab, words):
    assert "--libs" in one_line(lab.flightrec("config", *words, check=False), 2)


def test_the_load_command_loads(lab, debugger):
    (command,) = lab.flightrec("config", "--load-command", debugger).lines
    assert "--tail" in lab.debug(debugger, command, "fr-dump --help", load=False)[1].stdout


def test_demo_shows_the_race_and_leaves_nothing(lab):
    shown = lab.flightrec("demo", env={"TMPDIR": lab.directory}).stdout
    last = [line for line in shown.splitlines() if line.startswith("[")][-3:]
    assert re.search(r"worker-1.*Request 1000 waits for the database", last[0])
    assert re.search(r"reaper.*Closing the session of bob", last[1])
    assert re.search(r"worker-1.*Writing the answer to 1000 at \(nil\)", last[2])
    assert not list(lab.directory.iterdir())


def test_demo_overwrites_no_source_of_the_users(lab):
    (lab.directory / "crash.c").write_text("mine")
    assert "crash.c" in one_line(lab.flightrec("demo", "--keep", ".", check=False), 1)
    assert (lab.directory / "crash.c").read_text() == "mine"


@pytest.mark.parametrize("pattern", ["|/usr/share/apport/apport -p%p", "/var/crash/core.%p", ""])
def test_gdb_takes_the_core_where_the_kernel_sends_it_elsewhere(lab, monkeypatch, pattern):
    monkeypatch.setattr(cores, "kernel_setting", lambda _name: pattern)
    assert not cores.kernel_writes_cores_here()
    cores.crash(lab.compile(ROOT / "examples" / "crash.c"), lab.directory / "taken")
    assert lab.flightrec("dump", "taken").lines[-1].endswith("Writing the answer to 1000 at (nil)")


def test_a_checkout_hands_work_to_its_own_build_and_not_to_the_demos(lab, monkeypatch):
    for prefix in (".venv", "build"):
        (lab.directory / prefix / "bin").mkdir(parents=True)
        (lab.directory / prefix / "bin" / "flightrec").touch(0o755)
    monkeypatch.setattr(handoff, "checkout", lambda: lab.directory)
    assert handoff.installed_command() == [str(lab.directory / "build" / "bin" / "flightrec")]


def test_a_debugger_gets_its_arguments_and_gives_its_status(lab, debugger):
    words = {
        "gdb": ["-nx", "-batch", "-ex", "help fr-dump", "-ex", "quit 7"],
        "lldb": ["-x", "-b", "-o", "help fr dump", "-o", "quit 7"],
    }
    result = lab.flightrec(debugger, *words[debugger], check=False)
    assert result.returncode == 7 and "--tail" in result.stdout


def test_the_debugged_program_does_not_inherit_pythons_ignored_signals(lab):
    words = ["-nx", "-batch", "-ex", "run", "--args", "grep", "SigIgn", "/proc/self/status"]
    ignored = int(re.search(r"SigIgn:\s*(\w+)", lab.flightrec("gdb", *words).stdout)[1], 16)
    assert not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)


def test_the_newest_versioned_debugger_is_found(lab):
    for name in ("lldb-9", "lldb-21", "lldb-dap-22", "other"):
        (lab.directory / name).write_text(f"#!/bin/sh\necho {name}\n")
        (lab.directory / name).chmod(0o755)
    env = {"PATH": lab.directory, "FLIGHTREC_LLDB": None}
    assert lab.flightrec("lldb", env=env).lines == ["lldb-21"]
    assert lab.flightrec("lldb", env={**env, "FLIGHTREC_LLDB": "other"}).lines == ["other"]


def _stand_in(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def _with_old_python(lab, debugger):
    """The real debugger, whose Python says that it is 3.8. `make platforms` has a real one."""
    option, python = {"gdb": ("-iex", "python"), "lldb": ("-O", "script")}[debugger]
    pretend = f"{python} import sys; sys.version_info = (3, 8, 10); sys.version = str(3.8)"
    program = lab.directory / "old" / debugger
    _stand_in(program, f"exec {find_debugger(debugger)} {option} '{pretend}' \"$@\"")
    return program


def test_a_python_that_is_too_old_gets_one_line(lab, debugger):
    (load,) = lab.flightrec("config", "--load-command", debugger).lines
    words = {"gdb": ["-nx", "-batch", "-ex"], "lldb": ["-x", "-b", "-o"]}[debugger]
    (line,) = lab.run(_with_old_python(lab, debugger), *words, load).stderr.splitlines()
    assert "Python 3.8" in line and "`flightrec dump CORE`" in line


def test_a_debugger_that_cannot_load_the_commands_is_passed_over(lab, debugger):
    old, variable = _with_old_python(lab, debugger), f"FLIGHTREC_{debugger.upper()}"
    _stand_in(lab.directory / "good" / debugger, f'exec {find_debugger(debugger)} "$@"')
    words = {"gdb": ["-nx", "-batch", "-ex", "fr-help"], "lldb": ["-x", "-b", "-o", "fr help"]}
    env = {"PATH": f"{old.parent}:{lab.directory / 'good'}:/usr/bin:/bin", variable: None}
    result = lab.flightrec(debugger, *words[debugger], env=env)
    assert "wallclock" in result.stdout
    (line,) = result.stderr.splitlines()
    assert re.search(f"{old} has Python 3.8.*starting .*good/{debugger} instead", line)

    # One that the user has named is not replaced.
    named = lab.flightrec(debugger, "--version", env={variable: old})
    assert debugger in named.stdout and "`flightrec dump CORE`" in named.stderr


def test_doctor_believes_only_a_verb_that_runs(lab):
    program = lab.directory / "lldb"
    without_loader = 'for w; do shift; set -- "$@" "${w/#command script import*/version}"; done'
    program.write_text(f'#!/bin/bash\n{without_loader}\nexec {find_debugger("lldb")} "$@"\n')
    program.chmod(0o755)
    result = lab.flightrec("doctor", env={"FLIGHTREC_LLDB": program}, check=False)
    assert result.failed and re.search("broken +lldb .*cannot load the commands", result.stdout)


def test_a_missing_debugger_names_the_way_out(lab, debugger):
    variable = f"FLIGHTREC_{debugger.upper()}"
    for env in ({variable: "absent"}, {variable: None, "PATH": lab.directory}):
        assert variable in one_line(lab.flightrec(debugger, env=env, check=False), 1)


def test_doctor_passes_this_machine(lab):
    env = {"HOME": lab.directory}
    lab.flightrec("install", "--gdb", env=env)
    report = lab.flightrec("doctor", env=env).stdout
    for line in ("ok +compiler", r"ok +gdb .*Python 3", r"ok +lldb .*Python 3", "ok +gdb init"):
        assert re.search(f"(?m)^{line}", report), report
    assert re.search(r"note +lldb init.*\n +-> run `flightrec install`", report)
    assert re.search(r"note +core size.*\n +-> .*unlimited", report)


def test_doctor_says_how_to_mend_what_is_broken(lab):
    env = {"CC": "false", "FLIGHTREC_GDB": "false", "FLIGHTREC_LLDB": "absent"}
    result = lab.flightrec("doctor", env=env, check=False)
    assert result.returncode == 1
    for subject, mend in (("compiler", "CC"), ("gdb", "apt-get install gdb"), ("lldb", "unset")):
        assert re.search(rf"broken +{subject} .*\n +-> .*{mend}", result.stdout), result.stdout


@pytest.mark.parametrize(
    ("finding", "state", "words"),
    [
        (checks.check_core_pattern("core"), State.OK, "working directory"),
        (checks.check_core_pattern("|/lib/systemd/systemd-coredump %P"), State.OK, "coredumpctl"),
        (checks.check_core_pattern("|/usr/share/apport/apport"), State.NOTE, "/var/lib/apport"),
        (checks.check_core_pattern("|/bin/false"), State.NOTE, "kernel.core_pattern=core"),
        (checks.check_core_size(0, 0), State.NOTE, "limits.conf"),
        (checks.check_core_size(4096, resource.RLIM_INFINITY), State.NOTE, "ulimit -c"),
        (checks.check_attaching("1", is_root=False), State.NOTE, "ptrace_scope=0"),
        (checks.check_attaching("1", is_root=True), State.OK, "can be read"),
        (checks.check_attaching("3", is_root=True), State.NOTE, "FLIGHTREC_DIR"),
    ],
)
def test_doctor_knows_other_machines_settings(finding, state, words):
    assert finding.state is state and words in finding.text + finding.mend
