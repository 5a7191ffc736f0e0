"""`flightrec scope`: the real window on a real X server, with a real program behind it."""

import csv
import os
import signal
import struct

import pytest

from support import tool, wait_until
from support.display import virtual_display
from support.processes import command_directory

WIDTH, HEIGHT = 800, 600


@pytest.fixture(scope="module")
def display():
    with virtual_display() as name:
        yield name


class Scope:
    def __init__(self, lab, display, share, *arguments):
        self._lab, self._saves = lab, 0
        self._env = {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "RECORDER_SHARE": share}
        command = command_directory() / "flightrec", "scope", "-g", f"{WIDTH}x{HEIGHT}@10x20"
        self.running = lab.start(*command, *arguments, ready=None, env=self._env)
        self._window = wait_until(self._find_window, "the window")
        self.xdotool("windowfocus", "--sync", self._window)

    def _find_window(self):
        assert self.running.process.poll() is None, self.running.stderr
        search = "search", "--onlyvisible", "--pid", self.running.pid
        return self.xdotool(*search, check=False).strip()

    def xdotool(self, *words, **options):
        return self._lab.run(tool("xdotool"), *words, env=self._env, **options).stdout

    def click(self, x, y, *how):
        self.xdotool("mousemove", "--window", self._window, x, y, "click", *how)

    def geometry(self):
        return self.xdotool("getwindowgeometry", "--shell", self._window).split()

    def save(self, key="c"):
        """Presses the key, and returns the saved columns by name."""
        self._saves += 1
        self.xdotool("key", key)
        self.running.wait_for(f"-{self._saves}.csv", "stderr")
        (path,) = self._lab.directory.glob(f"*-{self._saves}.csv")
        with path.open() as file:
            return {name: cells for name, *cells in zip(*csv.reader(file))}

    def newest(self, name):
        return self.save().get(name, [])[-1:]

    def quit(self):
        self.xdotool("key", "q")
        assert "Traceback" not in self.running.wait().check().stderr


def test_a_slider_changes_the_program_and_the_saved_values_show_it(lab, display, share, pump):
    program_env = {"RECORDER_SHARE": share, "RECORDER_TRACES": "Pump=count"}
    arguments = "-c Pump=count,level,wave -s level=5:-40:70 -s run- -w 200 -a level -a -t count"
    scope = Scope(lab, display, share, *arguments.split())
    assert {"X=10", "Y=20", f"WIDTH={WIDTH}", f"HEIGHT={HEIGHT}"} <= set(scope.geometry())
    scope.running.wait_for("waiting for a program", "stderr")

    program = lab.start(pump, env=program_env)
    wait_until(lambda: scope.newest("level") == ["5"])
    scope.click(WIDTH // 2, HEIGHT - 58, 1)
    scope.xdotool("mousedown", 1, "mousemove_relative", WIDTH // 2 - 5, 0, "mouseup", 1)
    wait_until(lambda: scope.save().get("level") == ["70"] * 200)
    assert "level 70 " in lab.flightrec("dump", program.pid, "Pump", "--tail", 1).stdout

    assert list(scope.save("space")) == ["time", "level", "level average"]
    (image,) = lab.directory.glob("run-*.png")
    assert image.with_suffix(".csv").exists()
    assert WIDTH - 40 < struct.unpack(">I", image.read_bytes()[16:20])[0] <= WIDTH
    scope.xdotool("key", "a", "m")
    assert list(scope.save()) == ["time", "level", "level min", "level max"]

    scope.click(WIDTH // 2, HEIGHT - 160, 1)
    scope.xdotool("key", "p")
    paused = scope.save()
    counts = list(map(int, paused["count"]))
    assert counts == list(range(counts[0], counts[0] + 200))
    assert min(map(float, paused["count timing_us"])) >= 990
    assert scope.save() == paused
    scope.click(WIDTH // 2, HEIGHT - 160, "--repeat", 5, 4)
    assert set(scope.save()["count"]) < set(paused["count"])
    scope.xdotool("key", "Escape")
    wait_until(lambda: int(scope.newest("count")[0]) > counts[-1])

    os.truncate(share, 0)
    scope.running.wait_for("is empty", "stderr")
    assert program.kill().returncode == -signal.SIGKILL
    lab.start(pump, env=program_env)
    scope.xdotool("key", "Up")
    times = paused["time"]
    wait_until(lambda: (new := scope.save()).get("level") and new["time"][-1] < times[-1])
    wait_until(lambda: scope.newest("level") == ["70"])
    scope.quit()


def test_it_says_what_it_missed_and_what_matches_nothing(lab, display, share, pump):
    lab.start(
        pump, env={"RECORDER_SHARE": share, "RECORDER_TRACES": "recorder_export_size=1:Pump=n"}
    )
    scope = Scope(lab, display, share, "-d", "0.25", "n", "absent")
    scope.running.wait_for("no channel matches 'absent' yet", "stderr")
    scope.running.wait_for("samples: raise the tweak recorder_export_size", "stderr")
    times = wait_until(lambda: scope.save()["time"])
    assert float(times[-1]) - float(times[0]) <= 0.2501
    scope.running.signal(signal.SIGINT)
    assert scope.running.wait().returncode == 130


@pytest.mark.parametrize("kind", ["channel file", "core", "snapshot"])
def test_it_opens_what_is_finished(lab, display, share, kind):
    source = lab.core(lab.compile("speed.c"), 10, "Odd=real,big", env={"RECORDER_SHARE": share})
    if kind == "snapshot":
        lab.flightrec("save", source, "saved")
    source = {"channel file": share, "core": source, "snapshot": "saved"}[kind]
    scope = Scope(lab, display, "unused", source, "-m", "-a", "-t", "real|big")
    scope.click(WIDTH // 2, HEIGHT // 2, 1)
    saved = scope.save("space")
    assert saved["real"][:4] == ["1.0", "nan", "1.7e+308", "inf"]
    assert saved["big"] == [str(2**64 - 1 - n) for n in range(8)]
    scope.quit()
    assert "Warning" not in scope.running.stderr


@pytest.mark.parametrize(
    ("arguments", "env", "status", "message"),
    [
        ("x", {}, 1, "there is no display"),
        ("x", {"DISPLAY": "no display at all"}, 1, "cannot open the display"),
        ("x", {"RECORDER_SHARE": "notes"}, 1, "notes is not a channel file"),
        ("notes", {}, 1, "notes is not a core"),
        ("x", {"PYTHONPATH": "."}, 1, "pip install 'flightrec[scope]'"),
        ("-s x=1:5:0", {}, 2, "MIN must be below MAX"),
        ("-s x=a", {}, 2, "NAME=START:MIN:MAX"),
        ("-g 100", {}, 2, "WxH"),
        ("-r 101", {}, 2, "from 0 to 100"),
        ("-d nan", {}, 2, "-d takes"),
        ("(", {}, 2, "bad pattern"),
    ],
)
def test_bad_input(lab, share, arguments, env, status, message):
    (lab.directory / "notes").write_text("Not a channel file.\n")
    (lab.directory / "sitecustomize.py").write_text("import sys; sys.modules['PySide6'] = None")
    unset = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    env = {**unset, "RECORDER_SHARE": share, **env}
    result = lab.flightrec("scope", *arguments.split(), env=env, check=False)
    assert result.returncode == status
    assert message in result.stderr and "Traceback" not in result.stderr


def test_a_specification_may_end_in_a_colon(lab, share):
    env = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    words = ["-s", "level=5:0:9:", "-s", "rate=1:", "-c", "Pump=count:"]
    result = lab.flightrec("scope", *words, env={**env, "RECORDER_SHARE": share}, check=False)
    assert "there is no display" in result.stderr
