"""The outer shape of a snapshot: a header, then compressed frames that each carry a checksum."""

from __future__ import annotations

import json
import struct
import zlib
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target.files import Content

MAGIC = b"\x89FRSNAP\r\n\x1a\n\0"
VERSION = 2
HEADER = MAGIC + struct.pack("<I", VERSION)

#: What is known before the records are read; records; everything but the records.
OPENING, BLOCK, CLOSING = b"OPEN", b"RECS", b"DONE"
#: The most that a frame may expand to.
MOST_BYTES = 1 << 28

_FRAME = struct.Struct("<4sII")  # kind, size, CRC-32 of what follows
_TRAILER = struct.Struct("<Q8s")  # where the closing frame is
_END = b"FRSNAPZ\n"


class Frame(NamedTuple):
    kind: bytes
    data: bytes
    end: int


def pack_frame(kind: bytes, data: bytes) -> bytes:
    if len(data) > MOST_BYTES:
        raise FlightrecError(f"a part of the history is over {MOST_BYTES >> 20} MB, the limit")
    packed = zlib.compress(data, 3)
    return _FRAME.pack(kind, len(packed), zlib.crc32(packed)) + packed


def pack_json_frame(kind: bytes, value: object) -> bytes:
    return pack_frame(kind, json.dumps(value, separators=(",", ":")).encode())


def read_frame(content: Content, offset: int) -> Frame:
    """The frame at `offset`; UnreadableError if it is cut or damaged."""
    kind, size, checksum = _FRAME.unpack(content.read(offset, _FRAME.size))
    if size > 2 * MOST_BYTES:
        raise UnreadableError("its size is absurd")
    packed = content.read(offset + _FRAME.size, size)
    if zlib.crc32(packed) != checksum:
        raise UnreadableError("its checksum is wrong")
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(packed, MOST_BYTES)
    except zlib.error:
        data = b""
    if not stream.eof:
        raise UnreadableError("it does not unpack")
    return Frame(kind, data, offset + _FRAME.size + size)


def pack_trailer(closing_offset: int) -> bytes:
    return _TRAILER.pack(closing_offset, _END)


def closing_offset(content: Content) -> int:
    """Where the trailer says the closing frame is; UnreadableError if there is no trailer."""
    offset, end = _TRAILER.unpack(content.read(content.size - _TRAILER.size, _TRAILER.size))
    if end != _END:
        raise UnreadableError("its trailer is missing")
    return int(offset)


def check_header(content: Content, label: str) -> None:
    header = content.read_up_to(0, len(HEADER))
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise FlightrecError(f"{label} is not a snapshot")
    if len(header) < len(HEADER):
        raise FlightrecError(f"{label} is truncated inside its header: nothing survives")
    version = int.from_bytes(header[len(MAGIC) :], "little")
    if not 1 <= version <= VERSION:
        raise FlightrecError(
            f"{label} is a snapshot of version {version}, and this flightrec reads up to "
            f"{VERSION}: upgrade flightrec"
        )
