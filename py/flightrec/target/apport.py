"""Apport's reports: `Key: value` lines, and after `CoreDump: base64` a compressed core.

Each line of a value's rest starts with a space. Those of the core are base64, each on its own.
"""

from __future__ import annotations

import binascii
import io
import os
import re
from typing import Any, NamedTuple

from flightrec.base.errors import FlightrecError

# Mail and editors add carriage returns, a byte order mark or empty lines.
_FIELDS = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:[\w.-]+:(?: .*|\r)?\n(?: .*\n)*)*?"
    rb"(?:ProblemType: \w+|CoreDump: base64)[ \r]*\n"
)
#: A line is read in pieces, since one may hold a whole core.
_PIECE = 1 << 16
_MOST_FIELDS = 1000


class Report(NamedTuple):
    #: The first line of each value before the core, and the Pid of ProcStatus.
    fields: dict[str, str]
    #: Where the core's first line starts.
    core_offset: int | None


def is_report(head: bytes) -> bool:
    return bool(_FIELDS.match(head))


def read_report(file: io.BufferedReader) -> Report:
    fields: dict[str, str] = {}
    key, starts_line = "", True
    while piece := file.readline(_PIECE):
        if starts_line and piece.rstrip() == b"CoreDump: base64":
            return Report(fields, file.tell())
        if starts_line and not piece.startswith(b" "):
            key, _, value = os.fsdecode(piece).partition(":")
            if len(fields) < _MOST_FIELDS:
                fields[key] = value.strip()
        elif starts_line and key == "ProcStatus" and piece.startswith(b" Pid:"):
            fields["Pid"] = os.fsdecode(piece[5:]).strip()
        starts_line = piece.endswith(b"\n")
    return Report(fields, None)


def packed_core(file: io.BufferedReader) -> io.BufferedReader:
    """The core, still compressed, from a report's start."""
    offset = read_report(file).core_offset
    if offset is None:
        raise FlightrecError(
            f"{file.name} is an apport report without a core: `flightrec crashes` lists those "
            "that have one"
        )
    core: io.BufferedReader = io.BufferedReader(_Base64Lines(file))
    if not core.peek(1):
        raise FlightrecError(f"{file.name} is cut short where its core begins: get the whole file")
    return core


class _Base64Lines(io.RawIOBase):
    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._starts_line, self._ended = True, False
        self._undecoded = b""
        self._decoded = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._decoded and not self._ended:
            self._decode_piece()
        count = min(len(buffer), len(self._decoded))
        buffer[:count], self._decoded = self._decoded[:count], self._decoded[count:]
        return count

    def _decode_piece(self) -> None:
        piece = self._file.readline(_PIECE)
        if not piece or (self._starts_line and not piece.startswith(b" ")):
            self._ended = True
            return
        self._starts_line = piece.endswith(b"\n")
        text = self._undecoded + piece.strip()
        whole = len(text) - len(text) % 4
        self._undecoded = text[whole:]
        try:
            self._decoded = memoryview(binascii.a2b_base64(text[:whole]))
        except binascii.Error:
            raise OSError("a line of it is not base64") from None
