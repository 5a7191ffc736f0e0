"""The C library, through cffi. Any other copy of it in the process shares its history."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from flightrec.base import installation
from flightrec.base.errors import FlightrecError

#: A test holds the structure against native/include/recorder_statement.h.
DECLARATIONS = """
struct flightrec_site {
    int32_t shortcut;
    uint16_t flags, arg_count;
    uint64_t kinds;
    const char *format, *file, *function;
    uintptr_t line;
    const void *entry;
};
void *flightrec_create(const char *name, size_t size, const char *description, int scheme);
void *flightrec_create_without_strings(const char *name, size_t size, const char *description,
                                       int scheme);
_Bool flightrec_site_for(const char *format, const char *file, unsigned line, const char *function,
                         unsigned arg_count, uint64_t kinds, unsigned flags,
                         struct flightrec_site *out);
void flightrec_record_packed(void *info, struct flightrec_site *site, const char *packed,
                             size_t size);
void flightrec_incident_at_(struct flightrec_site *site, const char *why);
void flightrec_await_incident(void);
"""


@cache
def load() -> tuple[Any, Any]:
    """The FFI and the library."""
    from cffi import FFI

    ffi = FFI()
    ffi.cdef(DECLARATIONS)
    path = installation.library(shared=True)
    try:
        return ffi, ffi.dlopen(str(path), os.RTLD_NOW | os.RTLD_NODELETE)
    except OSError as error:
        raise FlightrecError(f"cannot load {path} ({error}): install flightrec again") from None


def c_text(text: str) -> bytes:
    """What C cannot hold is written as an escape."""
    text = text.replace("\0", "\\x00")
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "backslashreplace")
