"""The context switches that a stopped process has not yet collected from the kernel's buffers.

The buffers are only looked at: the process still finds all of it when it goes on.
native/slow_path/kernel_buffers.c reads the same entries.
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target import Memory, proc

_HEAD_AND_TAIL_AT = 1024
_NEARLY_FULL = 128
_MOST_BUFFERS, _LARGEST_BUFFER = 1024, 1 << 21
_EXIT, _FORK, _SWITCH = 4, 7, 14
_OUT, _PREEMPTED = 1 << 13, 1 << 14
_PIDFD_OPEN, _PIDFD_GETFD, _PIDFD_THREAD = 434, 438, os.O_EXCL


class Buffers(NamedTuple):
    """As `struct frec_kernel_table` describes them."""

    keeper: int
    number: int
    size: int
    addresses_at: int


class Switch(NamedTuple):
    time_ns: int  # as the kernel has it
    thread: int
    state: str  # "running", "preempted", "blocked" or "ended"


class Uncollected(NamedTuple):
    switches: list[Switch]
    #: The threads that are stopped, and whether each is in a system call.
    stopped: dict[int, bool]


def read_uncollected(
    memory: Memory, own_pid: int, word_size: int, buffers: Buffers
) -> Uncollected | None:
    """None unless the process is stopped on this machine, and no event is missing."""
    is_sound = buffers.number <= _MOST_BUFFERS and mmap.PAGESIZE < buffers.size <= _LARGEST_BUFFER
    ids = proc.thread_ids(memory.pid, own_pid) if memory.pid and is_sound else {}
    keeper = f"{memory.pid}/task/{ids.get(buffers.keeper)}"
    if proc.status(keeper).get("Name") != "flightrec-keep" or not _is_stopped(keeper):
        return None
    try:
        table = memory.read(buffers.addresses_at, buffers.number * word_size)
        addresses = struct.unpack(f"={buffers.number}{'Q' if word_size == 8 else 'I'}", table)
        switches = [
            switch
            for index, address in enumerate(addresses)
            for switch in _switches(
                _entries(_contents(memory, address, buffers.size, ids[buffers.keeper], index)),
                own_pid,
            )
        ]
    except (OSError, ImportError, UnreadableError, struct.error):
        return None
    tasks = {own: f"{memory.pid}/task/{ours}" for own, ours in ids.items()}
    stopped = {
        own: proc.contents(f"/proc/{task}/syscall")[:1].isdigit()
        for own, task in tasks.items()
        if _is_stopped(task)
    }
    return Uncollected(sorted(switches), stopped)


def _is_stopped(task: str) -> bool:
    return proc.status(task).get("State", "").startswith(("t", "T"))


def _contents(memory: Memory, address: int, size: int, keeper: int, descriptor: int) -> bytes:
    """Since Linux 6.14 no other process can read that mapping, but it may make one of its own."""
    try:
        return bytes(memory.read(address, size))
    except UnreadableError:
        import ctypes

    with ExitStack() as opened:

        def open_by(*call: int) -> int:
            found = int(ctypes.CDLL(None).syscall(*map(ctypes.c_long, call)))
            if found < 0:
                raise UnreadableError("the kernel's buffers cannot be read")
            opened.callback(os.close, found)
            return found

        thread = open_by(_PIDFD_OPEN, keeper, _PIDFD_THREAD)
        borrowed = open_by(_PIDFD_GETFD, thread, descriptor, 0)
        return opened.enter_context(mmap.mmap(borrowed, size, prot=mmap.PROT_READ))[:]


def _entries(contents: bytes) -> bytes:
    head, tail = struct.unpack_from("=QQ", contents, _HEAD_AND_TAIL_AT)
    ring = contents[mmap.PAGESIZE :]
    if not 0 <= head - tail <= len(ring) - _NEARLY_FULL:
        raise UnreadableError("the kernel has lost events")
    start = tail % len(ring)
    return (ring[start:] + ring[:start])[: head - tail]


def _switches(entries: bytes, pid: int) -> Iterator[Switch]:
    at = 0
    while at < len(entries):
        kind, misc, size, process, first, second = struct.unpack_from("=IHHIII", entries, at)
        if size < 32:
            raise UnreadableError("the kernel's buffer is not as we know it")
        at += size
        (time_ns,) = struct.unpack_from("=Q", entries, at - 16)
        if process == pid and kind == _SWITCH:
            off = "preempted" if misc & _PREEMPTED else "blocked"
            yield Switch(time_ns, first, off if misc & _OUT else "running")
        elif process == pid and kind in (_FORK, _EXIT):
            yield Switch(time_ns, second, "preempted" if kind == _FORK else "ended")
