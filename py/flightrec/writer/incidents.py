"""Incidents that Python code declares."""

from __future__ import annotations

from sys import _getframe

from flightrec.base.values import Kind
from flightrec.writer import library

_WHOLE_STRINGS = 4  # FLIGHTREC_SITE_WHOLE


def incident(why: str, *, wait: bool = False) -> None:
    """Record `why`, and have the history so far saved in FLIGHTREC_INCIDENTS in the background.

    `wait` returns only when that is done, for a process that is about to call `os._exit`.
    """
    ffi, c = library.load()
    frame = _getframe(1)
    file, function = map(library.c_text, (frame.f_code.co_filename, frame.f_code.co_name))
    texts = [ffi.new("char[]", text) for text in (b"incident: %s", file, function)]
    site = ffi.new("struct flightrec_site *")
    line = frame.f_lineno or 0
    c.flightrec_site_for(*texts[:2], line, texts[2], 1, Kind.POINTER.value, _WHOLE_STRINGS, site)
    c.flightrec_incident_at_(site, library.c_text(str(why)))
    if wait:
        c.flightrec_await_incident()
