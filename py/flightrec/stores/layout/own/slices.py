"""A stretch of a history as raw slots, with all that they refer to.

Nothing is decoded until someone wants the records, which is what lets a spool keep up.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.history.base import Records
from flightrec.history.model import Key, RecorderInfo
from flightrec.stores.layout.own.arguments import Arguments
from flightrec.stores.layout.own.clock import Clock, Segment
from flightrec.stores.layout.own.decoder import Decoder
from flightrec.stores.layout.own.lanes import Lane
from flightrec.stores.layout.own.ring_reader import Extent
from flightrec.stores.layout.own.sites import StoredSite
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tables import Tables
from flightrec.target import Memory, Region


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


def records_in(
    kept: Slice, abi: Abi, recorders: Mapping[int, RecorderInfo], note: Callable[[str], None]
) -> Records:
    lanes: dict[RecorderInfo, list[Lane]] = {}
    for piece in kept.pieces:
        slots = Slots(piece.slots, abi)
        if piece.shared:
            slots = slots.sorted_by_key(slots.field("state"))
        lane = Lane(slots, piece.copies, shared=piece.shared)
        lanes.setdefault(recorders[piece.recorder], []).append(lane)
    clock = Clock(lambda _: (list(kept.clock), True), note)
    arguments = Arguments(Tables(_Constants(kept.constants), abi, note))
    beside = [Lane(Slots(kept.neighbours, abi))]
    return Decoder(lanes, lanes.__getitem__, kept.sites.get, clock, arguments, note, beside)


class _Constants(Memory):
    """All that is left of the process's memory."""

    def __init__(self, strings: Mapping[int, bytes]) -> None:
        self._strings, self._starts = strings, sorted(strings)

    def read(self, address: int, size: int) -> bytes:
        index = bisect_right(self._starts, address) - 1
        start = self._starts[index] if index >= 0 else None
        if start is None or address - start >= len(self._strings[start]):
            raise UnreadableError(f"no string was kept at {address:#x}")
        return self._strings[start][address - start :][:size].ljust(size, b"\0")

    def regions(self) -> Sequence[Region]:
        return ()
