"""Stops a writer at each instruction of `record`, and meddles. inside_gdb.py does the work."""

import json

from soak import PROGRAMS
from support import ROOT

#: The way through `record`, and the scheme that it is taken in.
CASES = {
    "plain": "adaptive",
    "fast": "adaptive",
    "string": "adaptive",
    "long": "adaptive",
    "logged": "adaptive",
    "takeover": "adaptive",
    "clock": "adaptive",
    "shared plain": "shared",
    "shared long": "shared",
}


def run(lab, case, *, seed, most_stops=None):
    """With `most_stops`, it ends when so many instructions have been reached."""
    program = lab.directory / "stepped"
    if not program.exists():
        lab.compile(PROGRAMS / "stepped.c", name=program.name, flags=["-Wl,-z,now"])
    transcript = lab.gdb(
        f"python import sys; sys.path.append({str(ROOT)!r}); from soak import inside_gdb",
        f"python inside_gdb.torture({seed}, {most_stops}, {case == 'clock'})",
        program=program,
        args=[case],
        env={"FLIGHTREC_SCHEME": CASES[case]},
        timeout=3600,
    )
    return json.loads(transcript[-1].lines[-1])
