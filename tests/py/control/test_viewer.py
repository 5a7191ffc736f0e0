"""The viewer: its keys and screen without a terminal, and then the whole of it in a real one."""

import os
import pty
import queue
import random
import re
import shlex
import shutil
import signal
import subprocess
import threading

import pytest
from rich.cells import cell_len

from flightrec.commands import table
from flightrec.commands.parser import parse
from flightrec.control.viewer import scrolling
from flightrec.control.viewer.browser import Browser
from flightrec.control.viewer.keys import Keys
from flightrec.control.viewer.screen import Screen
from flightrec.control.viewer.sources import Sources
from flightrec.history.base import EVERYTHING
from flightrec.shell.host import ShellHost
from flightrec.sources import open_source
from flightrec.stores.logs.history import LogHistory
from flightrec.stores.snapshot import write_snapshot
from support.histories import Made
from support.processes import ROOT, environment
from support.tmux import Tmux

PROGRAM = r"""
#define _GNU_SOURCE
#include "flightrec.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
RECORDER(steps, 4096, "");
RECORDER(brief, 16, "");
static void *work(void *number) {
    char name[16];
    snprintf(name, sizeof name, "worker-%ld", (long)number);
    pthread_setname_np(pthread_self(), name);
    record(steps, ">job %ld", (long)number);
    record(steps, "inside %s %d", "東京 [bold]x[/] \033]0;title\a\033[31m", 7);
    record(steps, "<job");
    return NULL;
}
int main(int count, char **words) {
    (void)words;
    for (int step = 0; step < 1000; step++) {
        record(steps, "step %d", step);
        if (step < 100) record(brief, "brief %d", step);
        if (step == 500)
            flightrec_logf(RECORDER_INFO(steps), FLIGHTREC_LEVEL_ERROR, __FILE__, __LINE__, "bad");
    }
    for (long number = 0; number < 12; number++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, (void *)number);
        pthread_join(thread, NULL);
    }
    if (count > 1) abort();
    for (int turn = 0; puts("ready"), fflush(stdout), getchar() != EOF; turn++)
        record(steps, "turn %d", turn);
}"""
NAMES = {"\r": "enter", "\x1b": "escape", "\t": "tab", " ": "space"}


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(PROGRAM)


@pytest.fixture(scope="module")
def core(module_lab, program):
    return module_lab.core(program, "abort")


class View:
    """All but Textual."""

    def __init__(self, *words, size=(80, 24)):
        host, flags = ShellHost(), parse(table.load("view"), list(map(str, words)))
        self.browser = Browser(host, Sources(host, flags.operands, None), flags)
        self.screen, self.size, self._posts = Screen(self.browser), size, queue.Queue()
        self.keys = Keys(self.screen, lambda: None, lambda text: None)
        self.browser.jobs.post = self._posts.put
        self.browser.begin()
        self.rest()

    def rest(self):
        """Until no job is left."""
        while self.text and self.browser.jobs.named:
            self._posts.get(timeout=60)()

    def tick(self):
        self.browser.tick()
        self.rest()
        return self.text

    def type(self, keys, wait=True):
        for key in keys:
            self.keys.press(NAMES.get(key, key), key)
            if wait:
                self.rest()
        return self.text

    @property
    def text(self):
        return "\n".join("".join(t for t, _ in line) for line in self.screen.lines(*self.size))

    @property
    def message(self):
        return self.browser.record.message


@pytest.fixture(autouse=True)
def unicode(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "app.log"
    levels = ["INFO"] * 499 + ["ERROR"]
    lines = (
        f"{1777479000 + n // 10}.{n % 10} {levels[n % 500]} line {n + 1}\n" for n in range(3000)
    )
    path.write_text("".join(lines))
    return path


def test_it_opens_at_the_faulting_threads_last_record(core):
    view = View(core)
    assert view.message == "step 999"
    assert re.search(r"SIGABRT.*\n(.*\n)+!▶ +1101 .*steps: step 999", view.text)
    assert "84 records overwritten (brief)" in view.text
    view.type("G")
    assert view.message == "job"
    view.type("!")
    assert view.message == "step 999"


@pytest.mark.parametrize("words", [(), ("--grep", "7"), ("--since", "900", "--until", "2100")])
@pytest.mark.parametrize("is_merged", [False, True])
def test_any_walk_shows_the_selected_records_in_order(log, monkeypatch, words, is_merged):
    monkeypatch.setattr(scrolling, "_MOST_ROWS", 70)
    other = log.with_name("other.log")
    other.write_text("".join(f"{1777479000 + n // 4}.55 other {n}\n" for n in range(1200)))
    view, chance = View(log, *[other] * is_merged, *words), random.Random(1)
    scene = view.browser.scene
    wanted = [record.message for record in scene.selection.records(scene.history)]
    place = len(wanted) - 1
    for _ in range(40):
        step = chance.choice((1, 2, 19, 400)) * chance.choice((-1, -1, 1))
        view.type(f"{abs(step)}{chance.choice('jf' if step > 0 else 'kb')}")
        place = min(max(place + step, 0), len(wanted) - 1)
        assert view.message == wanted[place]
        first = place - view.browser.cursor
        assert [each.message for each in view.browser.rows] == wanted[first:][
            : len(view.browser.rows)
        ]
        assert len(view.browser.rows) < 500 and re.search(f"▶.*{view.message} ", view.text)


def test_jumps(log):
    view = View(log)
    for keys, line in [
        ("g", 1),
        ("41g", 41),
        ("ma:16:11:40.5\r", 1006),
        (":-2s\r", 986),
        ("''", 1006),
        ("'a", 41),
        ("50%", 1500),
        (":1777479200.3 INFO line 2004\r", 2004),
        ("}", 2500),
        ("{{", 1500),
        ("/line 2.1$\r", 291),
        ("n", 281),
        ("N", 291),
    ]:
        view.type(keys)
        assert view.browser.record.order == line, keys
    view.keys.paste("\n[77 7.600000] app.log: info: INFO line 77\n")
    view.rest()
    assert view.browser.record.order == 77


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (":noon\r", "no order number and no timestamp"),
        ("/(\r", "bad regular expression"),
        ("/absent\r", "no message matches 'absent'"),
        ("n", "nothing has been searched for"),
        ("rnet\r", "no recorder"),
        ("Lloud\r", "is not a level"),
        ("&[\r", "bad regular expression"),
        ("T", "does not tell its thread"),
        ("'q", "no mark q"),
        ("!", "no source names a thread that faulted"),
        ("s/absent/a.frec\r", "cannot write"),
        ("sapp.log\ry", "is being read"),
        ("~", "? lists the keys"),
    ],
)
def test_a_mistake_gets_a_line_and_changes_nothing(log, monkeypatch, keys, said):
    monkeypatch.chdir(log.parent)
    view = View(log)
    view.type("41g")
    assert said in view.type(keys)
    view.type("j")
    assert (view.message, view.keys.command) == ("INFO line 42", f"flightrec dump {log}")


@pytest.mark.parametrize("is_merged", [False, True])
def test_the_command_and_the_snapshot_hold_the_selection(lab, core, log, is_merged):
    view = View(core, *[log] * is_merged)
    view.type("Tk]rst\t\r&[05]$\r/step 100\r[Li\r")
    wanted = [f"step {n}" for n in range(100, 999, 5)]
    view.size = max(len(str(core)), len(str(log))) + 4, 24
    view.rest()
    shown = re.search(r"(?s)flightrec .*?\n(?= *\n)", view.type("="))[0]
    assert shown.count("\n") > 1
    printed = lab.run("sh", "-c", shown).lines
    assert [line.rpartition(": ")[2] for line in printed] == wanted
    assert "saved 180 records" in view.type(f"qs{lab.directory}/a.frec\r")
    assert [record.message for record in open_source(f"{lab.directory}/a.frec")] == wanted
    assert "No record passes the filters" in view.type("&absent\r")
    view.type("x")
    assert view.message == "step 100"


def test_the_strip_marks_errors(log):
    view = View(log)
    view.type("g")
    bars, marks = view.tick().splitlines()[1:3]
    assert re.fullmatch(r" 16:10:00 [▇█]+ 16:14:59 +", bars)
    assert re.fullmatch(r" +▲( {7,10}E){6} 4 min 59 s ", marks)


def test_the_strip_and_the_margin_mark_losses(tmp_path):
    orders = [*range(1, 400), *range(600, 1001)]
    write_snapshot(tmp_path / "a.frec", Made([10**18 + n * 10**6 for n in orders], orders))
    view = View(tmp_path / "a.frec")
    bars, marks = view.tick().splitlines()[1:3]
    lost = [n for n, mark in enumerate(marks) if mark == "x"]
    assert lost == list(range(33, 47)) and not bars[34:46].strip()
    assert re.findall(r"⋮. +(\d+)", view.type("600g")) == ["600"]


def test_the_pane(core):
    view = View(core, size=(120, 50))
    text = view.type("/inside\ri")
    for line in (
        r"─ Record 1103, steps, thread \d+ \(worker-0\)",
        r"Time +20\S+Z \+/- \d",
        r'Arguments \$1 = "東京 \[bold\]x\[/\] \\x1b\]0;title\\x07\\x1b\[31m",  \$2 = 7',
        r"Source +work at \S+:14 *\n +record\(steps, \"inside",
        r"Span +job 0 \(record 1102\), begun \d",
        r"Explain +\S.* \d",
    ):
        assert re.search(line, text), line
    assert re.search(r"Span +job 0 \(record 1102\), which took", view.type("j"))


@pytest.mark.parametrize("size", [(80, 24), (200, 60), (40, 10), (9, 3), (1, 1)])
def test_every_screen_fits_and_holds_no_control_character(core, size):
    view = View(core, size=size)
    for keys in ("G", "c", "i", "l", "a", "?", "q=", "q/東京\x07", "\r", "c"):
        view.type(keys)
        lines = view.tick().split("\n")
        assert len(lines) <= size[1] and set(map(cell_len, lines)) == {size[0]}
        assert "".join(lines).isprintable()


def test_each_thread_has_a_column(core):
    lines = View(core, "--columns", size=(200, 60)).type("G").splitlines()
    starts = [line.index(f"│job {n} ") for n in range(12) for line in lines if f"│job {n} " in line]
    assert starts == sorted(set(starts)) and len(starts) == 12
    assert [lines[3][at:].split("│")[1].strip() for at in starts] == [
        f"worker-{n}" for n in range(12)
    ]


def test_the_tracers_addresses_have_names_that_can_be_searched_for(lab):
    source = """#include <pthread.h>
        #include <stdlib.h>
        pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
        void fetch(void) { pthread_mutex_lock(&cache_lock); }
        void *serve(void *none) { return none; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, serve, NULL);
            pthread_join(thread, NULL);
            fetch();
            abort();
        }"""
    flags, tracers = ["-O0", "-finstrument-functions"], ["threads", "functions"]
    view = View(lab.core(lab.compile(source, flags=flags, tracers=tracers, link="shared")))
    assert "mutex cache_lock lock in fetch" in view.text
    assert "as #1 in serve" in view.text
    assert re.search("▶.*enter fetch", view.type("g/enter f\r"))


def test_a_followed_ring_file_that_is_removed_is_read_to_its_end(lab, program):
    running = lab.start(program, env={"FLIGHTREC_DIR": "rings"})
    view = View(*lab.directory.glob("rings/*.ring"))
    shutil.rmtree(lab.directory / "rings")
    running.send()
    running.wait()
    view.type("F")
    assert "the process has ended" in view.tick()
    assert view.message == "turn 0"


def test_a_directory_that_is_removed_is_followed_no_longer(lab, program):
    lab.start(program, env={"FLIGHTREC_DIR": "rings"}).wait()
    view = View(lab.directory / "rings")
    assert "FOLLOWING" in view.text
    shutil.rmtree(lab.directory / "rings")
    view.type("F")
    assert "there is no file" in view.tick()
    assert "FOLLOWING" not in view.text


def test_a_signal_is_shown_even_if_its_thread_is_unknown(tmp_path):
    made = Made(range(10))
    made.process.fault_signal = int(signal.SIGABRT)
    write_snapshot(tmp_path / "failure.frec", made)
    assert View(tmp_path / "failure.frec").text.split("\n")[0].split()[-1] == "SIGABRT"


def test_keys_work_during_a_search_and_escape_ends_it(log, monkeypatch):
    view, records, is_searching = View(log), LogHistory.records, threading.Event()
    view.type("g")

    def endless(history, window=EVERYTHING, *, reverse=False):
        while threading.current_thread().label == "searching":
            is_searching.set()
            yield from records(history, window, reverse=reverse)
        yield from records(history, window, reverse=reverse)

    monkeypatch.setattr(LogHistory, "records", endless)
    view.type("/absent\r", wait=False)
    search = view.browser.jobs.named["search"]
    assert is_searching.wait(60)
    view.type("2000j", wait=False)
    while view.browser.record.order != 2001:
        view._posts.get(timeout=60)()
    assert search.is_alive() and "Stopped searching" in view.type("\x1b")
    search.join(60)
    assert not search.is_alive()


# ---------------------------------------------------------------- in a terminal


def viewer(lab, *words, env=None):
    command = f"flightrec view {shlex.join(map(str, words))} 2>errors; echo status $?; read _"
    return Tmux(lab, ["sh", "-c", command], env, size=(80, 24))


def test_without_a_terminal(lab, core):
    result = lab.flightrec("view", core, check=False)
    assert (result.returncode, result.stdout) == (1, "") and "flightrec dump" in result.stderr


@pytest.mark.parametrize("gets_the_signal", [False, True])
def test_it_ends_when_its_terminal_goes_away(log, gets_the_signal):
    ours, theirs = pty.openpty()
    command = ["setsid", *["--ctty"] * gets_the_signal, "flightrec", "view", log]
    env = environment({"TERM": "xterm", "COLUMNS": 80, "LINES": 24})
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        try:
            os.close(theirs)
            shown = b""
            while b"line 3000" not in shown:
                shown += os.read(ours, 1 << 16)
            os.close(ours)
            assert process.wait(60) == 128 + signal.SIGHUP
        finally:
            process.kill()


def test_the_tutorials_race_is_seen_in_the_columns(lab):
    core = lab.core(lab.compile(ROOT / "examples/crash.c"))
    with viewer(lab, core) as terminal:
        terminal.wait_for("Writing the answer to 1000")
        terminal.press("c")
        screen = terminal.wait_for(
            r"│Request 1000 waits.*\n.*│ +│Closing the session.*\n!▶.*│Writing"
        )
        assert re.search(r"\x1b\[3\dm", screen)
        terminal.press("?")
        terminal.wait_for("a column for each thread")
        terminal.press("q", "q")
        terminal.wait_for(r"\Astatus 0\s*\Z")


def test_the_mouse_no_colour_and_hostile_text(lab, core):
    with viewer(lab, core, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("▶ +1101 ")
        terminal.press("-l", "/inside\rT")  # typed ahead of the search's result
        screen = terminal.wait_for(r"thread=\d+(.*\n)+.*inside 東京 \[bold\]x\[/\] \\x1b\]0;title")
        assert "job 0" in screen and "job 1" not in screen
        codes = {
            code for each in re.findall(r"\x1b\[([\d;]+)m", screen) for code in each.split(";")
        }
        assert codes <= {"0", "1", "2", "4", "7", "39", "49"}
        assert "title" not in terminal.tmux("display", "-p", "#{pane_title}")
        terminal.press("-l", "x500g")
        terminal.wait_for("▶ +500 ")
        terminal.press("-l", "\x1b[<65;9;9M")  # the wheel
        terminal.wait_for("▶ +503 ")
        terminal.press("-l", "\x1b[<0;2;2M\x1b[<0;2;2m")  # the start of the strip
        terminal.wait_for(r"▶ +0\.1 ")
        terminal.press("-l", "\x1b[<0;9;6M\x1b[<0;9;6m")
        terminal.wait_for(r"▶ +0\.2 ")


def test_a_running_program_is_followed_until_the_user_scrolls(lab, program):
    running = lab.start(program)

    def turn():
        running.send()
        running.wait_for("ready")

    with viewer(lab, running.pid) as terminal:
        turn()
        terminal.wait_for("FOLLOWING(.*\n)+ ▶.*turn 0")
        terminal.press("k")
        terminal.wait_for("PAUSED")
        turn()
        terminal.press("j", "j")
        assert "turn 1" not in terminal.wait_for("▶.*turn 0")
        terminal.press("F")
        terminal.wait_for("▶.*turn 1")
        running.wait()
        terminal.wait_for("▶.*turn 1(.*\n)+.*the process has ended")
