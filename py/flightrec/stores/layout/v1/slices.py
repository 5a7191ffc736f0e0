"""A stretch of a history as raw slots, with all that they refer to.

Nothing is decoded until someone wants the records, which is what lets a spool keep up. Then the
slots are laid out as a small memory, and the reader of cores reads that.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple, cast

from flightrec.base.errors import UnreadableError
from flightrec.history.model import Key, RecorderInfo
from flightrec.stores.layout.v1 import structs
from flightrec.stores.layout.v1.arguments import Arguments
from flightrec.stores.layout.v1.clock import Clock, Segment
from flightrec.stores.layout.v1.history import StoredHistory
from flightrec.stores.layout.v1.lanes import MOST_BYTES, Lane
from flightrec.stores.layout.v1.recorders import StoredRecorder
from flightrec.stores.layout.v1.sites import Sites, StoredSite
from flightrec.stores.layout.v1.structs import SLOT_SIZE, Abi
from flightrec.stores.layout.v1.tables import Tables
from flightrec.target import Memory, Region


class Extent(NamedTuple):
    """Bytes of a lane's byte ring, by their position since the lane began."""

    start: int
    data: bytes

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


class Piece(NamedTuple):
    """Slots of one lane, rising in order."""

    recorder: int  # which one, for the life of the process
    shared: bool
    records: int
    slots: bytes
    copies: Sequence[Extent]


class Slice(NamedTuple):
    """All the records that could be read between two keys."""

    first: Key
    last: Key
    pieces: Sequence[Piece]
    sites: Mapping[int, StoredSite]
    clock: Sequence[Segment]
    constants: Mapping[int, bytes]  # %+s strings, by address
    neighbours: bytes  # timed slots on either side, which place RECORD_FAST records


class _SliceMemory(Memory):
    label = "what was kept"

    def __init__(self, constants: Mapping[int, bytes]) -> None:
        self._constants = constants
        self._constant_starts = sorted(constants)
        self._starts: list[int] = []
        self._held: list[bytes] = []
        self._free = 1 << 32

    def place(self, extents: Sequence[Extent]) -> int:
        """Returns the address of position 0."""
        base, self._free = self._free, self._free + (1 << 32)
        for start, data in sorted(extents):
            if self._held and self._starts[-1] + len(self._held[-1]) == base + start:
                self._held[-1] += data
            else:
                self._starts.append(base + start)
                self._held.append(data)
        return base

    def read(self, address: int, size: int) -> bytes:
        index = bisect_right(self._starts, address) - 1
        offset = address - self._starts[index] if index >= 0 else -1
        if offset < 0 or offset + size > len(self._held[index]):
            raise UnreadableError(f"nothing was kept at {address:#x}")
        return self._held[index][offset : offset + size]

    def read_constant(self, address: int, size: int) -> bytes:
        index = bisect_right(self._constant_starts, address) - 1
        start = self._constant_starts[index] if index >= 0 else None
        if start is None or address - start >= len(self._constants[start]):
            raise UnreadableError(f"no string was kept at {address:#x}")
        return self._constants[start][address - start :][:size].ljust(size, b"\0")

    def regions(self) -> Sequence[Region]:
        return ()


class _KeptSites(Sites):
    def __init__(self, sites: Mapping[int, StoredSite]) -> None:
        self._kept = sites

    def numbered(self, number: int) -> StoredSite | None:
        return self._kept.get(number)


class SliceHistory(StoredHistory):
    """Gives a slice's records and rounds; it has no tallies or process of its own."""

    def __init__(
        self,
        kept: Slice,
        abi: Abi,
        recorders: Mapping[int, RecorderInfo],
        note: Callable[[str], None],
    ) -> None:
        self.memory = self._memory = _SliceMemory(kept.constants)
        self.abi = abi
        self._tell = note
        # Addresses in this memory are wide, whatever the target's were.
        self._tables = Tables(self.memory, abi._replace(word_size=8), note)
        lanes: dict[RecorderInfo, list[Lane]] = {}
        for piece in kept.pieces:
            lanes.setdefault(recorders[piece.recorder], []).append(self._lane(piece))
        self._stored = {
            info: cast(StoredRecorder, SimpleNamespace(lanes=its)) for info, its in lanes.items()
        }
        self.recorders = list(lanes)
        self._edges = [self._lane(Piece(0, False, 0, kept.neighbours, ()))]
        self._clock = Clock(self._tables, self._clock_table(kept.clock))
        self._sites = _KeptSites(kept.sites)
        self._arguments = Arguments(self._tables)

    def note(self, text: str) -> None:
        self._tell(text)

    def _owned_lanes(self) -> list[Lane]:
        return super()._owned_lanes() + self._edges

    def _lane(self, piece: Piece) -> Lane:
        count = len(piece.slots) // SLOT_SIZE
        header = SimpleNamespace(
            shared=piece.shared,
            capacity=count + structs.MAX_PARTS + 1,
            head=count,
            spent=0,
            slots=self._memory.place([Extent(0, piece.slots)]),
            # The largest ring, so that what was kept counts as intact.
            byte_capacity=MOST_BYTES,
            bytes_head=max((each.stop for each in piece.copies), default=0),
            bytes=self._memory.place([part for each in piece.copies for part in _wrapped(each)]),
        )
        return Lane(self._tables, 0, header)

    def _clock_table(self, segments: Sequence[Segment]) -> int:
        shape = struct.Struct(self.abi.endian + "QQqqQQ")
        address = self._memory.place([Extent(0, b"".join(shape.pack(*s) for s in segments))])
        level = struct.pack(self.abi.endian + "QQQ", address, len(segments) + 1, len(segments))
        return self._memory.place([Extent(0, level)])


def _wrapped(extent: Extent) -> list[Extent]:
    start = extent.start % MOST_BYTES
    room = MOST_BYTES - start
    parts = Extent(start, extent.data[:room]), Extent(0, extent.data[room:])
    return [part for part in parts if part.data]
