"""`flightrec vendor`: a few files that build with one command."""

import pytest

from support import tool

FILES = ["flightrec.h", "flightrec.hpp"]
FILES += [f"flightrec_{name}.hpp" for name in ("exceptions", "glog", "gtest", "spdlog")]
FILES += ["recorder.c", "recorder.h", "recorder_ring.c", "recorder_ring.h"]
PROGRAM = """
#include <stdlib.h>
#include "vendored/recorder_ring.h"
#include "vendored/flightrec.h"
RECORDER(MAIN, 8, "");
int main(void)
{
    recorder_ring_delete(recorder_ring_new(4, 4));
    record(MAIN, "%s %d %.1f", "vendored", 42, 0.5);
    recorder_dump_for("MAIN");
    abort();
}
"""


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-std=c11 -O2"),
        ("gcc", "-std=gnu99"),
        ("clang", "-std=c11"),
    ],
)
def test_the_files_build_with_one_command_and_are_read_from_a_core(lab, compiler, flags):
    lab.flightrec("vendor", "vendored")
    assert sorted(path.name for path in (lab.directory / "vendored").iterdir()) == FILES
    (lab.directory / "main.c").write_text(PROGRAM)
    sources = ["main.c", "vendored/recorder.c", "vendored/recorder_ring.c"]
    lab.run(tool(compiler), *flags.split(), "-Wall", "-Wextra", "-Werror", *sources, "-o", "main")
    core, result = lab.crash(lab.directory / "main")
    assert result.stderr.endswith("MAIN: vendored 42 0.5\n")
    assert lab.flightrec("dump", core, "MAIN").stdout == result.stderr


def test_the_cpp_header_needs_only_the_other_files(lab):
    lab.flightrec("vendor", "vendored")
    source = """#include "vendored/flightrec.hpp"
        RECORDER(MAIN, 8, "");
        void record(int number) { FLIGHTREC_INFO(MAIN, "{}", number); }
        #include "vendored/flightrec_exceptions.hpp"
        """
    lab.run(tool("g++"), "-std=c++17", "-Werror", "-fsyntax-only", "-xc++", "-", input=source)


def test_only_its_own_files_are_replaced(lab):
    for name in ("recorder.c", "config.h"):
        (lab.directory / name).write_text("old")
    lab.flightrec("vendor", ".")
    assert "flightrec vendor" in (lab.directory / "recorder.c").read_text()
    assert (lab.directory / "config.h").read_text() == "old"


def test_a_failure_changes_nothing(lab):
    (lab.directory / "recorder.c").write_text("old")
    (lab.directory / "flightrec.h").mkdir()
    result = lab.flightrec("vendor", ".", check=False)
    assert result.returncode == 1 and "cannot write flightrec.h" in result.stderr
    assert sorted(path.name for path in lab.directory.iterdir()) == ["flightrec.h", "recorder.c"]
    assert (lab.directory / "recorder.c").read_text() == "old"
