"""The viewer on ten million records, timed at a terminal from a key to the text that it brings."""

from __future__ import annotations

import fcntl
import json
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import termios
import time
from functools import partial
from pathlib import Path

from harness import Bench, Row

from support.processes import command_directory, environment

_RECORDS, _LINES, _COLUMNS = 10_000_000, 50, 160
#: The lines of the screen that are not records.
_PAGE = _LINES - 5
_TRIES = 15
#: Saving all of them would take half a minute.
_SAVED_RECORDS = 2_000_000


class _Viewer:
    def __init__(self, *sources: Path, records: int = _RECORDS) -> None:
        self._terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _LINES, _COLUMNS, 0, 0))
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [command_directory() / "flightrec", "view", *sources],
            stdin=theirs,
            stdout=theirs,
            env=environment({"TERM": "xterm-256color", "LANG": "C.UTF-8"}),
            start_new_session=True,
        )
        os.close(theirs)
        try:
            self._wait_for(f"{records} ")
        except BaseException:
            self.close()
            raise
        self.first_screen = time.perf_counter() - start

    def _wait_for(self, text: str) -> None:
        seen = b""
        while text.encode() not in seen:
            if not select.select([self._terminal], [], [], 60)[0]:
                raise AssertionError(f"the viewer never showed {text!r}")
            seen = seen[-100:] + os.read(self._terminal, 1 << 16)

    def _type(self, keys: str) -> None:
        """And reads until the screen is at rest."""
        os.write(self._terminal, keys.encode())
        rest_by = time.perf_counter() + 0.15
        while select.select([self._terminal], [], [], max(rest_by - time.perf_counter(), 0))[0]:
            os.read(self._terminal, 1 << 16)

    def milliseconds(self, keys: str, text: str) -> float:
        """From the last of the keys until the text appears."""
        self._type(keys[:-1])
        start = time.perf_counter()
        os.write(self._terminal, keys[-1].encode())
        self._wait_for(text)
        return 1e3 * (time.perf_counter() - start)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)


def run(bench: Bench) -> None:
    lab, chance = bench.lab, random.Random(1)
    source = Path(__file__).with_name("reading.c")
    smaller, core = (
        lab.core(lab.compile(source, flags=["-O2", f"-DCOUNT={count}"]))
        for count in (_SAVED_RECORDS, _RECORDS)
    )

    def first_screen() -> float:
        viewer = _Viewer(core)
        viewer.close()
        return viewer.first_screen

    title = "The viewer on ten million records"
    bench.compare(title, "s", Row("the first screen", first_screen, most=1), rounds=3)
    viewer = _Viewer(core)

    def jump(field: str, within: Path = core, records: int = _RECORDS) -> float:
        order = chance.randrange(records // 10, records * 9 // 10)
        record = json.loads(lab.flightrec("goto", within, order, "--format", "json").stdout)
        return viewer.milliseconds(f":{record[field]}\r", f"{order} ")

    def pages() -> float:
        order = chance.randrange(1_000_000, 9_000_000)
        viewer.milliseconds(f"{order}g", f"{order} ")
        shown = (order - _PAGE * (n + 1) for n in range(_TRIES))
        return statistics.median(viewer.milliseconds("b", f"{each} ") for each in shown)

    def searching() -> float:
        viewer.milliseconds("9500000g", "9500000 ")
        viewer.milliseconds("/never to be found\r", "Searching")
        shown = (9_500_000 - _PAGE * (n + 1) for n in range(5))
        taken = statistics.median(viewer.milliseconds("b", f"{each} ") for each in shown)
        viewer.milliseconds("\x03", "Stopped searching")
        return taken

    try:
        bench.compare(
            title,
            "ms",
            Row("a page", pages, most=50),
            Row("a jump to an order number", lambda: jump("order"), most=50),
            Row("a jump to a time", lambda: jump("time"), most=50),
            Row("a page while a search runs", searching, most=50),
            rounds=3,
        )
        viewer.milliseconds("\\never to be found\r", "no message further up")
        bench.compare(title, "MB", Row("peak memory", viewer.peak_megabytes, most=200), rounds=1)
    finally:
        viewer.close()

    snapshot = lab.directory / "saved.frec"
    lab.flightrec("save", smaller, snapshot, timeout=600)
    for name, sources, records in (
        ("in a merge of twelve million records", (smaller, core), _RECORDS),
        ("in a snapshot of two million", (snapshot,), _SAVED_RECORDS),
    ):
        viewer = _Viewer(*sources, records=records)
        try:
            row = Row(name, partial(jump, "time", sources[-1], records), most=50)
            bench.compare("The viewer's jump to a time", "ms", row, rounds=5)
        finally:
            viewer.close()
