"""The records of many sources in one temporary file, in blocks small enough to hold one of each."""

from __future__ import annotations

import zlib
from array import array
from functools import lru_cache
from itertools import islice

from flightrec.base.scratch import Scratch
from flightrec.history.base import History, Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, RecordBlocks
from flightrec.history.model import Record, RecorderInfo
from flightrec.stores.merging.strands import recorders_by_process
from flightrec.stores.snapshot.blocks import BlockDecoder, BlockEncoder

#: A block of each source comes to about this many records, within these bounds for one block.
_HELD_RECORDS, _SMALLEST_BLOCK, _LARGEST_BLOCK = 64_000, 32, 512


class Spill:
    def __init__(self, sources: int) -> None:
        self._block_records = min(max(_HELD_RECORDS // sources, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        self._file = Scratch()
        self._recorders: list[RecorderInfo] = []
        self._decoder = BlockDecoder(self._recorders)
        self._block = lru_cache(maxsize=16)(self._read_block)

    def take_in(self, history: History) -> list[History]:
        """A history for each of its processes, which needs the source no longer."""
        first = len(self._recorders)
        encoder = BlockEncoder({each: n for n, each in enumerate(history.recorders, first)})
        self._recorders += history.recorders
        return [self._spilled(history, its, encoder) for its in recorders_by_process(history)]

    def _spilled(
        self, source: History, recorders: list[RecorderInfo], encoder: BlockEncoder
    ) -> History:
        offsets, last_orders = array("Q", [self._file.size]), array("Q")
        records = source.records(Window(recorders))
        while block := list(islice(records, self._block_records)):
            self._file.add(zlib.compress(encoder.encode(block), 1))
            offsets.append(self._file.size)
            last_orders.append(block[-1].order)
        blocks = RecordBlocks(recorders, last_orders, lambda n: self._block(*offsets[n : n + 2]))
        breaks = list(source.time_breaks()) if len(recorders) == len(source.recorders) else []
        described = EmptyHistory(recorders[0].process, source.notes, source.tweaks, breaks)
        return JoinedHistory(described, [blocks], {each: source.tally(each) for each in recorders})

    def _read_block(self, start: int, stop: int) -> list[Record]:
        packed = self._file.read(start, stop - start)
        return self._decoder.decode(zlib.decompress(packed))
