"""The compression formats that cores are left in, told apart by their first bytes."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    name: str
    magics: tuple[bytes, ...]
    package: str
    #: Gives a stream, and what that raises for damage besides OSError and EOFError.
    open: Callable[[io.BufferedReader], tuple[Any, type[Exception]]]


def _zstd(file: io.BufferedReader) -> tuple[Any, type[Exception]]:
    from flightrec.target import unpacker

    if unpacker.installed:
        return unpacker.Stream("zstd", file), unpacker.DamageError
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    stream = decompressor.stream_reader(file, read_across_frames=True, closefd=False)
    return stream, zstandard.ZstdError


def _lz4(file: io.BufferedReader) -> tuple[Any, type[Exception]]:
    from flightrec.target import unpacker

    if unpacker.installed:
        return unpacker.Stream("lz4", file), unpacker.DamageError
    import lz4.frame

    return lz4.frame.open(file), RuntimeError


def _xz(file: io.BufferedReader) -> tuple[Any, type[Exception]]:
    import lzma

    return lzma.LZMAFile(file), lzma.LZMAError


def _gzip(file: io.BufferedReader) -> tuple[Any, type[Exception]]:
    import gzip
    import zlib

    return gzip.GzipFile(fileobj=file), zlib.error


def _bzip2(file: io.BufferedReader) -> tuple[Any, type[Exception]]:
    import bz2

    return bz2.BZ2File(file), OSError


CODECS = (
    # The second magic is a skippable frame, which pzstd starts with.
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), "zstandard", _zstd),
    Codec("lz4", (b"\x04\x22\x4d\x18",), "lz4", _lz4),
    Codec("xz", (b"\xfd7zXZ\0",), "lzma", _xz),
    Codec("gzip", (b"\x1f\x8b\x08",), "gzip", _gzip),
    Codec("bzip2", (b"BZh",), "bz2", _bzip2),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)
