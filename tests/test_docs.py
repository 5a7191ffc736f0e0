"""The transcripts of the README and the tutorial are real, and links lead somewhere."""

import os
import re
import shlex
import shutil

import pytest

from support import build_library
from support.processes import ROOT, command_directory

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROMPT = re.compile(r"^(\$|\(gdb\)|\(lldb\)) ", re.MULTILINE)
#: What differs between runs: addresses, times, and thread ids.
VARYING = re.compile(
    r"0x[0-9a-f]+ in |0x[0-9a-f]+|[-\d]+T[\d:.]+Z.*|\d+\.\d{6}|(?<=\{)\d+|(?<=thread )\d+"
)


def steps_of(page):
    """Each command of the page's transcripts: its prompt, its text and the lines shown after it."""
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        _, *parts = PROMPT.split(block)
        for prompt, text in zip(parts[::2], parts[1::2]):
            command, *shown = text.splitlines()
            yield prompt, command, shown


def assert_shows(result, shown):
    printed = iter(VARYING.sub("", line) for line in result.lines)
    for line in shown:
        assert VARYING.sub("", line) in printed, f"{line!r} is not in:\n{result.stdout}"


def run_debugger(lab, command, steps):
    _, debugger, *words = shlex.split(command)
    program, *core = (lab.directory / word for word in words if not word.startswith("-"))
    commands = [text for _, text, _ in steps]
    results = lab.debug(debugger, *commands, program=program, core=core[0] if core else None)
    for result, (_, _, shown) in zip(results, steps):
        assert_shows(result, shown)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_transcripts_are_real(lab, page):
    build_library()
    shutil.copy(ROOT / "examples" / "crash.c", lab.directory)
    path = {"PATH": f"{command_directory()}:{os.environ['PATH']}"}
    steps = list(steps_of(ROOT / page))
    assert len(steps) > 5
    while steps:
        _, command, shown = steps.pop(0)
        if command.endswith("./crash"):  # wherever this machine sends cores
            lab.core(lab.directory / "crash").rename(lab.directory / "core")
        elif command.startswith(("flightrec gdb", "flightrec lldb")):
            inside = []
            while steps and steps[0][0] != "$":
                inside.append(steps.pop(0))
            run_debugger(lab, command, inside)
        else:
            assert_shows(lab.run("sh", "-c", command, env=path), shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), f"{page.name} links to {target}"
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
