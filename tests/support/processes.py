"""Runs programs in a fixed environment, and leaves none behind."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import resource
import shlex
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from flightrec.base.installation import find_tool

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TIMEOUT = 120

_PR_SET_PTRACER = 0x59616D61
_prctl = ctypes.CDLL(None).prctl


def tool(name):
    """The path of a program, also where it is only installed as NAME-19. Absence is a failure."""
    found = find_tool(name)
    assert found, f"{name} is not installed: `make system-packages` installs what the tests need"
    return found


@functools.cache
def command_directory():
    """A directory whose `flightrec` runs the checkout."""
    directory = BUILD / "bin"
    directory.mkdir(parents=True, exist_ok=True)
    draft = directory / f"flightrec.{threading.get_native_id()}"
    draft.write_text(
        f"#!/bin/sh\nPYTHONPATH={shlex.quote(str(ROOT / 'py'))}${{PYTHONPATH:+:$PYTHONPATH}} "
        f'exec {shlex.quote(sys.executable)} -m flightrec "$@"\n'
    )
    draft.chmod(0o755)
    draft.replace(directory / "flightrec")
    return directory


def environment(changes=None):
    """Ours, with a fixed locale, no recorder settings and `flightrec` on the PATH.

    A change whose value is None removes that variable.
    """
    dropped = ("RECORDER_", "FLIGHTREC_", "LC_", "XDG_", "DEBUGINFOD_", "PYTHONPATH", "VIRTUAL_ENV")
    dropped += ("PAGER", "LESS")
    dropped += ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "LANGUAGE", "MAKE", "MFLAGS")
    # An installed package has its bytecode, and a user's output is buffered.
    dropped += ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    kept = ("FLIGHTREC_GDB", "FLIGHTREC_LLDB")
    env = {k: v for k, v in os.environ.items() if k in kept or not k.startswith(dropped)}
    env.update(LC_ALL="C.UTF-8", TZ="UTC", PATH=f"{command_directory()}:{env['PATH']}")
    env.update(changes or {})
    return {name: str(value) for name, value in env.items() if value is not None}


@dataclass
class Result:
    """What a program, or one command in a debugger, printed. Invalid UTF-8 becomes surrogates."""

    stdout: str
    stderr: str
    returncode: int  # negative: that signal killed it. For a debugger's command, 0 or 1.
    command: str = ""

    @property
    def lines(self):
        """The lines of stdout."""
        return self.stdout.removesuffix("\n").split("\n") if self.stdout else []

    @property
    def failed(self):
        return self.returncode != 0

    def check(self):
        """Itself, if it succeeded."""
        assert not self.failed, f"{self.command}: status {self.returncode}\n{self._tail()}"
        return self

    def _tail(self):
        return f"{self.stdout[-4000:]}\n{self.stderr[-8000:]}"


def _text(data):
    return data.decode(errors="surrogateescape")


def _spawn(command, cwd, env, cores, *, attachable=False, **streams):
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (0, hard))
    # A shell ignores these in its background jobs, and children would inherit that.
    ignored = [n for n in (signal.SIGINT, signal.SIGQUIT) if signal.getsignal(n) == signal.SIG_IGN]

    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (hard if cores else 0, hard))
        # Under Yama, a debugger that is no ancestor may attach only if it is invited.
        _prctl(_PR_SET_PTRACER, ctypes.c_ulong(-1), 0, 0, 0)
        for number in ignored:
            signal.signal(number, signal.SIG_DFL)

    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(env),
        # With a hook, Python must fork this large process: that costs more than most programs do.
        preexec_fn=prepare if cores or attachable or ignored else None,
        start_new_session=True,
        **streams,
    )


def _kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def run(command, *, cwd=None, env=None, input="", check=True, timeout=TIMEOUT, cores=False):
    """Runs a command to its end. With `check`, a status other than 0 fails the test."""
    pipe = subprocess.PIPE
    shown = shlex.join(str(word) for word in command)
    data = input if isinstance(input, bytes) else input.encode(errors="surrogateescape")
    with _spawn(command, cwd, env, cores, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            out, err = process.communicate(data, timeout)
        except subprocess.TimeoutExpired as late:
            _kill_group(process)
            printed = _text((late.stdout or b"")[-4000:] + (late.stderr or b"")[-4000:])
            raise AssertionError(f"{shown} still ran after {timeout} s\n{printed}") from None
        except BaseException:
            _kill_group(process)
            raise
    result = Result(_text(out), _text(err), process.returncode, shown)
    return result.check() if check else result


def wait_until(condition, what="the condition", timeout=TIMEOUT / 2):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


class Running:
    """A program in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command, logs, *, cwd=None, env=None, cores=False):
        self.command = shlex.join(str(word) for word in command)
        self._out, self._err = Path(f"{logs}.out"), Path(f"{logs}.err")
        self._seen = {}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "bufsize": 0}
            self.process = _spawn(command, cwd, env, cores, attachable=True, **streams)
        self.pid = self.process.pid

    @property
    def stdout(self):
        """All that it has printed so far."""
        return _text(self._out.read_bytes())

    @property
    def stderr(self):
        return _text(self._err.read_bytes())

    def wait_for(self, text, stream="stdout"):
        """Waits until `text` appears after the last text that was waited for."""

        def appeared():
            ended = self.process.poll() is not None
            at = getattr(self, stream).find(text, self._seen.get(stream, 0))
            assert at >= 0 or not ended, (
                f"{self.command} ended with {self.process.returncode} before printing {text!r}\n"
                f"{self.stdout[-2000:]}\n{self.stderr[-4000:]}"
            )
            return at >= 0 and [at + len(text)]

        (self._seen[stream],) = wait_until(appeared, f"{text!r} from {self.command}")

    def send(self, text="\n"):
        """Writes to its standard input."""
        self.process.stdin.write(text.encode())

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        """Closes its standard input and waits for its end."""
        self.process.stdin.close()
        self.process.wait(TIMEOUT)
        return Result(self.stdout, self.stderr, self.process.returncode, self.command)

    def kill(self):
        """Ends it and its children with SIGKILL."""
        if self.process.returncode is None:
            _kill_group(self.process)
        return self.wait()
