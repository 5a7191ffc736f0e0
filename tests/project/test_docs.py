"""The manual's transcripts and programs are real, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sys

import pytest

from support import build_library
from support.processes import ROOT, run, wait_until

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
PROMPT = re.compile(r"^(\$|\(gdb\)|\(lldb\)) ", re.MULTILINE)
#: What differs between runs: addresses, times, and thread ids.
VARYING = re.compile(
    r"0x[0-9a-f]+ in |0x[0-9a-f]+|[-\d]+T[\d:.]+Z.*|(\d\d:\d\d:)?\d+\.\d{6}"
    r"|(?<=\{)\d+|(?<=thread )\d+|(?<=^run )\d+"
)
#: In these pages' programs, durations and the number of records so far differ too.
TIMED = ("hang.md", "production.md", "slow-request.md")
MEASURED = re.compile(r"\d[\d.,]*( [num]?s\b)?")
#: A deadlock's cycle starts with the thread that waited first, which may be either.
PAIRS = {"alice": "bob", "savings": "checking", "save": "spend"}
MIRRORED = {**PAIRS, **{second: first for first, second in PAIRS.items()}}
#: A line that the reader of a transcript copies from one command's output into the next.
PASTED = re.compile(r"\[\d\d:\d\d:[\d.]+\] .* error=[\d.]+")


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language, text=""):
    found = [page for page in PAGES if any(text in block for block in blocks_of(page, language))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def steps_of(page):
    """Each command of the page's transcripts: its prompt, its text and the lines shown after it."""
    for block in blocks_of(page, "console"):
        _, *parts = PROMPT.split(block)
        for prompt, text in zip(parts[::2], parts[1::2]):
            command, *shown = text.splitlines()
            yield prompt, command, [line for line in shown if line != "..."]


def assert_shows(page, result, shown):
    def steady(line):
        # A log takes its own time, any number of microseconds after the record's.
        line = re.sub(r"message, recorded .* (before|after) its time", "message and time", line)
        line = VARYING.sub("", line)
        return MEASURED.sub("#", line).split() if page.name in TIMED else line

    if re.match(r"Deadlock: thread \d+ \(bob\)", result.stdout):
        shown = [re.sub(r"\w+", lambda word: MIRRORED.get(word[0], word[0]), s) for s in shown]
    printed = map(steady, result.lines)
    for line in shown:
        assert steady(line) in printed, f"{line!r} is not in:\n{result.stdout}"


def with_this_runs_line(command):
    if not PASTED.search(command):
        return command
    line = "next(line.strip() for line in open('log') if 'fail' in line)"
    return f"python gdb.execute({PASTED.sub('%s', command)!r} % {line})"


def run_debugger(lab, page, command, steps):
    _, debugger, *words = shlex.split(command)
    program, *core = (lab.directory / word for word in words if not word.startswith("-"))
    commands = [with_this_runs_line(text) for _, text, _ in steps]
    results = lab.debug(debugger, *commands, program=program, core=core[0] if core else None)
    for result, (_, _, shown) in zip(results, steps):
        assert_shows(page, result, shown)


def start_job(lab, command):
    """Starts `COMMAND &`, and waits until the directory that it names has records."""
    job = lab.start("sh", "-c", "exec env " + command.removesuffix("&"), ready=None)
    directory = "history" if " spool " in command else "rings"
    wait_until(lambda: "Requests" in lab.flightrec("dump", directory, check=False).stdout)
    return job


@pages_with("console")
def test_the_transcripts_are_real(lab, page):
    build_library()
    shutil.copytree(ROOT / "examples", lab.directory, dirs_exist_ok=True)
    steps = list(steps_of(page))
    assert steps
    while steps:
        _, command, shown = steps.pop(0)
        if command.startswith("ulimit -c unlimited; "):  # wherever this machine sends cores
            crashing = "exec " + command.partition("; ")[2].replace("./", f"{lab.directory}/")
            lab.core(shutil.which("sh"), "-c", crashing).rename(lab.directory / "core")
        elif command.startswith(("flightrec gdb", "flightrec lldb")):
            inside = []
            while steps and steps[0][0] != "$":
                inside.append(steps.pop(0))
            run_debugger(lab, page, command, inside)
        elif command.startswith("flightrec hunt"):
            hunted = lab.run("sh", "-c", command, check=False)
            assert hunted.returncode == 3, hunted
            assert_shows(page, hunted, shown)
        elif command.endswith("&"):
            pid = str(start_job(lab, command).pid)
            steps = [(prompt, text.replace("$!", pid), lines) for prompt, text, lines in steps]
        else:
            assert_shows(page, lab.run("sh", "-c", command), shown)


@pages_with("c", "int main")
def test_the_c_programs_run(lab, page):
    for block in blocks_of(page, "c"):
        if "int main" in block:
            lab.run(lab.compile(block, flags=["-Werror"]))


@pages_with("cpp", "<flightrec.hpp>")
def test_the_cpp_programs_run(lab, page):
    for block in blocks_of(page, "cpp"):
        if "<flightrec.hpp>" in block and "int main" in block:
            lab.run(lab.compile(block, cxx=True, flags=["-std=c++17", "-O0", "-Werror"]))


@pages_with("python")
def test_the_python_programs_run(lab, page):
    lab.core(lab.compile(ROOT / "examples" / "crash.c")).rename(lab.directory / "core")
    for block in blocks_of(page, "python"):
        lab.run(sys.executable, "-c", block, env={"PYTHONPATH": ROOT / "py"})


def links_of(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / target).resolve() if target else page, heading


@pytest.mark.parametrize("page", PAGES, ids=lambda page: os.path.relpath(page, ROOT))
def test_links_lead_to_files_and_headings(page):
    for file, heading in links_of(page):
        assert file.exists(), f"{page.name} links to {file}"
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_index_lists_every_page():
    listed = {file for file, _ in links_of(DOCS / "README.md")}
    assert [page for page in PAGES if page not in listed and page.name != "README.md"] == []


def test_the_pages_that_the_source_names_exist():
    folders = ["native", "py", "bench", "soak", "fuzz", "examples", "editors/vscode/README.md"]
    named = run(["grep", "-rIohE", r"docs/[a-z/-]+\.md", *folders], cwd=ROOT).lines
    assert [name for name in named if not (ROOT / name).exists()] == []
