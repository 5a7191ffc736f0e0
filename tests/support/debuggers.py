"""Runs GDB and LLDB in batch mode, and keeps each command's output apart."""

from __future__ import annotations

import functools
import json
import re
import tempfile
from pathlib import Path

from flightrec.base.installation import find_debugger, gdb_loader, lldb_loader
from support.processes import Result, run

DEBUGGERS = ("gdb", "lldb")
FRONT_ENDS = (*DEBUGGERS, "shell")

_NEXT, _DONE = "@@next-command@@\n", "@@succeeded@@\n"
_GDB_SETTINGS = ("confirm off", "width 0", "height 0", "breakpoint pending on")


def spell(front_end, verb):
    """How a verb is typed: "fr-dump", "fr dump" or "flightrec dump"."""
    return {"gdb": "fr-", "lldb": "fr ", "shell": "flightrec "}[front_end] + verb


@functools.cache
def lldb_version():
    """The major one."""
    return int(re.search(r"version (\d+)", run([find_debugger("lldb"), "--version"]).stdout)[1])


class Transcript(list):
    """One Result for each command, in order. `whole` is the debugger's own Result."""

    def __init__(self, commands, whole):
        out, err = whole.stdout.split(_NEXT), whole.stderr.split(_NEXT)
        assert len(out) == len(err) == len(commands) + 2, (
            f"the debugger ended early, with {whole.returncode}\n{whole.stdout}\n{whole.stderr}"
        )
        super().__init__(
            Result(
                printed.replace(_DONE, ""),
                re.sub(r"(?m)^.*: Error in sourced command file:\n", "", noted),
                0 if _DONE in printed else 1,
                command,
            )
            for command, printed, noted in zip(commands, out[1:], err[1:])
        )
        self.whole = whole
        #: What was printed before the first command.
        self.start = Result(out[0], err[0], 0)

    @property
    def stdout(self):
        return "".join(result.stdout for result in self)

    @property
    def stderr(self):
        return "".join(result.stderr for result in self)

    def check(self):
        assert "Traceback" not in self.start.stderr, self.start.stderr
        for result in self:
            assert not result.failed, (
                f"{result.command} failed\n{result.stderr}\nin\n{self.start.stderr}"
                + "".join(f"> {r.command}\n{r.stdout[-1500:]}{r.stderr[-1500:]}" for r in self)
            )
        return self


def run_gdb(commands, *, program, core, pid, args, load, executable, **options):
    words = [executable or find_debugger("gdb"), "-nx", "-q", "-batch"]
    for setting in _GDB_SETTINGS:
        words += ["-iex", f"set {setting}"]
    if load:
        words += ["-iex", f"source {gdb_loader()}"]
    mark = "python " + "; ".join(
        f"gdb.write({_NEXT!r}, gdb.{stream}); gdb.flush(gdb.{stream})"
        for stream in ("STDOUT", "STDERR")
    )
    with tempfile.TemporaryDirectory() as directory:
        # An error ends the file that it is in, before the mark of success.
        for number, command in enumerate(commands):
            script = Path(directory, f"{number}.gdb")
            script.write_text(f"{command}\necho {_DONE.strip()}\\n\n", errors="surrogateescape")
            words += ["-ex", mark, "-x", script]
        words += ["-ex", mark]
        words += ["-c", core] if core else []
        words += ["-p", pid] if pid else []
        words += ["--args", program, *args] if program else []
        return Transcript(commands, run(words, check=False, **options))


def run_lldb(commands, *, program, core, pid, args, load, executable, **options):
    words = [executable or find_debugger("lldb"), "-x", "-b", "-Q", "--no-use-colors"]
    words += ["-O", "settings set auto-confirm true"]
    if load:
        words += ["-O", f'command script import "{lldb_loader()}"']
    with tempfile.NamedTemporaryFile("w") as plan:
        json.dump({"commands": commands, "next": _NEXT, "done": _DONE}, plan)
        plan.flush()
        driver = Path(__file__).with_name("inside_lldb") / "lldb_test_driver.py"
        words += ["-O", f'command script import "{driver}"', "-o", f"run-test-plan {plan.name}"]
        words += ["-c", core] if core else []
        words += ["-p", pid] if pid else []
        words += ["--", program, *args] if program else []
        whole = run(words, check=False, **options)
    whole.stdout = whole.stdout.replace("\r\n", "\n")  # LLDB gives the program a terminal
    return Transcript(commands, whole)
