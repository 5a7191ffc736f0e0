"""The byte ring in which specifications wait for the library's native/control/mailbox.c."""

from __future__ import annotations

import fcntl
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.stores.layout.own import structs

if TYPE_CHECKING:
    from flightrec.target import Memory

SIZE = structs.MAILBOX_SIZE
_BYTES = 16  # after `written` and `applied`


def encoded(spec: str) -> bytes:
    return spec.encode(errors="surrogateescape") + b"\0"


class Mailbox:
    """A struct frec_mailbox. We write only `written` and the bytes, the library only `applied`."""

    def __init__(self, memory: Memory, address: int, endian: str) -> None:
        self._memory = memory
        self._address = address
        self._endian = endian

    def pending(self) -> list[str]:
        written, applied = self._counts()
        if written == applied:
            return []
        ring = self._memory.read(self._address + _BYTES, SIZE) * 2
        texts = ring[applied % SIZE :][: written - applied].split(b"\0")[:-1]
        return [text.decode(errors="surrogateescape") for text in texts]

    def post(self, spec: str) -> None:
        """Append a text whole, or raise and change nothing."""
        data = encoded(spec)
        written, applied = self._counts()
        if len(data) > SIZE:
            raise FlightrecError(f"the library's mailbox takes at most {SIZE} bytes at a time")
        if len(data) > SIZE - (written - applied):
            raise FlightrecError("the library's mailbox is full: let the program take a record")
        first = SIZE - written % SIZE
        self._memory.write(self._address + _BYTES + written % SIZE, data[:first])
        if data[first:]:
            self._memory.write(self._address + _BYTES, data[first:])
        self._set_written(written + len(data))

    def fill(self, specs: Sequence[str]) -> None:
        """Replace the texts, before the library has started to read them."""
        data = b"".join(map(encoded, specs))
        if data:
            self._memory.write(self._address + _BYTES, data)
        self._set_written(len(data))

    def _counts(self) -> tuple[int, int]:
        written, applied = struct.unpack(self._endian + "QQ", self._memory.read(self._address, 16))
        if not 0 <= written - applied <= SIZE:
            raise FlightrecError(f"the library's mailbox in {self._memory.label} is damaged")
        return written, applied

    def _set_written(self, count: int) -> None:
        self._memory.write(self._address, struct.pack(self._endian + "Q", count))


@contextmanager
def exclusive(memory: Memory) -> Iterator[None]:
    """Keep two of our commands from appending at one place, where the process is a local one."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(f"/proc/{memory.pid}/mem", os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
