"""Loading into the debuggers, and completion."""

import shutil
import textwrap

import pytest

from support.processes import ROOT

PYTHON = {"gdb": "python", "lldb": "script"}


@pytest.fixture(scope="module")
def installed(module_lab):
    """The installed layout, under a path with a space, beside a pure and a compiled package."""
    site = module_lab.directory / "my env/lib/python3.99/site-packages"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "py/flightrec", site / "flightrec", ignore=skipped)
    for name in ("gdbext", "lldbext"):
        shutil.copytree(ROOT / name, site / "flightrec" / name, ignore=skipped)
    for name in ("pure_neighbour", "other_neighbour", "compiled_neighbour"):
        (site / name).mkdir()
        (site / name / "__init__.py").touch()
    (site / "compiled_neighbour/speedup.so").touch()
    (site / "flightrec/verbs/greet.py").write_text(
        textwrap.dedent('''\
        """Import a package."""
        from flightrec.commands.verb import Operands, Verb
        def run(host, arguments):
            host.write(__import__(arguments.operands[0]).__name__ + "\\n")
        VERB = Verb(run, Operands("NAME", 1, 1))
        ''')
    )
    return {
        "gdb": f"source {site}/flightrec/gdbext/load.py",
        "lldb": f"command script import '{site}/flightrec/lldbext/entry/flightrec_lldb.py'",
    }


def test_loading_is_light_and_leaves_others_alone(lab, installed, debugger):
    python = PYTHON[debugger]
    path = f"{python} import sys; print([p for p in sys.path if not p.endswith('entry')])"
    modules = f"{python} print(*sys.modules)"
    load = installed[debugger]
    results = lab.debug(
        debugger, path, modules, load, load, modules, "fr-dump -h", path, load=False
    )
    assert [results[at].stdout + results[at].stderr for at in (2, 3)] == ["", ""]
    assert results[0].stdout == results[6].stdout
    added = set(results[4].stdout.split()) - set(results[1].stdout.split())
    assert not added & {"typing", "dataclasses", "pathlib", "flightrec.commands.host"}
    assert not [name for name in added if name.startswith("flightrec.verbs")]
    assert "--per-thread" in results[5].stdout


def test_a_new_verb_reaches_only_pure_neighbours(lab, installed, debugger):
    others = f"{PYTHON[debugger]} import importlib.util as u; print(u.find_spec('other_neighbour'))"
    commands = [installed[debugger], "fr-greet pure_neighbour", "fr-greet compiled_neighbour"]
    _, pure, compiled, other = lab.debug(debugger, *commands, others, load=False, check=False)
    assert pure.lines == ["pure_neighbour"]
    assert "No module named 'compiled_neighbour'" in compiled.stderr
    assert other.lines == ["None"]


def test_the_help_of_gdb_and_lldb_has_examples(lab):
    assert "fr-dump MAIN 'net.*' --tail 20" in lab.gdb("help fr-dump").stdout
    text = lab.lldb("help fr dump").stdout
    assert "fr dump MAIN 'net.*' --tail 20" in text
    assert "backticks" in text


def test_help_lists_the_commands(lab, debugger):
    commands = ("fr-help", "fr-help dump", "fr-dump --help", "fr-help spool", "fr-help dmup")
    listed, page, same, shells, wrong = lab.debug(debugger, *commands, check=False)
    assert "where " in listed.stdout and "spool " not in listed.stdout
    assert "--per-thread" in page.stdout and page.stdout == same.stdout
    assert shells.stdout.startswith("usage: flightrec spool")
    assert "did you mean dump?" in wrong.stderr


COMPLETED = {"du": "dump", "dump MA": "dump MAIN", "dump net --per": "dump net --per-thread"}


def test_completion_in_gdb(lab, story):
    cases = {**COMPLETED, "dump --format j": "dump --format json", "dump net|qu": "dump net|quiet"}
    cases.update({"trace MAIN:retr": "trace MAIN:retries", "help wal": "help wallclock"})
    (lab.directory / "logs").mkdir()
    (lab.directory / "logs/a.txt").touch()
    cases["dump net -o logs/a.t"] = "dump net -o logs/a.txt"
    results = lab.gdb(*(f"complete fr-{typed}" for typed in cases), core=story.core)
    assert [result.lines for result in results] == [[f"fr-{whole}"] for whole in cases.values()]


def test_completion_in_lldb(lab, story, fails_before_lldb):
    ask = (
        "script found = lldb.SBStringList(); line = 'fr {}'; "
        "_ = lldb.debugger.GetCommandInterpreter().HandleCompletion(line, len(line), 0, -1, found);"
        " print(line + found.GetStringAtIndex(0))"
    )
    cases = {**COMPLETED, "trace retr": "trace retries"}
    results = lab.lldb("fr list", *map(ask.format, cases), core=story.core)[1:]
    fails_before_lldb(17, "a script's command completes no arguments")
    assert [r.stdout.strip() for r in results] == [f"fr {whole}" for whole in cases.values()]


@pytest.mark.parametrize(
    ("line", "word", "expected"),
    [
        ("du", "du", "dump"),
        ("dump cr", "cr", "crash\\ 1"),
        ("dump crash\\ 1 --tail 3 MA", "MA", "MAIN"),
        ("dump 'crash 1' 'qu", "qu", "quiet"),
        ("dump x --per", "--per", "--per-thread"),
        ("dump x --format=j", "j", "json"),
        ("dump x --timezone Asia/Tok", "Asia/Tok", "Asia/Tokyo"),
    ],
)
def test_completion_in_bash(lab, story, line, word, expected):
    (lab.directory / "crash 1").symlink_to(story.core)
    script = (
        'eval "$(flightrec --completion)"; COMP_LINE="flightrec $1"; COMP_POINT=${#COMP_LINE};'
        '_flightrec flightrec "$2"; printf "%s\\n" "${COMPREPLY[@]}"'
    )
    assert lab.run("bash", "-c", script, "bash", line, word).lines == [expected]
