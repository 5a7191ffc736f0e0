"""The compression formats that cores are left in, told apart by their first bytes."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any, NamedTuple


class Codec(NamedTuple):
    name: str
    magics: tuple[bytes, ...]
    package: str
    open: Callable[[io.BufferedReader], Any]


def _zstd(file: io.BufferedReader) -> Any:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    return decompressor.stream_reader(file, read_across_frames=True, closefd=False)


def _lz4(file: io.BufferedReader) -> Any:
    import lz4.frame

    return lz4.frame.open(file)


def _standard(module: str) -> Callable[[io.BufferedReader], Any]:
    return lambda file: __import__(module).open(file)


CODECS = (
    # The second magic is a skippable frame, which pzstd starts with.
    Codec("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), "zstandard", _zstd),
    Codec("lz4", (b"\x04\x22\x4d\x18",), "lz4", _lz4),
    Codec("xz", (b"\xfd7zXZ\0",), "lzma", _standard("lzma")),
    Codec("gzip", (b"\x1f\x8b\x08",), "gzip", _standard("gzip")),
    Codec("bzip2", (b"BZh",), "bz2", _standard("bz2")),
)


def codec_of(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if head.startswith(codec.magics)), None)
