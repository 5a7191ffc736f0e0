"""A slice as compressed bytes. Slots stay raw, so that writing costs little for each record."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterator
from typing import Any

from flightrec.base.shapes import SIGNED, UNSIGNED, Maybe, malformed, split_outline
from flightrec.base.values import Kind, TypeSpelling, origin_of
from flightrec.history.model import Key
from flightrec.stores.layout.own.clock import Segment
from flightrec.stores.layout.own.ring_reader import Extent
from flightrec.stores.layout.own.sites import StoredSite
from flightrec.stores.layout.own.slices import Piece, Slice
from flightrec.stores.layout.own.structs import MAX_ARGS, SLOT_SIZE
from flightrec.stores.snapshot.columns import TYPE_ORIGIN
from flightrec.stores.snapshot.description import pack_site, unpack_site
from flightrec.target.unpacker import DamageError, unpack_block

_OUTLINE = {
    "pieces": [(int, object, UNSIGNED, UNSIGNED, [(UNSIGNED, UNSIGNED)])],
    "sites": [(UNSIGNED, list, [range(len(Kind))], UNSIGNED, UNSIGNED, object, [(UNSIGNED, str)])],
    "clock": [(UNSIGNED, UNSIGNED, SIGNED, SIGNED, UNSIGNED, UNSIGNED)],
    "constants": [(UNSIGNED, UNSIGNED)],
    "neighbours": UNSIGNED,
    "type_origins": Maybe([(UNSIGNED, [TYPE_ORIGIN])]),
}


def pack_block(kept: Slice) -> bytes:
    import zstandard

    outline = {
        "pieces": [
            [
                piece.recorder,
                piece.shared,
                piece.records,
                len(piece.slots) // SLOT_SIZE,
                [[each.start, len(each.data)] for each in piece.copies],
            ]
            for piece in kept.pieces
        ],
        "sites": [
            [
                *(number, pack_site(stored.site), stored.kinds, stored.copied, stored.wide),
                *(stored.uses_errno, list(stored.blob_types.items())),
            ]
            for number, stored in kept.sites.items()
        ],
        "type_origins": [
            [number, [origin_of(name) for name in stored.blob_types.values()]]
            for number, stored in kept.sites.items()
            if stored.blob_types
        ],
        "clock": kept.clock,
        "constants": [[address, len(text)] for address, text in kept.constants.items()],
        "neighbours": len(kept.neighbours),
    }
    parts = [json.dumps(outline, separators=(",", ":")).encode(), b"\n"]
    for piece in kept.pieces:
        parts += _planes(piece.slots)
        parts += [each.data for each in piece.copies]
    parts += [*kept.constants.values(), kept.neighbours]
    return zstandard.ZstdCompressor(level=1).compress(b"".join(parts))


def _planes(slots: bytes) -> Iterator[bytes]:
    """The first byte of every slot, then the second: most of these planes are long runs."""
    words, count = array("Q", slots), len(slots) // SLOT_SIZE
    for index in range(SLOT_SIZE // 8):  # a word at a time stays in the cache, and may be constant
        column = words[index :: SLOT_SIZE // 8].tobytes()
        is_constant = column == column[:8] * count
        for at in range(8):
            yield column[at : at + 1] * count if is_constant else column[at::8]


class BlockReader:
    """A site that several blocks hold becomes one object."""

    def __init__(self) -> None:
        self._sites: dict[str, StoredSite] = {}
        self._data = memoryview(b"")

    def unpack(self, packed: bytes, first: Key, last: Key) -> Slice:
        try:
            return self._unpack(unpack_block(packed), first, last)
        except DamageError as error:
            raise malformed(str(error)) from None
        finally:
            self._data = memoryview(b"")

    def _unpack(self, data: bytes, first: Key, last: Key) -> Slice:
        outline, start = split_outline(data, _OUTLINE)
        self._data = memoryview(data)[start:]
        pieces = []
        for recorder, shared, records, count, copies in outline["pieces"]:
            planes, slots = self._take(count * SLOT_SIZE), bytearray(count * SLOT_SIZE)
            for plane in range(SLOT_SIZE):
                slots[plane::SLOT_SIZE] = planes[plane * count : (plane + 1) * count]
            extents = [Extent(at, self._take(size)) for at, size in copies]
            pieces.append(Piece(recorder, bool(shared), records, bytes(slots), extents))
        origins = dict(outline.get("type_origins") or ())
        sites = {
            stored[0]: self._site(stored, origins.get(stored[0], [()] * MAX_ARGS))
            for stored in outline["sites"]
        }
        clock = list(map(Segment._make, outline["clock"]))
        constants = {address: self._take(size) for address, size in outline["constants"]}
        return Slice(
            first, last, pieces, sites, clock, constants, self._take(outline["neighbours"])
        )

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data):
            raise malformed("it is short")
        taken, self._data = self._data[:size], self._data[size:]
        return bytes(taken)

    def _site(self, stored: list[Any], origins: list[Any]) -> StoredSite:
        key = repr((stored, origins))
        if key not in self._sites:
            _, site, kinds, copied, wide, uses_errno, blob_types = stored
            self._sites[key] = StoredSite(
                unpack_site(site),
                tuple(map(Kind, kinds[:MAX_ARGS])),
                copied,
                wide,
                bool(uses_errno),
                {
                    index: TypeSpelling.of(name, *origin)
                    for (index, name), origin in zip(blob_types, origins)
                },
            )
        return self._sites[key]
