"""Parts of the test suite on other platforms: the newest debuggers, the oldest Python, no root.

Their environments stay in build/conda: remove that to get newer packages.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from support import ROOT, tool
from support.processes import BUILD

_HOUR = 3600
_NOBODY = 65534
_DEBUGGER_TESTS = "gdb or lldb or debugger or test_running or test_probes or test_loading"
#: These build for other machines, or need what only the development environment has.
_SLOW_TO_SET_UP = "foreign or architecture or scope or parquet or fleet"


def _conda_environment(lab, prefix, *packages):
    """Its directory of programs. One that exists is used as it is."""
    if not prefix.exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        assert conda, "this needs conda-forge: install micromamba, mamba or conda"
        create = (conda, "create", "--yes", "--quiet", "--channel", "conda-forge")
        lab.run(*create, "--prefix", prefix, *packages, timeout=_HOUR)
    return prefix / "bin"


def _python_for_tests(lab, prefix, version):
    python = _conda_environment(lab, prefix, f"python={version}", "pip") / "python"
    # As in the Makefile: an empty build, for the sake of the project's dependencies.
    install = (python, "-m", "pip", "install", "--quiet", ROOT, "pytest-timeout", "hypothesis")
    lab.run(*install, env={"SKBUILD_WHEEL_CMAKE": "false"}, timeout=_HOUR)
    lab.run(python, "-m", "pip", "uninstall", "--quiet", "--yes", "flightrec")
    return python


def _version(lab, program):
    return re.search(r"\d+\.[\d.]+", lab.run(program, "--version").stdout)[0]


def _pytest(lab, python, *selection, root=ROOT, env=None):
    options = ("-q", "--tb=short", "--ignore-glob=*parquet*")
    result = lab.run(
        *python, "-m", "pytest", *options, *selection, cwd=root, env=env, timeout=_HOUR
    )
    return {"tests passed": int(re.search(r"(\d+) passed", result.lines[-1])[1])}


def newest_debuggers(lab):
    programs = _conda_environment(lab, BUILD / "conda" / "debuggers", "gdb", "lldb")
    gdb, lldb = programs / "gdb", programs / "lldb"
    return f"GDB {_version(lab, gdb)} and LLDB {_version(lab, lldb)}", _pytest(
        lab,
        [sys.executable],
        "--ignore=tests/project",
        f"-k=({_DEBUGGER_TESTS}) and not ({_SLOW_TO_SET_UP})",
        env={"FLIGHTREC_GDB": gdb, "FLIGHTREC_LLDB": lldb},
    )


def oldest_python(lab):
    python = _python_for_tests(lab, BUILD / "conda" / "python", "3.9")
    folders = ("front", "jump", "postmortem", "threads", "spool", "channels/test_plot.py")
    return f"Python {_version(lab, python)}", _pytest(
        lab,
        [python],
        *(f"tests/{folder}" for folder in folders),
        f"-k=not ({_DEBUGGER_TESTS} or {_SLOW_TO_SET_UP})",
    )


def not_root(lab):
    """Root hands a copy of the checkout to the user nobody."""
    selection = (
        "tests/test_docs.py",
        "tests/front/test_front_ends.py",
        "tests/postmortem/test_sources.py",
        "tests/recording/test_ring_files.py",
        "tests/channels/test_channels.py",
        "tests/spool/test_spool.py",
        f"-k=not ({_SLOW_TO_SET_UP})",
    )
    if os.geteuid():
        return f"user {os.geteuid()}", _pytest(lab, [sys.executable], *selection)
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        # Root's own Python may lie where nobody else can read.
        python = _python_for_tests(lab, Path(directory, "python"), "3.13")
        home = Path(directory, "home")
        left_out = shutil.ignore_patterns(".git", ".venv*", "build", "node_modules", "__pycache__")
        copy = shutil.copytree(ROOT, home / "flightrec", ignore=left_out)
        lab.run("chown", "-R", f"{_NOBODY}:{_NOBODY}", home)
        become = (tool("setpriv"), f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups")
        env = {"HOME": home, "TMPDIR": home, "USER": "nobody", "LOGNAME": "nobody"}
        env["PATH"] = f"{python.parent}:/usr/local/bin:/usr/bin:/bin"
        return f"user {_NOBODY}", _pytest(lab, [*become, python], *selection, root=copy, env=env)
