"""Requests for a program that has not started, which a debugger delivers at each start."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.control.tracing.mailbox import SIZE, Mailbox, encoded
from flightrec.stores.layout.own import structs
from flightrec.target import Memory, elf

_ANCHOR_VERSION = structs.ANCHOR.offsets["version"]
_ANCHOR_CONTROL = structs.ANCHOR.offsets["control"]
_STARTUP_MAILBOX = structs.STARTUP.offsets["mailbox.written"]


class Startup(ABC):
    """A debugger's way to the library before its first record."""

    service = "startup"

    def __init__(self) -> None:
        self.specs: list[str] = []

    @abstractmethod
    def look(self) -> None:
        """Deliver to what is loaded now, and watch for more as long as there are specs."""

    def add_spec(self, spec: str) -> None:
        # Given again, as by a script that is sourced twice, it only moves to the end.
        earlier, specs = self.specs, [*(other for other in self.specs if other != spec), spec]
        if sum(len(encoded(each)) for each in specs) >= SIZE:
            raise FlightrecError(f"what is given before `run` may take {SIZE} bytes: use --forget")
        self.specs = specs
        try:
            self.look()
        except FlightrecError:
            self.specs = earlier
            raise

    def forget_specs(self) -> list[str]:
        forgotten, self.specs = self.specs, []
        self.look()
        return forgotten

    def deliver(self, memory: Memory, module_starts: Iterable[int]) -> None:
        """Write to each instance of the library in these modules that has not started."""
        for start in module_starts:
            with suppress(UnreadableError):  # a module that is not wholly mapped is seen again
                for mailbox in _unstarted_mailboxes(memory, start):
                    mailbox.fill(self.specs)


def _unstarted_mailboxes(memory: Memory, start: int) -> Iterator[Mailbox]:
    """From the module's ELF notes, which hold distances: no pointer may be relocated yet."""
    module = elf.read_module(memory.read, start)
    if module is None:
        return
    endian = module.header.endian
    for note in module.instance_notes(elf.ANCHOR_OWNER):
        anchor = memory.read(note.subject, _ANCHOR_CONTROL + 8)
        (version,) = struct.unpack_from(endian + "H", anchor, _ANCHOR_VERSION)
        if version in structs.READABLE_VERSIONS and not any(anchor[_ANCHOR_CONTROL:]):
            yield Mailbox(memory, note.startup + _STARTUP_MAILBOX, endian)
