"""A block of records as bytes. It holds its own sites, and names recorders by number."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from flightrec.errors import UnreadableError
from flightrec.history.model import Extras, Key, Record, RecorderInfo, Site
from flightrec.snapshot.columns import ColumnReader, ColumnWriter, interleave
from flightrec.snapshot.description import pack_site, unpack_site
from flightrec.snapshot.frames import MALFORMED

#: Small enough that a tail unpacks little, large enough that a block's own cost vanishes.
BLOCK_RECORDS = 8192
MOST_BLOCK_RECORDS = 1 << 16
_MOST_ARGUMENTS = 64

#: The numeric fields of a record, and whether each may be None.
_NUMBERS = {
    "order": False,
    "suborder": False,
    "time_ns": True,
    "elapsed_ns": False,
    "uncertainty_ns": True,
    "thread": True,
    "depth": False,
    "error": False,
    "ticks": True,
}


class Summary(NamedTuple):
    """What the index says of a block, so that most blocks need no unpacking."""

    first: Key
    last: Key
    counts: dict[int, int]  # records, by recorder number


def summarise(records: Sequence[Record], recorder_numbers: Mapping[RecorderInfo, int]) -> Summary:
    keys = [record[:2] for record in records]
    counts = Counter([record.origin for record in records])
    return Summary(min(keys), max(keys), {recorder_numbers[r]: n for r, n in counts.items()})


class BlockEncoder:
    """Packs blocks. `redact` leaves out strings and blobs."""

    def __init__(self, recorder_numbers: Mapping[RecorderInfo, int], *, redact: bool = False):
        self._recorder_numbers = recorder_numbers
        self._site_numbers: dict[Site, int] = {}
        self._redact = redact

    def encode(self, records: Sequence[Record]) -> bytes:
        """One to MOST_BLOCK_RECORDS records, in any order, which is kept."""
        fields = dict(zip(Record._fields, zip(*records)))
        shapes = list(zip(fields["origin"], fields["site"], map(len, fields["args"])))
        numbers = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
        tags = list(map(numbers.__getitem__, shapes))
        rows: list[list[Any]] = [[] for _ in numbers]
        for tag, args in zip(tags, fields["args"]):
            rows[tag].append(args)

        writer = ColumnWriter(redact=self._redact)
        outline: dict[str, Any] = {name: writer.numbers(fields[name]) for name in _NUMBERS}
        outline["count"] = len(records)
        outline["shape"] = writer.numbers(tags)
        outline["shapes"] = [
            [
                self._recorder_numbers[recorder],
                self._site_numbers.setdefault(site, len(self._site_numbers)),
                pack_site(site),
                [writer.values(column) for column in zip(*arguments)],
            ]
            for (recorder, site, _), arguments in zip(numbers, rows)
        ]
        if fields["extras"].count(None) < len(records):
            outline["extras"] = fields["extras"]
        return json.dumps(outline, separators=(",", ":")).encode() + b"\n" + writer.data


class BlockDecoder:
    """Unpacks blocks. A site that several blocks hold becomes one object."""

    def __init__(self, recorders: Sequence[RecorderInfo]) -> None:
        self._recorders = recorders
        self._sites: dict[tuple[Any, ...], Site] = {}

    def decode(self, data: bytes) -> list[Record]:
        """The block's records; UnreadableError if it is malformed."""
        try:
            return self._decode(data)
        except MALFORMED as error:
            raise UnreadableError(f"it is malformed ({error})") from None

    def _decode(self, data: bytes) -> list[Record]:
        end = data.index(b"\n")
        outline = json.loads(data[:end])
        count = outline["count"]
        if not 0 < count <= MOST_BLOCK_RECORDS:
            raise ValueError("its count is absurd")
        reader = ColumnReader(data, end + 1)
        fields: dict[str, Any] = {
            name: reader.numbers(outline[name], count, optional=optional)
            for name, optional in _NUMBERS.items()
        }
        tags = reader.numbers(outline["shape"], count)
        counts = Counter(tags)
        recorders, sites, rows = [], [], []
        for tag, (recorder, number, site, columns) in enumerate(outline["shapes"]):
            if len(columns) > _MOST_ARGUMENTS:
                raise ValueError("a record has too many arguments")
            recorders.append(self._recorders[recorder])
            sites.append(self._site(number, site))
            values = [reader.values(column, counts[tag]) for column in columns]
            rows.append(zip(*values) if values else repeat(()))
        fields["origin"] = map(recorders.__getitem__, tags)
        fields["site"] = map(sites.__getitem__, tags)
        fields["args"] = interleave(tags, rows)
        fields["extras"] = map(_extras, outline["extras"]) if "extras" in outline else repeat(None)
        whole = zip(*(fields[name] for name in Record._fields))
        records: list[Record] = list(map(tuple.__new__, repeat(Record), whole))
        if len(records) != count:
            raise ValueError("a column is short")
        return records

    def _site(self, number: int, fields: Sequence[Any]) -> Site:
        key = (number, *fields)
        if key not in self._sites:
            self._sites[key] = unpack_site(fields)
        return self._sites[key]


def _extras(stored: Any) -> Extras | None:
    if stored is None:
        return None
    stack, counters = stored
    return Extras(tuple(map(int, stack)), tuple((int(n), int(value)) for n, value in counters))
