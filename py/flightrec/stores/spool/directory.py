"""The spooler's hold on its directory: the lock, the finished segments, and the limits."""

from __future__ import annotations

import fcntl
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.stores.spool.segments import FINISHED, LOCK_NAME, UNFINISHED

_LOCK_ATTEMPTS = 5
#: Under a size limit, at most this share of it is set aside.
_RESERVE_SHARE = 16


class Limits(NamedTuple):
    size: int | None = None
    age_seconds: float | None = None
    segment_size: int | None = None


class _Kept(NamedTuple):
    path: str
    size: int
    written: float
    records: int


class Directory:
    def __init__(self, path: str, limits: Limits) -> None:
        self.path = path
        #: Segments that went to keep the limits.
        self.removed = 0
        self._limits = limits
        self._kept: list[_Kept] = []
        self._reserved = 0
        self._lock = _lock(path)
        # The rings would be overwritten while the spooler waited for the disk.
        self._syncer = ThreadPoolExecutor(1)
        self._closing: Future[None] | None = None

    def keep(self, path: str, records: int) -> None:
        status = os.stat(path)
        self._kept.append(_Kept(path, status.st_size, status.st_mtime, records))

    def finish(self, path: str, descriptor: int, records: int) -> None:
        """Takes over the descriptor, and gives the segment its final name once it is on disk."""
        self.await_disk()
        finished = path.removesuffix(UNFINISHED) + FINISHED
        self._kept.append(_Kept(finished, os.fstat(descriptor).st_size, time.time(), records))
        self._closing = self._syncer.submit(_sync_and_rename, descriptor, path, finished)

    def await_disk(self) -> None:
        closing, self._closing = self._closing, None
        if closing:
            closing.result()

    def make_room(self, more: int, spare: int) -> None:
        """For so many bytes beside the finished segments, of which the newest `spare` stay."""
        size, age = self._limits.size, self._limits.age_seconds
        while len(self._kept) > spare:
            oldest = self._kept[0]
            is_over = size and sum(each.size for each in self._kept) + self._reserved + more > size
            if not (is_over or (age and time.time() - oldest.written > age)):
                return
            if len(self._kept) == 1:
                self.await_disk()
            with suppress(FileNotFoundError):
                os.unlink(oldest.path)
            del self._kept[0]
            self.removed += 1

    def reserve(self, size: int) -> None:
        """Sets room aside in the lock file, so that a full disk still takes the last counts."""
        size = min(size, (self._limits.size or 1 << 62) // _RESERVE_SHARE)
        if size > self._reserved:
            with suppress(OSError):  # the next write tells, if it matters
                os.posix_fallocate(self._lock, 0, size)
                self._reserved = size

    def free_reserve(self) -> None:
        with suppress(OSError):
            os.ftruncate(self._lock, 0)
        self._reserved = 0

    def is_in_place(self) -> bool:
        return is_at(self._lock, os.path.join(self.path, LOCK_NAME))

    def recover(self) -> int:
        """Makes the directory again if it is gone, and returns how many records were deleted."""
        self.await_disk()
        if not self.is_in_place():
            lock = _lock(self.path)
            self.free_reserve()
            os.close(self._lock)
            self._lock = lock
        before = sum(each.records for each in self._kept)
        self._kept = [each for each in self._kept if os.path.exists(each.path)]
        return before - sum(each.records for each in self._kept)

    def close(self) -> None:
        self._syncer.shutdown()
        self.free_reserve()
        os.close(self._lock)


def is_at(descriptor: int, path: str) -> bool:
    """Writes to a deleted file succeed, so nothing else tells that it is gone."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return False


def _sync_and_rename(descriptor: int, path: str, finished: str) -> None:
    _sync_and_close(descriptor)
    with suppress(FileNotFoundError):  # `recover` counts it
        os.rename(path, finished)
        _sync_and_close(os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY))


def _sync_and_close(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _lock(directory: str) -> int:
    if os.path.exists(directory) and not os.path.isdir(directory):
        raise FlightrecError(f"{directory} is a file: a spool needs a directory")
    os.makedirs(directory, 0o700, exist_ok=True)
    path = os.path.join(directory, LOCK_NAME)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    for _ in range(_LOCK_ATTEMPTS):  # a reader takes the lock for a moment, to see if we hold it
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.05)
    os.close(descriptor)
    raise FlightrecError(
        f"another spooler is writing to {directory}: stop it, or choose another directory"
    )
