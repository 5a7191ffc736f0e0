"""The records of many sources in one temporary file, in blocks small enough to hold one of each."""

from __future__ import annotations

import tempfile
import zlib
from array import array
from functools import lru_cache
from itertools import islice

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History, Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, RecordBlocks
from flightrec.history.model import Record, RecorderInfo
from flightrec.stores.merging.strands import recorders_by_process
from flightrec.stores.snapshot.blocks import BlockDecoder, BlockEncoder
from flightrec.target.files import read_exactly

#: A block of each source comes to about this many records, within these bounds for one block.
_HELD_RECORDS, _SMALLEST_BLOCK, _LARGEST_BLOCK = 64_000, 32, 512


class Spill:
    """The file has no name, so it goes when this process does."""

    def __init__(self, sources: int) -> None:
        self._block_records = min(max(_HELD_RECORDS // sources, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        self._file = tempfile.TemporaryFile(prefix="flightrec-", buffering=0)  # noqa: SIM115
        self._size = 0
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
        offsets, last_orders = array("Q", [self._size]), array("Q")
        records = source.records(Window(recorders))
        while block := list(islice(records, self._block_records)):
            self._append(zlib.compress(encoder.encode(block), 1))
            offsets.append(self._size)
            last_orders.append(block[-1].order)
        blocks = RecordBlocks(recorders, last_orders, lambda n: self._block(*offsets[n : n + 2]))
        breaks = list(source.time_breaks()) if len(recorders) == len(source.recorders) else []
        described = EmptyHistory(recorders[0].process, source.notes, source.tweaks, breaks)
        return JoinedHistory(described, [blocks], {each: source.tally(each) for each in recorders})

    def _append(self, data: bytes) -> None:
        try:
            self._size += len(data)
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._size = self._file.tell()
            raise FlightrecError(
                f"cannot write a temporary file: {error.strerror}; set TMPDIR to a larger disk"
            ) from None

    def _read_block(self, start: int, stop: int) -> list[Record]:
        packed = read_exactly(self._file.fileno(), start, stop - start)
        return self._decoder.decode(zlib.decompress(packed))
