"""Room on disk for what a reader must keep, and memory cannot hold."""

from __future__ import annotations

import os
import tempfile

from flightrec.base.errors import FlightrecError
from flightrec.base.open_file import OpenFile

#: An offset and a size.
Place = tuple[int, int]


class Scratch:
    """A temporary file, made at first need. It has no name, so it goes when this process does."""

    def __init__(self, in_memory: int = 0) -> None:
        """What is added within the first `in_memory` bytes needs no file."""
        self.size = 0
        self._in_memory = in_memory
        self._held: dict[int, bytes] = {}
        self._file: OpenFile | None = None

    def add(self, data: bytes) -> Place:
        offset = self.size
        if offset + len(data) < self._in_memory:
            self._held[offset] = data
        else:
            self.write(offset, data)
        self.size = offset + len(data)
        return offset, len(data)

    def write(self, offset: int, data: bytes) -> None:
        try:
            if self._file is None:
                with tempfile.TemporaryFile(prefix="flightrec-") as made:
                    self._file = OpenFile(os.dup(made.fileno()))
            self._file.write(offset, data)
        except OSError as error:
            raise FlightrecError(
                f"cannot write a temporary file: {error.strerror}; set TMPDIR to a larger disk"
            ) from None

    def read(self, offset: int, size: int) -> bytes:
        if offset in self._held:
            return self._held[offset]
        assert self._file
        return self._file.read(offset, size)

    def close(self) -> None:
        if self._file:
            self._file.close()
