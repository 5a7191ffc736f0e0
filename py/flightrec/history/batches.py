"""Records in bulk. Python is fast only where one call handles a whole column of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice, repeat
from operator import itemgetter
from typing import Any

from flightrec.base.values import Kind, Value
from flightrec.history.model import Key, Record, RecorderInfo, Site

Column = Sequence[Any]

#: Whoever wants one record should not wait for many, so rounds start small.
_FIRST_ROUND, _USUAL_ROUND, _LARGEST_ROUND = 16, 1 << 12, 1 << 16
#: A batch has a cost of its own, so rounds grow beyond the usual until their batches are this long.
_GOOD_BATCH = 16
#: About the most characters that formats may add to one round's messages.
_MOST_PADDING = 1 << 23


def picker(rows: Sequence[int]) -> Callable[[Column], Column]:
    """What takes these rows, of which there is at least one, out of a column."""
    return itemgetter(*rows) if len(rows) > 1 else lambda column: [column[rows[0]]]


def is_constant(column: Column) -> bool:
    return column[0] == column[-1] and column.count(column[0]) == len(column)


class Batch(ABC):
    """One or more records of one recorder and one site. A column is read when first wanted."""

    #: The C types of the arguments, where all records are known to have the same.
    kinds: Sequence[Kind] = ()
    #: Each record's place in its round, where its key does not tell.
    places: Sequence[int] | None = None

    def __init__(self, origin: RecorderInfo, site: Site, count: int) -> None:
        self.origin, self.site, self.count = origin, site, count
        self._columns: dict[str, Column] = {}

    @abstractmethod
    def read(self, field: str) -> Column:
        """A field of `Record`, for each record; but for "args", a column for each argument."""

    def column(self, field: str) -> Column:
        found = self._columns.get(field)
        if found is None:
            found = self._columns[field] = self.read(field)
        return found

    @property
    def orders(self) -> Sequence[int]:
        return self.column("order")

    @property
    def suborders(self) -> Sequence[int] | None:
        """None if all are 0."""
        return self.unless_zero("suborder")

    @property
    def elapsed_ns(self) -> Sequence[int]:
        return self.column("elapsed_ns")

    @property
    def args(self) -> Sequence[Sequence[Value]]:
        return self.column("args")

    def unless_zero(self, field: str) -> Sequence[int] | None:
        column = self.column(field)
        return column if column[0] or not is_constant(column) else None

    def elapsed_range(self) -> tuple[int, int]:
        """The least and the most of `elapsed_ns`."""
        return min(self.elapsed_ns), max(self.elapsed_ns)

    def elapsed_in(self, unit_ns: int, plus: int) -> Sequence[int]:
        """The elapsed times in whole units, with a number added."""
        return [each // unit_ns + plus for each in self.elapsed_ns]

    def padding(self) -> int:
        """See `Format.padding`."""
        return self.site.parsed.padding(lambda: self.args)

    def template(self, escape: Callable[[str], str]) -> tuple[str, list[Column]]:
        """See `Format.template`."""
        parsed = self.site.parsed
        errors = self.column("error") if parsed.uses_errno else ()
        return parsed.template(self.args, escape, kinds=self.kinds, errors=errors)

    def messages(self) -> list[str]:
        """Each record's `message`."""
        template, fields = self.template(str)
        return list(map(template.__mod__, zip(*fields))) if fields else [template % ()] * self.count

    def records(self) -> Sequence[Record]:
        given: dict[str, Iterable[Any]] = {
            "origin": repeat(self.origin),
            "site": repeat(self.site),
            "args": zip(*self.args) if self.args else repeat(()),
        }
        rows = zip(*[given.get(field) or self.column(field) for field in Record._fields])
        return list(map(tuple.__new__, repeat(Record), rows))

    def picked(self, rows: Sequence[int]) -> Batch:
        """Some of its records, by their rising indices."""
        pick = picker(rows)

        def read(field: str) -> Column:
            return list(map(pick, self.args)) if field == "args" else pick(self.column(field))

        return ColumnBatch(self.origin, self.site, len(rows), read, self._places_of(rows))

    def _places_of(self, rows: Sequence[int]) -> Sequence[int] | None:
        return self.places and picker(rows)(self.places)

    def keys(self) -> Iterator[Key]:
        return zip(self.orders, self.column("suborder"))


class ColumnBatch(Batch):
    """A batch whose columns a function gives."""

    def __init__(
        self,
        origin: RecorderInfo,
        site: Site,
        count: int,
        read: Callable[[str], Column],
        places: Sequence[int] | None = None,
    ) -> None:
        super().__init__(origin, site, count)
        self._read, self.places = read, places

    def read(self, field: str) -> Column:
        return self._read(field)


class _RecordBatch(Batch):
    """It gives back the very records, since a merged history's have keys of their own."""

    def __init__(self, records: Sequence[Record], places: Sequence[int] | None) -> None:
        super().__init__(records[0].origin, records[0].site, len(records))
        self._records, self.places = records, places

    def read(self, field: str) -> Column:
        self._columns.update(zip(Record._fields, zip(*self._records)))
        self._columns["args"] = list(zip(*self._columns["args"]))
        return self._columns[field]

    def records(self) -> Sequence[Record]:
        return self._records

    def picked(self, rows: Sequence[int]) -> Batch:
        return _RecordBatch(picker(rows)(self._records), self._places_of(rows))


class Round:
    """Batches whose records, taken together, are one stretch of a history."""

    def __init__(self, batches: Sequence[Batch], records: Sequence[Record] = ()) -> None:
        """Give the `records` if they are at hand."""
        self.batches, self._records = batches, records
        self._starts = [0, *accumulate([batch.count for batch in batches])]
        self.count = self._starts[-1]

    @cached_property
    def sequence(self) -> Sequence[int]:
        """The records in order, as indices into the batches laid end to end."""
        batches = self.batches
        keys: Column
        if batches[0].places:
            keys = _joined(batch.places or () for batch in batches)
        elif any(batch.suborders for batch in batches):
            keys = _joined(batch.keys() for batch in batches)
        else:
            keys = _joined(batch.orders for batch in batches)
        return sorted(range(self.count), key=keys.__getitem__)

    def in_order(self, column_of: Callable[[Batch], Iterable[Any]]) -> Column:
        """A value for each record, from a column for each batch."""
        values = _joined(map(column_of, self.batches))
        return values if len(self.batches) == 1 else picker(self.sequence)(values)

    def records(self) -> Sequence[Record]:
        return self._records or self.in_order(lambda batch: batch.records())

    def locate(self, place: int) -> tuple[Batch, int]:
        """The batch and the row of `records()[place]`."""
        return self.batch_at(self.sequence[place] if len(self.batches) > 1 else place)

    def batch_at(self, index: int) -> tuple[Batch, int]:
        """The batch and the row of an index into the batches laid end to end."""
        number = bisect_right(self._starts, index) - 1
        return self.batches[number], index - self._starts[number]

    def record(self, place: int) -> Record:
        """As `records()[place]`, without making the others."""
        batch, row = self.locate(place)
        return batch.picked([row]).records()[0]

    def picked(self, rows_of: Callable[[Batch], Sequence[int]]) -> Round:
        """The rows that a function chooses in each batch. It may have no records."""
        return Round(
            [
                batch if len(rows) == batch.count else batch.picked(rows)
                for batch in self.batches
                if (rows := rows_of(batch))
            ]
        )

    def printable_parts(self, *, reverse: bool = False) -> Iterable[Round]:
        """Itself, or smaller rounds if its messages would fill the memory."""
        paddings = [batch.padding() for batch in self.batches]
        if sum(each * batch.count for each, batch in zip(paddings, self.batches)) <= _MOST_PADDING:
            return [self]
        most = max(_MOST_PADDING // max(paddings), 1)
        return rounds_of(records_of([self], reverse=reverse), most, reverse=reverse)


def rounds_of(
    records: Iterable[Record], most: int = _LARGEST_ROUND, *, reverse: bool = False
) -> Iterator[Round]:
    """Any records as rounds, which keep their sequence. With `reverse` they come newest first."""
    remaining, size = iter(records), min(_FIRST_ROUND, most)
    while block := list(islice(remaining, size)):
        if reverse:
            block.reverse()
        alike: dict[object, list[int]] = {}
        for place, record in enumerate(block):
            alike.setdefault((record.origin, record.site, len(record.args)), []).append(place)
        yield Round([_RecordBatch(picker(rows)(block), rows) for rows in alike.values()], block)
        size = min(4 * size, max(_USUAL_ROUND, _GOOD_BATCH * len(alike)), most)


def records_of(rounds: Iterable[Round], *, reverse: bool = False) -> Iterator[Record]:
    return chain.from_iterable(each.records()[:: -1 if reverse else 1] for each in rounds)


def _joined(columns: Iterable[Iterable[Any]]) -> list[Any]:
    whole: list[Any] = []
    for column in columns:
        whole += column
    return whole
