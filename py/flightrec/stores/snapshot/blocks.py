"""A block of records as bytes. It holds its own sites, and names recorders by number."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from flightrec.base.shapes import Maybe, malformed, split_outline
from flightrec.base.values import Value
from flightrec.history.batches import Batch, Column, ColumnBatch, Round, picker
from flightrec.history.model import Extras, Key, Record, RecorderInfo, Site
from flightrec.stores.snapshot.columns import ColumnReader, ColumnWriter, interleave
from flightrec.stores.snapshot.description import pack_site, unpack_site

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
_OUTLINE = {
    **dict.fromkeys(_NUMBERS, list),
    "count": range(1, MOST_BLOCK_RECORDS + 1),
    "shape": list,
    "extras": Maybe([Maybe(([int], [(int, int)]))]),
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
        self._sites: dict[Site, tuple[int, list[Any]]] = {}
        self._redact = redact

    def encode(self, records: Sequence[Record]) -> bytes:
        """One to MOST_BLOCK_RECORDS records, in any order, which is kept."""
        fields = dict(zip(Record._fields, zip(*records)))
        shapes = list(zip(fields["origin"], fields["site"], map(len, fields["args"])))
        numbers = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
        tags = list(map(numbers.__getitem__, shapes))
        rows = _split(tags, fields["args"], len(numbers))

        writer = ColumnWriter(redact=self._redact)
        outline: dict[str, Any] = {name: writer.numbers(fields[name]) for name in _NUMBERS}
        outline["count"] = len(records)
        outline["shape"] = writer.numbers(tags)
        outline["shapes"] = [
            [
                self._recorder_numbers[recorder],
                *self._numbered(site),
                [writer.values(column) for column in zip(*arguments)],
            ]
            for (recorder, site, _), arguments in zip(numbers, rows)
        ]
        if fields["extras"].count(None) < len(records):
            outline["extras"] = fields["extras"]
        return json.dumps(outline, separators=(",", ":")).encode() + b"\n" + writer.data

    def _numbered(self, site: Site) -> tuple[int, list[Any]]:
        if site not in self._sites:
            self._sites[site] = len(self._sites), pack_site(site)
        return self._sites[site]


class Shape(NamedTuple):
    """A block's records of one recorder, site and number of arguments."""

    origin: RecorderInfo
    site: Site
    args: list[list[Value]]  # a column for each argument


class Block(NamedTuple):
    """Unpacked columns. `tags` gives each record's place in `shapes`."""

    numbers: dict[str, list[Any]]
    tags: list[int]
    shapes: list[Shape]
    extras: list[Extras | None] | None

    def places_between(self, first_order: int, last_order: int) -> range | None:
        """None if its order numbers do not rise, as in a saved timeline."""
        orders = self.numbers["order"]
        if orders != sorted(orders):
            return None
        return range(bisect_left(orders, first_order), bisect_right(orders, last_order))

    def records(self, start: int = 0, stop: int | None = None) -> list[Record]:
        origins, sites, columns = zip(*self.shapes)
        tags, skipped = self.tags[start:stop], Counter(self.tags[:start])
        args = [
            zip(*(column[skipped[tag] :] for column in its)) if its else repeat(())
            for tag, its in enumerate(columns)
        ]
        fields: dict[str, Any] = {
            **{name: column[start:stop] for name, column in self.numbers.items()},
            "origin": map(origins.__getitem__, tags),
            "site": map(sites.__getitem__, tags),
            "args": interleave(tags, args),
            "extras": self.extras[start:stop] if self.extras else repeat(None),
        }
        rows = zip(*(fields[name] for name in Record._fields))
        return list(map(tuple.__new__, repeat(Record), rows))

    def round(self) -> Round:
        places = _split(self.tags, range(len(self.tags)), len(self.shapes))
        return Round(list(map(self._batch, self.shapes, places)))

    def _batch(self, shape: Shape, places: Sequence[int]) -> Batch:
        pick = picker(places)

        def read(field: str) -> Column:
            if field == "args":
                return shape.args
            column = self.extras if field == "extras" else self.numbers[field]
            return pick(column) if column else [None] * len(places)

        return ColumnBatch(shape.origin, shape.site, len(places), read, places)


class BlockDecoder:
    """Unpacks blocks. A site that several blocks hold becomes one object."""

    def __init__(self, recorders: Sequence[RecorderInfo]) -> None:
        self._recorders = recorders
        self._sites: dict[tuple[int, str], Site] = {}

    def decode(self, data: bytes) -> list[Record]:
        """The block's records; UnreadableError if it is malformed."""
        return self.unpack(data).records()

    def unpack(self, data: bytes) -> Block:
        shape = (range(len(self._recorders)), int, list, list)
        outline, start = split_outline(data, {**_OUTLINE, "shapes": [shape]})
        count, reader = outline["count"], ColumnReader(data, start)
        numbers = {
            name: reader.numbers(outline[name], count, optional=optional)
            for name, optional in _NUMBERS.items()
        }
        tags = reader.numbers(outline["shape"], count)
        counts = Counter(tags)
        if counts.keys() != set(range(len(outline["shapes"]))):
            raise malformed("its records and its shapes do not agree")
        shapes = []
        for tag, (recorder, number, site, columns) in enumerate(outline["shapes"]):
            if len(columns) > _MOST_ARGUMENTS:
                raise malformed("a record has too many arguments")
            args = [reader.values(column, counts[tag]) for column in columns]
            shapes.append(Shape(self._recorders[recorder], self._site(number, site), args))
        extras = list(map(_extras, outline["extras"])) if outline.get("extras") else None
        if extras is not None and len(extras) != count:
            raise malformed("a column has the wrong length")
        return Block(numbers, tags, shapes, extras)

    def _site(self, number: int, fields: Sequence[Any]) -> Site:
        key = (number, repr(fields))
        if key not in self._sites:
            self._sites[key] = unpack_site(fields)
        return self._sites[key]


def _extras(stored: Any) -> Extras | None:
    if stored is None:
        return None
    stack, counters = stored
    return Extras(tuple(stack), tuple(map(tuple, counters)))


def _split(tags: Sequence[int], column: Sequence[Any], count: int) -> list[list[Any]]:
    """Undoes `interleave`."""
    if count == 1:
        return [list(column)]
    parts: list[list[Any]] = [[] for _ in range(count)]
    for tag, item in zip(tags, column):
        parts[tag].append(item)
    return parts
