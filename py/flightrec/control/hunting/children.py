"""Makes this process a parent whose children leave nothing behind: no orphans and no cores."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import suppress

from flightrec.target import proc

_PR_SET_CHILD_SUBREAPER = 36
#: Less than any core; and at exactly this limit the kernel starts no handler of cores either.
_NO_CORE = 1
_ONLY_LOOK = os.WEXITED | os.WNOHANG | os.WNOWAIT


class Children:
    """Each run has a process group of its own. What leaves that, as a daemon does, falls to us."""

    def __init__(self) -> None:
        self._inherited = set(_children())
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
        hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (_NO_CORE if hard else 0, hard))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})

    def ended(self, within: float) -> int | None:
        """A child that has ended. It is not reaped yet, so its group's id is still its own."""
        found = _any_ended()
        if found is None and signal.sigtimedwait({signal.SIGCHLD}, max(within, 0)):
            found = _any_ended()
        return found

    def end_all(self) -> None:
        while left := set(_children()) - self._inherited:
            for pid in left:
                end(pid)


def end(pid: int) -> int:
    """End a child with the group that it leads, and return its status, or minus its signal."""
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, _ONLY_LOOK) is not None


def _any_ended() -> int | None:
    found = os.waitid(os.P_ALL, 0, _ONLY_LOOK)
    return found.si_pid if found else None


def _children() -> Iterator[int]:
    """Those in other process groups than ours."""
    try:
        _any_ended()
    except ChildProcessError:
        return
    for name in filter(str.isdecimal, os.listdir("/proc")):
        fields = proc.contents(f"/proc/{name}/stat").rpartition(b")")[2].split()
        if fields and int(fields[1]) == os.getpid() and int(fields[2]) != os.getpgrp():
            yield int(name)
