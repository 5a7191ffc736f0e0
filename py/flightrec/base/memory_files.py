"""Files that are held in memory and have no name."""

from __future__ import annotations

import os

_MFD_CLOEXEC = 1


def create_in_memory(label: str) -> int:
    """Its descriptor. conda's Python is built for an old glibc, and lacks `os.memfd_create`."""
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(label.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
