"""Children that could make no ring file: `struct frec_missing_files` in native/store/layout.h."""

from __future__ import annotations

import os
import struct

OFFSET = 3072
_LISTED = 8
SIZE = 4 + 8 * _LISTED
_LARGEST_ERRNO = 4095


def describe(data: bytes, endian: str) -> list[str]:
    """One note, if any file is missing."""
    count, *words = struct.unpack(f"{endian}{SIZE // 4}I", data.ljust(SIZE, b"\0"))
    if not count:
        return []
    listed = [(pid, error) for pid, error in zip(words[::2], words[1::2]) if pid]
    pids = [str(pid) for pid, _ in listed] + ["others"] * (count > len(listed))
    causes = dict.fromkeys(os.strerror(min(error, _LARGEST_ERRNO)) for _, error in listed)
    what = "a child's ring file is" if count == 1 else f"{count:,} children's ring files are"
    return [
        f"{what} missing: process {', '.join(pids)} recorded, but could make none "
        f"({', '.join(causes) or 'no cause is known'})"
    ]
