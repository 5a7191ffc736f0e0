"""Names for addresses."""

import os

import pytest

from flightrec.report.symbols import Symbolizer
from flightrec.sources import open_source
from support import tool

SOURCE = """#include <cstdlib>
    #include "recorder.h"
    RECORDER(app, 8, "");
    namespace n { long totals[4]; }
    __attribute__((noinline)) void here() { record(app, "%p %p", __builtin_return_address(0),
                                                   &n::totals[2]); }
    __attribute__((always_inline)) inline void inlined(int) { here(); }
    int main() { inlined(1); abort(); }"""


def named(core, **places):
    with open_source(str(core)) as history, Symbolizer(history.process, **places) as symbols:
        caller, variable = next(record for record in history if record.recorder == "app").args
        frames = [(frame.name, frame.line) for frame in symbols.describe(caller).frames]
        return frames, symbols.variable_name(variable), list(symbols.notes)


RIGHT = [("inlined(int)", 7), ("main", 8)], "n::totals+0x10", []


@pytest.mark.parametrize("options", [{}, {"flags": ["-gdwarf-4"]}, {"compiler": "clang"}])
def test_with_and_without_binutils(lab, monkeypatch, options):
    core = lab.core(lab.compile(SOURCE, cxx=True, **options))
    assert named(core) == RIGHT
    monkeypatch.setenv("PATH", str(lab.directory))
    assert named(core) == RIGHT


def test_stripped_moved_and_rebuilt(lab):
    program = lab.compile(SOURCE, cxx=True, name="program")
    core = lab.core(program)
    lab.run(tool("objcopy"), "--only-keep-debug", program, "program.debug")
    lab.run(tool("strip"), program)
    assert named(core) == RIGHT

    os.rename(lab.directory / "program.debug", lab.directory / "moved.debug")
    ((name, line),), variable, _ = named(core)
    assert (name[:10], line, variable) == ("program+0x", None, None)

    program.rename(lab.directory / "moved")
    lab.compile("\n" + SOURCE, cxx=True, name="program")
    ((name, line),), _, (note,) = named(core)
    assert (name[:10], line) == ("program+0x", None)
    assert "does not match" in note
    assert named(core, exe=str(lab.directory / "moved")) == RIGHT
