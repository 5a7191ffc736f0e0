"""Writes a snapshot a block at a time, so that it appears whole or not at all."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, BinaryIO

from flightrec.base.files import replacing
from flightrec.history.base import History
from flightrec.history.model import Record, Tally
from flightrec.stores.layout.own.schedule import ARGUMENTS
from flightrec.stores.snapshot import description, frames
from flightrec.stores.snapshot.blocks import (
    BLOCK_RECORDS,
    MOST_BLOCK_RECORDS,
    BlockEncoder,
    summarise,
)

#: A block of long strings that comes to more than this is split.
_BLOCK_BYTES = 1 << 24
#: Each statement in a block is described and packed apart, so blocks grow to this many of each.
_RECORDS_PER_STATEMENT = 32
_PRIVATE_ATTACHMENTS = (ARGUMENTS, "stdout", "stderr")


def write_snapshot(
    path: str | os.PathLike[str],
    history: History,
    records: Iterable[Record] | None = None,
    names: Mapping[str, Sequence[str]] | None = None,
    redact: bool = False,
    inputs: Iterable[str] = (),
    attachments: Mapping[str, bytes] | None = None,
) -> int:
    """Save `history`, and return how many records that was.

    `records` replaces its records: they are kept in the order given, and their recorders must be
    among `history.recorders`. `names` gives argument names by recorder name. `redact` leaves out
    strings and blobs. None of the files `inputs` is ever replaced. `attachments` are added to the
    history's own.
    """
    with replacing(os.fspath(path), inputs) as temporary, open(temporary, "ab") as file:
        is_ours = temporary != os.fspath(path) and os.path.isfile(temporary)
        if is_ours:
            os.fchmod(file.fileno(), 0o600)  # like a core, it holds the program's strings
        writer = _Writer(file, history, names or {}, redact)
        source = iter(history.records() if records is None else records)
        while block := _next_block(source):
            writer.add(block)
        writer.finish({**history.attachments(), **(attachments or {})})
        if is_ours:
            file.flush()
            os.fsync(file.fileno())
    return writer.count


def _next_block(source: Iterator[Record]) -> list[Record]:
    block = list(islice(source, BLOCK_RECORDS))
    statements = len(set(map(attrgetter("origin", "site"), block)))
    if len(block) > _RECORDS_PER_STATEMENT:
        wanted = min(_RECORDS_PER_STATEMENT * statements, MOST_BLOCK_RECORDS)
        block += islice(source, max(wanted - len(block), 0))
    return block


class _Writer:
    def __init__(
        self, file: BinaryIO, history: History, names: Mapping[str, Sequence[str]], redact: bool
    ) -> None:
        self.count = 0
        self._file = file
        self._history = history
        self._names = names
        self._redact = redact
        self._numbers = {recorder: number for number, recorder in enumerate(history.recorders)}
        self._encoder = BlockEncoder(self._numbers, redact=redact)
        self._index: list[Any] = []
        self._counts: Counter[int] = Counter()
        self._offset = file.write(frames.HEADER)
        self._write_json(frames.OPENING, self._description())

    def add(self, records: Sequence[Record]) -> None:
        data = self._encoder.encode(records)
        if len(data) > _BLOCK_BYTES and len(records) > 1:
            self.add(records[: len(records) // 2])
            self.add(records[len(records) // 2 :])
            return
        first, last, counts = summarise(records, self._numbers)
        self._index.append([self._offset, first, last, list(counts.items())])
        self._offset += self._file.write(frames.pack_frame(frames.BLOCK, data))
        self.count += len(records)
        self._counts.update(counts)

    def finish(self, attachments: Mapping[str, bytes]) -> None:
        history, closing_offset = self._history, self._offset
        private = _PRIVATE_ATTACHMENTS if self._redact else ()
        kept = {name: data for name, data in attachments.items() if name not in private}
        closing = {
            "index": self._index,
            "tallies": self._tallies(),
            "time_breaks": list(history.time_breaks()),
            "attachments": description.pack_attachments(kept),
        }
        # Described again, and last: reading has added notes and perhaps names of threads.
        self._write_json(frames.CLOSING, {**closing, **self._description()})
        self._file.write(frames.pack_trailer(closing_offset))

    def _tallies(self) -> list[Tally]:
        """What was not selected, or could not be read, is lost to whoever reads this file.

        In a timeline, one recorder may have counted the records that its twin gave.
        """
        tallies = list(map(self._history.tally, self._numbers))
        left_out = sum(tally.kept for tally in tallies) - self.count
        if left_out <= 0:
            return tallies
        for number, tally in enumerate(tallies):
            kept = self._counts[number]
            lost = min(max(tally.kept - kept, 0), left_out)
            left_out -= lost
            written = tally.written - tally.kept + kept + lost
            tallies[number] = tally._replace(written=written, kept=kept)
        return tallies

    def _description(self) -> dict[str, Any]:
        history = self._history
        processes = dict.fromkeys([history.process, *(each.process for each in self._numbers)])
        numbers = {process: number for number, process in enumerate(processes)}
        return {
            "processes": [description.pack_process(process) for process in processes],
            "recorders": [
                description.pack_recorder(
                    each, numbers[each.process], self._names.get(each.name, each.argument_names)
                )
                for each in self._numbers
            ],
            "tweaks": [description.pack_tweak(tweak) for tweak in history.tweaks],
            "notes": list(history.notes),
            "redacted": self._redact,
            "merged": history.merged,
        }

    def _write_json(self, kind: bytes, value: object) -> None:
        self._offset += self._file.write(frames.pack_json_frame(kind, value))
