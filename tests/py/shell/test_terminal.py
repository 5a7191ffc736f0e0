"""At a real terminal: colour, Tab, progress, Ctrl-C, the pager and GDB's text interface."""

import re
import sys

import pytest

from flightrec.base.installation import find_debugger, gdb_loader, lldb_loader
from flightrec.commands import table
from support import wait_until
from support.debuggers import spell
from support.tmux import Tmux

COLOURED = re.compile(r"\x1b\[[\d;]+m[^\n]*step")


class Terminal(Tmux):
    """A front end at its prompt."""

    def __init__(self, lab, front_end, core, env=None):
        self._front_end = front_end
        self._source = f" {core}" if front_end == "shell" else ""
        command = {
            "gdb": [find_debugger("gdb"), "-nx", "-q", "-x", gdb_loader(), "-c", core],
            "lldb": [find_debugger("lldb"), "-x", "-c", core, "-O", "settings set prompt '> '"]
            + ["-o", f"command script import {lldb_loader()}"]
            + ["-o", "settings set --exists show-statusline false"],  # it would follow the prompt
            "shell": ["bash", "--norc"],
        }[front_end]
        # As `flightrec gdb` does: the debugger's own Python may have no Pygments.
        env = {"FLIGHTREC_PYTHON": sys.executable, **(env or {})}
        super().__init__(lab, command, env)
        self.wait_for(r"[)>$#]\s*\Z")

    def type(self, verb, words):
        self.press("-l", f"{spell(self._front_end, verb)}{self._source} {words}")


def test_tab_and_colour(lab, story, front_end, fails_before_lldb):
    with Terminal(lab, front_end, story.core) as terminal:
        if front_end == "shell":
            terminal.press('eval "$(flightrec --completion)"', "Enter")
        terminal.type("list", "quiet\r")
        terminal.wait_for(r"Never used\n.*[)>$#]\s*\Z")
        fails_before_lldb(17, "a script's command completes no arguments")
        terminal.type("dump", "MA\t")
        terminal.wait_for("dump.* MAIN")
        terminal.press("-l", "--", "--tai\t")
        terminal.wait_for("MAIN --tail")
        terminal.press("1", "Enter")
        screen = terminal.wait_for("MAIN: step 2")
        assert COLOURED.search(screen), screen.strip()


def test_no_color(lab, story):
    with Terminal(lab, "shell", story.core, env={"NO_COLOR": "1"}) as terminal:
        terminal.type("dump", "MAIN\r")
        assert not COLOURED.search(terminal.wait_for("MAIN: step 2"))


@pytest.mark.parametrize("setting", ["show width", "set width 0"])
def test_gdb_pipes_get_no_colour(lab, story, setting):
    with Terminal(lab, "gdb", story.core) as terminal:
        terminal.press(setting, "Enter", "pipe fr-dump MAIN | cat", "Enter")
        assert not COLOURED.search(terminal.wait_for("MAIN: step 2"))
        terminal.type("dump", "MAIN\r")
        assert COLOURED.search(terminal.wait_for(r"(?s)step 2.*step 2"))


@pytest.fixture(scope="module")
def long_history(module_lab):
    return module_lab.core(
        module_lab.compile("""
            #include <stdlib.h>
            #include "recorder.h"
            RECORDER(big, 100000, "");
            int main(void) {
                for (int i = 0; i < 100000; i++) record(big, "%s %d", "aaaaaaaaaaaaa", i);
                abort();
            }""")
    )


def test_progress_and_ctrl_c(lab, long_history, front_end):
    (lab.directory / "out").write_text("old")
    with Terminal(lab, front_end, long_history) as terminal:
        terminal.type("dump", "--grep '(a*)*b' -o out\r")  # a millisecond for each record
        terminal.wait_for(r"reading: [\d,]+ records")
        terminal.press("C-c")
        screen = terminal.wait_for(r"[>$#]\s*\Z|\(gdb\)\s*\Z")
    assert "Traceback" not in screen
    assert (lab.directory / "out").read_text() == "old"
    assert not list(lab.directory.glob(".*out"))


def test_a_long_dump_reaches_the_lldb_console_whole_and_in_order(lab, long_history):
    shown = lab.flightrec("lldb", "-x", "-b", "-c", long_history, "-o", "fr dump big", "-o", "p 7")
    numbers = [int(line.split()[-1]) for line in shown.lines if line.startswith(("[", "(int)"))]
    assert numbers == [*range(100000), 7]


def test_long_output_goes_through_less(lab, long_history):
    with Terminal(lab, "shell", long_history) as terminal:
        terminal.type("dump", "big; echo status $?\r")
        screen = terminal.wait_for(r"aaa 50\n(.*\n)*:\s*\Z")
        assert re.search(r"\x1b\[[\d;]+m[^\n]*big", screen)
        terminal.press("C-c")
        # less drops what is typed while it takes the signal.
        wait_until(lambda: terminal.press("q") or re.search(r"status \d", terminal.wait_for("aaa")))
        terminal.press("C-u")
        assert "Traceback" not in terminal.wait_for(r"status \d+")
        terminal.type("dump", "big --tail 200; echo ended $?\r")
        terminal.wait_for(r"aaa 99850\n(.*\n)*:\s*\Z")
        terminal.press("q")
        terminal.wait_for("ended 0")


def test_what_bypasses_the_pager(lab, long_history):
    marking = {"PAGER": "sed s/^/paged:/"}
    cases = {
        "dump CORE big --tail 100": True,
        "merge CORE --tail 100": True,
        "dump CORE big --tail 5": False,
        "dump CORE big --tail 100 --no-pager": False,
        "--no-pager dump CORE big --tail 100": False,
        "dump CORE big --tail 100 | cat": False,
        "dump CORE big --tail 100 -o -": False,
        "run -- seq -f 'aaa %g' 99900 99999": False,
    }
    with Terminal(lab, "shell", long_history, env=marking) as terminal:
        for number, (words, is_paged) in enumerate(cases.items()):
            typed = words.replace("CORE", str(long_history))
            terminal.press("-l", f"clear; flightrec {typed}; echo done-$(({number}))\r")
            screen = terminal.wait_for(f"aaa 99999\n(.*\n)*done-{number}")
            assert ("paged:" in screen) == is_paged, words
        terminal.press("-l", f"PAGER=nosuch flightrec dump {long_history} big --tail 100\r")
        terminal.wait_for("aaa 99999\n.*there is no pager 'nosuch'")


def test_lldb_pages_at_its_prompt(lab, long_history):
    with Terminal(lab, "lldb", long_history) as terminal:
        terminal.type("dump", "big\r")
        terminal.wait_for(r"aaa 50\n(.*\n)*:\s*\Z")
        terminal.press("q")
        assert "error" not in terminal.wait_for(r"aaa 50\n(.*\n)*>\s*\Z")
        terminal.press("unsent", "C-c")  # its own handler is still there
        terminal.type("dump", "big --tail 1\r")
        terminal.wait_for("aaa 99999")


def test_what_bypasses_the_pager_in_lldb(lab, long_history):
    dump = "fr dump big --tail 100"
    cases = {
        dump: True,
        "fr dump big --tail 5": False,
        f"{dump} --no-pager": False,
        f"script lldb.debugger.HandleCommand('{dump}')": False,
    }
    marking = {"PAGER": "sed s/^/paged:/"}
    with Terminal(lab, "lldb", long_history, env=marking) as terminal:
        for number, (line, is_paged) in enumerate(cases.items()):
            terminal.press("-l", f"{line}\rscript print('done', {number})\r")
            terminal.wait_for(
                f"(?m)^{'paged:' * is_paged}\\[.*aaa 99999\n(>.*\n|script.*\n)*done {number}"
            )
    with Terminal(lab, "shell", long_history, env=marking) as terminal:
        terminal.press("-l", f"flightrec lldb -x -b -c {long_history} -o '{dump}'\r")
        assert "paged:" not in terminal.wait_for("aaa 99999")


def test_no_verb_that_lasts_or_runs_a_program_is_paged():
    paged = {name for name in table.names() if table.load(name).is_paged}
    assert paged >= {"dump", "list", "stats", "calls", "locks", "merge"}
    assert paged.isdisjoint({"follow", "spool", "run", "hunt", "replay", "gdb", "demo", "view"})


def test_the_gdb_layout_follows_the_cursor_and_the_program(lab, story):
    steps = lab.compile("jump_steps.c", flags=["-O0"])
    with Terminal(lab, "gdb", story.core) as terminal:
        terminal.press("layout flightrec", "Enter")
        terminal.wait_for(r"record \d+(.*\n)*.*=> \[[\d.]+ ")
        terminal.press("set confirm off", "Enter", "core", "Enter", f"file {steps}", "Enter")
        terminal.wait_for("there is no process or core to read")
        terminal.type("goto", "9 --run\r")
        terminal.wait_for(r"record 9\b(.*\n)*.*   \[8 .*\n.*=> \[9 [\d.]+\] net: step 5")
        terminal.type("prev", "3\r")
        terminal.wait_for(r"record 6\b(.*\n)*.*=> \[6 .*\n.*   \[7 ")
        terminal.wait_for(r'28 +record\(disk, "echo')
        terminal.press("b pause_here", "Enter", "continue", "Enter")
        terminal.wait_for(r"record 20\b(.*\n)*.*=> \[20 [\d.]+\] disk: echo 10")
