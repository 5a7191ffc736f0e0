"""The recipes of CONTRIBUTING.md work, in a copy of the reader."""

import re
import shutil
import sys

import pytest

from support import ROOT

RECIPES = re.findall(
    r"(?ms)^```(?:python|c)\n(?:#|//) (\S+)\n(.*?)^```", (ROOT / "CONTRIBUTING.md").read_text()
)


@pytest.fixture
def extended(lab):
    """Runs a `flightrec` that has the recipes' files."""
    shutil.copytree(ROOT / "py", lab.directory / "py")
    for name, text in RECIPES:
        path = lab.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return lambda *args: lab.run(sys.executable, "-m", "flightrec", *args, env={"PYTHONPATH": "py"})


def test_the_verb_the_source_and_the_export(lab, extended):
    (lab.directory / "log").write_text("#ticks\n1000 first\n5000 and second\n")
    assert extended("count", "log").lines == ["2 ticks"]
    assert extended("dump", "log", "--tail", "1").lines == ["[2 0.000005] ticks: and second"]
    extended("export", "log", "-o", "log.tsv")
    exported = (lab.directory / "log.tsv").read_text()
    assert exported == "1000\tticks\tfirst\n5000\tticks\tand second\n"


def test_the_tracer(lab, extended):
    (source,) = lab.directory.glob("native/tracers/*/*.c")
    flags = ["-Werror", "-iquote", ROOT / "native" / "tracers" / "functions"]
    tracer = lab.compile(source, plugin=True, flags=flags)
    lab.run("sync", source, env={"FLIGHTREC_DIR": "rings", "LD_PRELOAD": tracer})
    assert "syncs: fsync(3) = 0" in extended("dump", "rings").stdout
