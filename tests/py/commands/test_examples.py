"""Each example of the help pages works in the front end whose page shows it."""

import json
import os
import shutil
import signal
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from flightrec.commands import table
from flightrec.commands.help import examples
from support import DEBUGGERS, ROOT, build_library
from support.display import virtual_display
from support.processes import tool, wait_until
from support.tmux import Tmux

#: Their examples start a debugger or a window, or last as long as the program.
SPECIAL = ("follow", "spool", "scope", "view", "gdb", "lldb")
#: Their examples need a program with a race.
RACING = ("hunt", "replay", "schedule")
#: What must come first in a debugger: a cursor with somewhere to go, or the default zone.
BEFORE = {"next": "fr-goto start", "prev": "fr-goto end", "wallclock": "fr-timezone --unset"}


def shown(front_end, name):
    return [command for command, _ in examples(front_end, name, table.load(name, front_end))]


@pytest.fixture(scope="module")
def crashed(module_lab):
    """The program and its core, and the examples' times of day as they were in that run."""
    build_library()
    flags = ["-O0", "-finstrument-functions"]
    tracers = ["threads", "functions"]
    program = module_lab.compile("help_examples.c", flags=flags, tracers=tracers, link="shared")
    core = module_lab.core(program, "abort")
    failure = module_lab.flightrec("dump", core, "--grep", "fail", "--format", "json")
    then = datetime.fromisoformat(json.loads(failure.stdout)["time"][:26] + "+00:00")
    times = {
        "16:23:26.897992": f"{then:%H:%M:%S.%f}",
        "16:23:26": f"{then:%H:%M:%S}",
        "4:23 PM": f"{then.astimezone(ZoneInfo('Europe/Paris')):%I:%M %p}",
    }
    return program, core, times


def filled_in(command, values):
    for sample, real in values.items():
        command = command.replace(sample, str(real))
    return command


@pytest.fixture
def shell(lab, crashed):
    """Starts a command among the files that the examples name, with 4711 a running program."""
    program, core, times = crashed
    (lab.directory / "cores").mkdir()
    for name in ("core", "server.core", "cores/one"):
        os.link(core, lab.directory / name)
    for name in ("prog", "server"):
        os.link(program, lab.directory / name)
    env = {"HOME": lab.directory, "RECORDER_SHARE": lab.directory / "share"}

    def start(command, **more):
        typed = filled_in(command, {"4711": start.target.pid, **times})
        return lab.start("sh", "-c", "exec " + typed, ready=None, env={**env, **more})

    start.target = lab.start(program, env=env)
    return start


def verbs_of(front_end):
    return [entry.name for entry in table.entries(front_end)]


@pytest.mark.parametrize(
    "name", [name for name in verbs_of("shell") if name not in SPECIAL + RACING]
)
def test_in_the_shell(lab, shell, name):
    if name == "merge":
        shell("env FLIGHTREC_DIR=rings ./prog").wait().check()
        shell("flightrec save core a.frec").wait().check()
        shutil.copy(lab.directory / "a.frec", lab.directory / "b.frec")
        (lab.directory / "app.log").write_text("2026-04-29 16:23:26 started\n")
    (lab.directory / "big.tar").write_text("words")
    host = {"db2": os.uname().nodename}
    for command in shown("shell", name):
        # The program aborts if it has an argument.
        shell(filled_in(command, {**host, " --port 8080": ""})).wait().check()


@pytest.mark.parametrize("command", shown("shell", "follow") + shown("shell", "spool"))
def test_those_that_last_as_long_as_the_program(lab, shell, command):
    reader = shell(command)

    def has_records():
        shell.target.send()
        shell.target.wait_for("ready")
        written = [*lab.directory.glob("*.json"), *lab.directory.glob("history/*.unfinished")]
        return reader.stdout or reader.process.poll() is not None or written

    wait_until(has_records, "the first records")
    shell.target.wait()
    reader.wait().check()


@pytest.mark.parametrize("command", shown("shell", "view"))
def test_those_that_take_the_terminal(lab, shell, command):
    (lab.directory / "app.log").write_text("2026-04-29 16:23:26 ERROR failed\n")
    with Tmux(lab, filled_in(command, {"4711": shell.target.pid}).split()) as terminal:
        terminal.wait_for(r"ORDER.*\n.*\d")


@pytest.mark.parametrize("command", shown("shell", "gdb") + shown("shell", "lldb"))
def test_those_that_start_a_debugger(shell, command):
    debugger = shell(command)
    debugger.send("fr-help\n" if " gdb " in command else "fr help\n")
    printed = debugger.wait().check().stdout
    assert ("MAIN: done" if "4711" in command else "wallclock") in printed


def test_those_that_open_the_scope(lab, shell):
    with virtual_display() as display:
        env = {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}
        for command in shown("shell", "scope"):
            scope = shell(command, **env)

            def has_window(scope=scope):
                assert scope.process.poll() is None, scope.stderr
                search = tool("xdotool"), "search", "--onlyvisible", "--pid", scope.pid
                return lab.run(*search, env=env, check=False).stdout

            wait_until(has_window, "the window")
            scope.signal(signal.SIGINT)
            assert "Traceback" not in scope.wait().stderr


#: These need a process. The others are run on the core, whose times of day are known.
LIVE = ("fr-break", "fr-probe", "fr-trace", "fr-goto 41 --run")


def test_in_a_debugger(lab, crashed, debugger):
    program, core, times = crashed
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    lab.flightrec("save", core, "a.frec")
    live, postmortem = [], []
    for name in (name for name in verbs_of(debugger) if name not in RACING):
        for command in shown(debugger, name):
            steps = live if command.replace("fr ", "fr-", 1).startswith(LIVE) else postmortem
            steps += filter(None, [BEFORE.get(name), filled_in(command, times)])
    lab.debug(debugger, *postmortem, program=program, core=core)
    lab.debug(debugger, "b main", "run", *live, program=program)


def test_those_that_need_a_race(lab):
    program = lab.compile(ROOT / "examples" / "bank.c", name="bank")
    for name, status in zip(RACING, (3, -signal.SIGABRT, 0)):
        for command in shown("shell", name):
            typed = "exec " + command.replace(" core", " failure.frec")
            assert lab.run("sh", "-c", typed, check=False).returncode == status
    for debugger in DEBUGGERS:
        replay, off = shown(debugger, "replay")
        lab.debug(debugger, replay, *shown(debugger, "schedule"), off, program=program)
