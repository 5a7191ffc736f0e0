"""Gives every run the same input, and keeps the end of its output. Neither takes a file."""

from __future__ import annotations

import fcntl
import mmap
import os
import select
import stat
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.memory_files import create_in_memory
from flightrec.commands.host import Host
from flightrec.commands.progress import Progress

KEPT_BYTES = 1 << 20
_MOST_PIPED_BYTES = 256 << 20
#: Build servers and ssh leave a pipe open that nobody will ever write to.
_PIPE_SPEAKS_WITHIN = 1.0


class Input(NamedTuple):
    """What each run opens anew as its standard input."""

    path: str = os.devnull
    offset: int = 0
    #: The file that a replay needs; "" if the input came through a pipe; None if there is none.
    origin: str | None = None

    def open(self) -> int:
        descriptor = os.open(self.path, os.O_RDONLY)
        os.lseek(descriptor, self.offset, os.SEEK_SET)
        return descriptor


def repeatable_input(host: Host) -> Input:
    """Our own standard input, unless that is a terminal or another device."""
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        name, offset = os.readlink("/proc/self/fd/0"), os.lseek(0, 0, os.SEEK_CUR)
        return Input("/proc/self/fd/0", offset, name if os.path.exists(name) and not offset else "")
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return Input()
    if not select.select([0], [], [], _PIPE_SPEAKS_WITHIN)[0]:
        host.note("standard input is silent, so the runs get none: give them a file with < FILE")
        return Input()
    copy = create_in_memory("input")
    with open(copy, "wb", closefd=False) as file:
        with Progress(host, "reading standard input to its end", unit="bytes") as progress:
            while data := _next_piece(progress):
                if file.tell() > _MOST_PIPED_BYTES:
                    raise FlightrecError(
                        "standard input is too long to keep for every run: give it with < FILE"
                    )
                file.write(data)
        return Input(f"/proc/self/fd/{copy}", 0, "" if file.tell() else None)


def _next_piece(progress: Progress) -> bytes:
    while not select.select([0], [], [], 0.2)[0]:
        progress.advance(0)
    data = os.read(0, 1 << 16)
    progress.advance(len(data))
    return data


class Output:
    """A file in memory. A pipe would block its writer at moments that no schedule holds."""

    def __init__(self) -> None:
        self.descriptor = create_in_memory("output")
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)

    def trim(self) -> None:
        """Free all but the end, so that a run that prints for ever does not fill the memory."""
        spare = (self._size() - KEPT_BYTES) // mmap.PAGESIZE * mmap.PAGESIZE
        if spare > 0:
            with mmap.mmap(self.descriptor, spare) as start:
                start.madvise(mmap.MADV_REMOVE)

    def end(self) -> bytes:
        return os.pread(self.descriptor, KEPT_BYTES, max(self._size() - KEPT_BYTES, 0))

    def close(self) -> None:
        os.close(self.descriptor)

    def _size(self) -> int:
        return os.fstat(self.descriptor).st_size
