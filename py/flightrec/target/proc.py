"""What /proc says of live processes. A file that cannot be read, as after an exit, is empty."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from flightrec.target import Region

_MAPPING = re.compile(
    rb"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) (.)(.).. ([0-9a-f]{1,16}) \S+ (\d{1,20}) *(.*)\n",
    re.MULTILINE,
)
_FILE_LOCK = re.compile(rb"^\d+: FLOCK +\w+ +\w+ +(\d+) \w+:\w+:(\d+) ", re.MULTILINE)


class Mapping(NamedTuple):
    region: Region
    readable: bool
    inode: int


def contents(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def status(task: object) -> dict[str, str]:
    """The fields of a process, by its id, or of a thread, as PID/task/ID."""
    lines = contents(f"/proc/{task}/status").decode(errors="replace").split("\n")
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def parse_maps(text: bytes) -> list[Mapping]:
    """The whole lines of a `maps` file."""
    return [
        Mapping(
            Region(int(start, 16), int(end, 16), write == b"w", os.fsdecode(path), int(offset, 16)),
            read == b"r",
            int(inode),
        )
        for start, end, read, write, offset, inode, path in _MAPPING.findall(text)
    ]


def thread_names(pid: int, own_pid: int) -> dict[int, str]:
    """What threads are called now, by the ids that the process itself sees."""
    names = {}
    for own, thread in thread_ids(pid, own_pid).items():
        if name := contents(f"/proc/{pid}/task/{thread}/comm")[:-1]:
            names[own] = name.decode("utf-8", "surrogateescape")
    return names


def host_ids(pid: int, own_pid: int) -> dict[int, int]:
    """Our id for each that the process itself sees, if it is in another pid namespace."""
    return thread_ids(pid, own_pid) if len(_ids(pid, pid)) > 1 else {}


def thread_ids(pid: int, own_pid: int) -> dict[int, int]:
    """Our ids by the process's own. There are none unless it knows itself as `own_pid`."""
    ids = _ids(pid, pid)
    if ids[-1] != own_pid:
        return {}
    try:
        threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return {}
    if len(ids) == 1:
        return {thread: thread for thread in threads}
    found = (_ids(f"{pid}/task/{thread}", thread) for thread in threads)
    return {each[-1]: each[0] for each in found if len(each) > 1}  # else it has just ended


def lock_holders(inode: int) -> list[int]:
    """The processes that have locked a file of that number, by their ids in our namespace."""
    locks = _FILE_LOCK.findall(contents("/proc/locks"))
    return [int(pid) for pid, number in locks if int(number) == inode]


def _ids(task: object, ours: int) -> list[int]:
    """A thread's id in each pid namespace, from ours inwards."""
    return [int(each) for each in status(task).get("NSpid", "").split()] or [ours]
