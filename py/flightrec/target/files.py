"""Files that are read at random places, a piece at a time."""

from __future__ import annotations

import os
import stat
from abc import ABC, abstractmethod

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.open_file import OpenFile
from flightrec.base.permissions import cannot_read


class Content(ABC):
    """The bytes of a file, after decompression if it needs that."""

    size: int
    #: A sentence on why a compressed stream ended early, if it did.
    damage: str | None = None

    @abstractmethod
    def read(self, offset: int, size: int) -> bytes:
        """Return exactly these bytes, or raise UnreadableError."""

    @abstractmethod
    def close(self) -> None:
        """Release the file."""

    def read_up_to(self, offset: int, size: int) -> bytes:
        """Return as many of these bytes as the file has."""
        size = min(size, self.size - offset)
        return self.read(offset, size) if size > 0 else b""


class PlainFile(Content):
    """A regular file. It is not mapped, so that one that shrinks is an error and no SIGBUS."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            # A path from a core may name a FIFO or a device, which opening alone would disturb.
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise FlightrecError(f"cannot read {path}: it is not a regular file")
            self._file = OpenFile(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
        except OSError as error:
            raise cannot_read(path, error) from None
        self.size = os.fstat(self.fileno()).st_size

    def fileno(self) -> int:
        return self._file.descriptor

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or size < 0 or offset + size > self.refresh_size(offset + size):
            raise UnreadableError(f"{self.path} ends before byte {offset + size}")
        try:
            return self._file.read(offset, size)
        except OSError as error:
            raise UnreadableError(f"cannot read {self.path}: {error.strerror}") from None

    def refresh_size(self, wanted: int) -> int:
        """The size, looked up again if it is below `wanted`: a ring file grows."""
        if wanted > self.size and self.fileno() >= 0:
            self.size = os.fstat(self.fileno()).st_size
        return self.size

    def close(self) -> None:
        self._file.close()
