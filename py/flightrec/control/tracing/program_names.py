"""The names of a program that is not running, as far as its executable's symbols tell."""

from __future__ import annotations

import mmap
import re
from typing import NamedTuple

# Each definition has a constructor, whose name a C++ compiler may wrap.
_DEFINITION = re.compile(rb"flightrec_recorder_info_for_(\w+)_loaded(?:v\b|Ev\b|\b)")
_ORIGINAL_LIBRARY = b"recorder_info_ptr_for_"


class ProgramNames(NamedTuple):
    """Symbols do not tell a recorder from a tweak, and a stripped file has none."""

    names: frozenset[str] = frozenset()
    has_original_library: bool = False


def program_names(path: str | None) -> ProgramNames:
    if not path:
        return ProgramNames()
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            names = frozenset(name.decode() for name in _DEFINITION.findall(data))
            return ProgramNames(names, not names and data.find(_ORIGINAL_LIBRARY) >= 0)
    except (OSError, ValueError):
        return ProgramNames()
