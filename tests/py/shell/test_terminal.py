"""At a real terminal: colour, Tab, progress and Ctrl-C."""

import re
import shlex
import sys

import pytest

from flightrec.base.installation import find_debugger, gdb_loader, lldb_loader
from support import tool, wait_until
from support.debuggers import spell

COLOURED = re.compile(r"\x1b\[[\d;]+m[^\n]*step")


class Terminal:
    """A front end under a tmux server of its own."""

    def __init__(self, lab, front_end, core, env=None):
        self._lab = lab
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
        self._tmux("new-session", "-d", "-x200", "-y60", shlex.join(map(str, command)), env=env)
        self.wait_for(r"[)>$#]\s*\Z")

    def _tmux(self, *words, **options):
        return self._lab.run(
            tool("tmux"), "-S", "tmux", "-f", "/dev/null", *words, **options
        ).stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._tmux("kill-server")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, verb, words):
        self.press("-l", f"{spell(self._front_end, verb)}{self._source} {words}")

    def wait_for(self, pattern):
        """The screen, with its colours, once its text shows the pattern."""
        wait_until(lambda: re.search(pattern, self._tmux("capture-pane", "-p")), pattern, 30)
        return self._tmux("capture-pane", "-p", "-e")


def test_tab_and_colour(lab, story, front_end):
    with Terminal(lab, front_end, story.core) as terminal:
        if front_end == "shell":
            terminal.press('eval "$(flightrec --completion)"', "Enter")
        terminal.type("list", "quiet\r")
        terminal.wait_for(r"Never used\n.*[)>$#]\s*\Z")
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
