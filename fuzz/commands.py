"""Runs verbs in this process, and holds what they print to being harmless on a terminal."""

import re
from contextlib import closing, suppress

from flightrec.base.errors import FlightrecError
from flightrec.commands.runner import run_verb
from flightrec.shell.host import ShellHost

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

#: What is done with a damaged source. The first reads every field, and has two chances.
READINGS = (
    ("dump",),
    ("dump",),
    ("list",),
    ("status",),
    ("dump", "--threads", "--tail", "3", "--per-thread"),
    ("dump", "--format", "json"),
    ("dump", "--format", "csv"),
    ("dump", "--since", "3", "--until", "20"),
    ("goto", "5"),
    ("wallclock", "--extent"),
    ("wallclock", "+1us"),
    ("stats",),
    ("stats", "--slowest", "2"),
    ("dump", "--level", "warning", "--slower-than", "1us"),
    ("explain", "2", "end"),
    ("schedule",),
    ("calls",),
    ("locks",),
    ("plot", "wave"),
    ("export", "--format", "perfetto", "-o", "exported"),
    ("export", "--format", "paje", "-o", "exported"),
    ("save", "saved"),
)


class _Host(ShellHost):
    def __init__(self):
        super().__init__()
        self.terminal, self.may_page = True, False

    def write(self, text):
        assert not (found := _CONTROL.search(text)), f"it printed {found[0]!r} in {text[:300]!r}"

    def note(self, text):
        pass


def run(source, *commands):
    """Each command may be refused."""
    with closing(_Host()) as host:
        for verb, *words in commands:
            with suppress(FlightrecError):
                run_verb(host, verb, [source, *words])


def read(source, data):
    """An input's first byte chooses one command; an empty one runs them all."""
    run(source, *([READINGS[data[0] % len(READINGS)]] if data else READINGS))
