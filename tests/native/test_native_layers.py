"""Each folder of native/ uses only those before it, in its includes and in its symbols."""

import re

from support import Toolchain, build_library, tool
from support.library import NATIVE, library_sources
from support.processes import run

#: native/README.md has the order.
FOLDERS = re.findall(r"(?m)^\d+\. \[(\w+)\]", (NATIVE / "README.md").read_text())
FLAT = {"fast_path.h": "slow_path", "recorder.c": "slow_path"}
THE_WAY_BACK = "frec_events"


def depth(path):
    first = path.relative_to(NATIVE).parts[0]
    return FOLDERS.index(FLAT.get(first, first))


def test_every_file_lies_in_a_folder_that_says_what_it_is():
    assert {path.name for path in NATIVE.glob("*.[ch]")} == set(FLAT)
    assert {path.name for path in NATIVE.iterdir() if path.is_dir()} == {*FOLDERS, "cmake"}
    assert all((NATIVE / folder / "README.md").read_text() for folder in FOLDERS)


def test_includes_point_only_backwards():
    includes = [
        (path, (path.parent / name).resolve())
        for path in NATIVE.rglob("*.[ch]*")
        if path.suffix != ".cmake"
        for name in re.findall(r'(?m)^#include "([^"]+)"', path.read_text())
    ]
    assert len(includes) > 100
    assert [pair for pair in includes if depth(pair[1]) > depth(pair[0])] == []


def test_symbols_point_only_backwards():
    build_library()
    homes, uses = {}, []
    sources = [*library_sources(), *NATIVE.glob("tracers/*/*.c")]
    objects = {str(source.relative_to(NATIVE).with_suffix(".o")): source for source in sources}
    listing = [tool("nm"), "--extern-only", "--print-file-name", *objects]
    for line in run(listing, cwd=Toolchain().directory / "objects").lines:
        source = objects[line.partition(":")[0]]
        kind, name = line.split()[-2:]
        if kind == "U":
            uses.append((source, name))
        elif re.match("frec_|flightrec_|recorder_", name):
            homes[name] = source
    forwards = {name for source, name in uses if depth(homes.get(name, source)) > depth(source)}
    assert forwards == {THE_WAY_BACK}
