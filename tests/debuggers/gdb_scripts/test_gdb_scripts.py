"""Each NAME.gdb here runs on tests/programs/story.c, and must print NAME.expected.

Only what follows a script's `echo ---\\n` counts, up to the next. Seconds are compared as S.
"""

import re
from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).parent.glob("*.gdb"))


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("story.c", name="story")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script(lab, program, script):
    (result,) = lab.gdb(f"source {script}", program=program, check=False)
    printed = "".join(result.stdout.split("---\n")[1::2]) + "(stopped)\n" * result.failed
    assert re.sub(r"\d+\.\d{6}", "S", printed) == script.with_suffix(".expected").read_text()
