"""What the threads of a live process are called now. The library stores a name only once."""

from __future__ import annotations

import os
import re

_NAMESPACE_IDS = re.compile(rb"^NSpid:(.*)", re.MULTILINE)
_FILE_LOCK = re.compile(rb"^\d+: FLOCK +\w+ +\w+ +(\d+) \w+:\w+:(\d+) ", re.MULTILINE)


def names_in_proc(pid: int, own_pid: int) -> dict[int, str]:
    """By the ids that the process itself sees; none unless it knows itself as `own_pid`."""
    ids = _ids(f"/proc/{pid}", pid)
    if ids[-1] != own_pid:
        return {}
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return {}
    names = {}
    for thread in threads:
        directory = f"/proc/{pid}/task/{thread}"
        own = _ids(directory, int(thread))[-1] if len(ids) > 1 else int(thread)
        if name := _read(f"{directory}/comm")[:-1]:
            names[own] = name.decode("utf-8", "surrogateescape")
    return names


def lock_holders(inode: int) -> list[int]:
    """The processes that have locked a file of that number, by their ids in our namespace."""
    locks = _FILE_LOCK.findall(_read("/proc/locks"))
    return [int(pid) for pid, number in locks if int(number) == inode]


def _ids(directory: str, ours: int) -> list[int]:
    """A thread's id in each pid namespace, from ours inwards."""
    found = _NAMESPACE_IDS.search(_read(f"{directory}/status"))
    return [int(each) for each in found[1].split()] if found else [ours]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:  # it has ended
        return b""
