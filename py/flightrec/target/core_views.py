"""The chunks of a ring file that a core holds at other addresses: see native/store/core_views.h."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from flightrec.base.errors import UnreadableError
from flightrec.target import Memory, Region

_CHECK = 0x7765697665726F63
_HEAD_SIZE = 32


class CoreViews(Memory):
    """They are read by the addresses that the program used."""

    def __init__(self, core: Memory) -> None:
        self._core = core
        self._shifts = dict(sorted(_views(core)))

    def read(self, address: int, size: int) -> bytes:
        for chunk, shift in self._shifts.items():
            if chunk.start <= address and address + size <= chunk.end:
                return self._core.read(address + shift, size)
        return self._core.read(address, size)

    def regions(self) -> Sequence[Region]:
        return list(self._shifts)


def _views(core: Memory) -> Iterator[tuple[Region, int]]:
    """As much of each chunk as the core has, and how far from its own address that is."""
    for region in core.regions():
        with suppress(UnreadableError):
            head = b"" if region.writable else core.read(region.start, _HEAD_SIZE)
            for endian in "<>" if head else "":
                address, size, distance, check = struct.unpack(endian + "4Q", head)
                held = min(size, region.end - region.start - distance)
                if address ^ size ^ _CHECK == check and held > 0:
                    yield Region(address, address + held, True), region.start + distance - address
