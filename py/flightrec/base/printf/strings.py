"""Strings, characters and error numbers."""

from __future__ import annotations

import errno
import os
from functools import lru_cache

from flightrec.base.printf.numbers import format_integer
from flightrec.base.printf.spec import CUT_MARK, Field, from_bytes, to_bytes
from flightrec.base.values import CutText


def format_text(text: str, field: Field, *, wide: bool = False) -> str:
    """The precision counts bytes; it never splits a character of a wide string."""
    if field.precision is not None:
        data = to_bytes(text)
        if len(data) >= field.precision:
            kept = data[: field.precision]
            return field.pad(kept.decode("utf-8", "ignore") if wide else from_bytes(kept))
    return field.pad(text + CUT_MARK if isinstance(text, CutText) else text)


def wide_character(code: int) -> str:
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def format_error(number: int, field: Field) -> str:
    if "#" not in field.flags:
        return format_text(_description(number), field)
    name = _ask_glibc("strerrorname_np", number) or errno.errorcode.get(number)
    return format_text(name, field) if name else format_integer(number, "d", field, signed=True)


def _description(number: int) -> str:
    known = _ask_glibc("strerrordesc_np", number)
    if known is None:
        return os.strerror(number)
    return known or f"Unknown error {number}"


@lru_cache(maxsize=512)
def _ask_glibc(function_name: str, number: int) -> str | None:
    """Unlike os.strerror, these ignore the debugger's locale. None if there is no such function."""
    try:
        import ctypes

        function = getattr(ctypes.CDLL(None), function_name)
    except (ImportError, OSError, AttributeError):
        return None
    function.restype = ctypes.c_char_p
    return from_bytes(function(number) or b"")
