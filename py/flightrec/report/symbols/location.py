"""What is known of an address in code."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

_SYSTEM_HEADER = re.compile(r"^/usr/include/|/include/(?:[\w-]+/)?c\+\+/")
_SYSTEM_LIBRARY = re.compile(r"/lib(?:stdc\+\+|c\+\+|c|pthread)\.so[.\d]*$")
_WRAPPERS = re.compile(r"/libflightrec-(?:threads|schedule)\.so[.\d]*$")
_SYSTEM_NAME = re.compile(r"(?:\w+ )?(?:std::|__gthread_)|run_traced_thread$")
_QUALIFIERS = re.compile(r"(?: (?:const|volatile|&&?|\[clone [^]]*\]))+$")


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
    def short_name(self) -> str:
        """Without the parameters. Those of a lambda or of an enclosing function are its name."""
        name, depth = _QUALIFIERS.sub("", self.name), 0
        if not name.endswith(")") or name.endswith("operator()"):
            return self.name
        for place in reversed(range(len(name))):
            depth += (name[place] == ")") - (name[place] == "(")
            if not depth:
                return name[:place] or self.name
        return self.name

    @property
    def frames(self) -> tuple[Location, ...]:
        """This and the calls that it was inlined in."""
        return (self, *self.inlined_in)

    @property
    def own_frame(self) -> Location:
        """The innermost of those that is the program's own, else the outermost."""
        return next((frame for frame in self.frames if not frame.is_system), self.frames[-1])

    @property
    def is_system(self) -> bool:
        """Whether it is in the C or C++ library, such as std::mutex, and not the program's own."""
        return bool(
            _SYSTEM_HEADER.search(self.file or "")
            or _SYSTEM_LIBRARY.search(self.module or "")
            or self.is_wrapper
            or _SYSTEM_NAME.match(self.function or "")
        )

    @property
    def is_wrapper(self) -> bool:
        """Whether it is in a library that flightrec preloads."""
        return bool(_WRAPPERS.search(self.module or ""))

    def __str__(self) -> str:
        if self.file and self.line:
            return f"{self.name} at {os.path.basename(self.file)}:{self.line}"
        if self.function and self.module:
            return f"{self.function} in {os.path.basename(self.module)}"
        return self.name
