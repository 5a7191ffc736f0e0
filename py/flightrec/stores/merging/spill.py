"""Copies of many sources in one temporary file, in blocks small enough to hold one of each."""

from __future__ import annotations

import tempfile
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from flightrec.base.errors import FlightrecError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Record, RecorderInfo, Tally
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
        self.block = lru_cache(maxsize=16)(self._read_block)

    def copy(self, history: History) -> list[History]:
        """One copy for each of its processes."""
        first = len(self._recorders)
        encoder = BlockEncoder({each: n for n, each in enumerate(history.recorders, first)})
        self._recorders += history.recorders
        copies: list[History] = []
        for recorders in recorders_by_process(history):
            offsets, orders = array("Q", [self._size]), array("Q")
            records = history.records(Window(recorders))
            while block := list(islice(records, self._block_records)):
                self._append(zlib.compress(encoder.encode(block), 1))
                offsets.append(self._size)
                orders.append(block[-1].order)
            copies.append(_Copy(self, history, recorders, offsets, orders))
        return copies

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


class _Copy(History):
    def __init__(
        self,
        spill: Spill,
        source: History,
        recorders: list[RecorderInfo],
        offsets: array[int],
        last_orders: array[int],
    ) -> None:
        self.process, self.recorders = recorders[0].process, recorders
        self.tweaks, self.notes = source.tweaks, source.notes
        self._spill, self._offsets, self._last_orders = spill, offsets, last_orders
        self._tallies = {recorder: source.tally(recorder) for recorder in recorders}
        self._breaks = list(source.time_breaks()) if len(recorders) == len(source.recorders) else []

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        chosen, first, last = window
        start = bisect_left(self._last_orders, first[0]) if first else 0
        stop = bisect_left(self._last_orders, last[0] + 1) + 1 if last else len(self._last_orders)
        blocks = range(start, min(stop, len(self._last_orders)))
        for index in reversed(blocks) if reverse else blocks:
            records = self._spill.block(self._offsets[index], self._offsets[index + 1])
            if window != EVERYTHING:
                records = [
                    record
                    for record in records
                    if (first or record.key) <= record.key <= (last or record.key)
                    and (chosen is None or record.origin in chosen)
                ]
            yield from reversed(records) if reverse else records

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._tallies[recorder]

    def time_breaks(self) -> list[Key]:
        return self._breaks
