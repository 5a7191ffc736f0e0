"""C++ names, through the C++ library's own demangler."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

_LIBRARIES = ("libstdc++.so.6", "libc++abi.so.1")
_LONGEST = 16384  # the demangler recurses, on this process's stack


def demangle(name: str) -> str:
    """The name as the source spells it; unchanged if it is no C++ name or nothing can read it."""
    if not name.startswith("_Z") or len(name) > _LONGEST:
        return name
    demangler = _demangler()
    return (demangler and demangler(name)) or name


@cache
def _demangler() -> Callable[[str], str | None] | None:
    for library in _LIBRARIES:
        try:
            convert = ctypes.CDLL(library)["__cxa_demangle"]
        except (OSError, AttributeError):
            continue
        convert.restype = ctypes.c_void_p
        free = ctypes.CDLL(None).free
        free.argtypes = [ctypes.c_void_p]
        break
    else:
        return None

    def demangler(name: str) -> str | None:
        text = convert(name.encode(errors="replace"), None, None, None)
        if not text:
            return None
        try:
            return ctypes.string_at(text).decode(errors="replace")
        finally:
            free(text)

    return demangler
