"""What is known of an address in code."""

from __future__ import annotations

import os
from typing import NamedTuple


class Location(NamedTuple):
    """A place in the program. What is unknown is None."""

    address: int
    function: str | None = None
    file: str | None = None
    line: int | None = None
    module: str | None = None
    offset: int | None = None  # the address as the module's file has it
    #: Where `function` was inlined, from the inside out.
    inlined_in: tuple[Location, ...] = ()

    @property
    def name(self) -> str:
        """The function, or the best that can stand for it."""
        if self.function:
            return self.function
        if self.module and self.offset is not None:
            return f"{os.path.basename(self.module)}+{self.offset:#x}"
        return f"{self.address:#x}"

    @property
    def frames(self) -> tuple[Location, ...]:
        """This and the calls that it was inlined in."""
        return (self, *self.inlined_in)

    def __str__(self) -> str:
        if self.file and self.line:
            return f"{self.name} at {os.path.basename(self.file)}:{self.line}"
        if self.function and self.module:
            return f"{self.function} in {os.path.basename(self.module)}"
        return self.name
