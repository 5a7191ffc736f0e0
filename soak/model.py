"""Checks slots.pml with spin, and that it fails whenever a step of the protocol is left out."""

import re

from soak import PROGRAMS
from support import tool

#: For each kind of lane, the steps that can be left out.
WEAKENINGS = {
    "OWNED": (
        "NO_ANNOUNCEMENT",
        "NO_FENCE",
        "NO_OWNER_CHECK",
        "NO_SECOND_LOOK",
        "NO_LATE_HEAD",
        "NO_SECOND_HEAD",
    ),
    "SHARED": ("NO_BUSY_MARK", "NO_LAP_CHECK", "NO_SECOND_READING"),
}


def _search(lab, records, *names):
    options = [f"-D{name}" for name in (f"RECORDS={records}", *names)]
    lab.run(tool("spin"), "-a", *options, PROGRAMS.parent / "slots.pml")
    lab.run(tool("gcc"), "-w", "-DSAFETY", "-DMEMLIM=4096", "pan.c", "-o", "pan")
    return lab.run("./pan", "-w22", "-n", check=False, timeout=600).stdout


def check(lab, lane, *, records):
    """Each of two writers takes that many records."""
    report = _search(lab, records, lane)
    assert "errors: 0" in report and not re.search("not completed|too small", report), report
    for weakening in WEAKENINGS[lane]:
        weakened = _search(lab, records, lane, weakening)
        assert "assertion violated" in weakened, f"the model passes with {weakening}\n{weakened}"
    states = int(float(re.search(r"(\S+) states, stored", report)[1]))
    return {"states": states, "weakened variants that fail": len(WEAKENINGS[lane])}
