"""Finding the record whose message occurs in a log line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from heapq import merge
from itertools import chain, islice, takewhile
from typing import Any

from flightrec.base.escaping import escape
from flightrec.base.times.stamps import Interval
from flightrec.base.times.units import SECOND
from flightrec.history.base import History, Window
from flightrec.history.batches import Batch
from flightrec.history.model import Record, Site
from flightrec.history.numbers import key_after
from flightrec.history.placing import Place

#: Wraps a long pass, to show progress.
Watch = Callable[[Iterator[Batch]], Iterator[Batch]]

#: A logger reads the clock before or after the record. This far from its time is still near...
NEAR = 2 * SECOND
#: ...in up to this many records to each side.
_NEAR_RECORDS = 4000
#: After a match, this many more records may offer a longer message.
_PATIENCE = 1000
#: An interval with this many records is searched by columns.
_MANY = 4000


class MessageFinder:
    """Tests records against one line. A format's own words rule most out unformatted."""

    def __init__(self, line: str) -> None:
        self._line = _plain(line)
        self._possible: dict[Site, bool] = {}

    def best(self, records: Iterable[Record]) -> Record | None:
        """The first of the records with the longest message that occurs in the line."""
        best, longest, since = None, 0, 0
        for record in records:
            length = self._length_of(record.message) if self._is_possible(record.site) else 0
            if length > longest:
                best, longest, since = record, length, 0
            elif best and (since := since + 1) > _PATIENCE:
                break
        return best

    def best_near(self, place: Place, watch: Watch = iter) -> Record | None:
        """The best in the place's interval, or else close to it."""
        interval, stretch = place

        def distance(record: Record) -> int:
            return interval.distance(stretch.clock(record))

        def near(records: Iterator[Record]) -> Iterator[Record]:
            return islice(takewhile(lambda r: distance(r) <= NEAR, records), _NEAR_RECORDS)

        first = stretch.best_for(interval)
        inside = list(
            islice(takewhile(lambda r: not distance(r), stretch.onward(first.key)), _MANY)
        )
        beyond = key_after(inside[-1].key) if inside else first.key
        if len(inside) == _MANY:  # a whole second of a busy program
            last = stretch.best_for(Interval(interval.end - 1, interval.end)).key
            if found := self._best_in_bulk(stretch.history, Window(None, first.key, last), watch):
                return found
            inside, beyond = [], key_after(last)
        before, after = near(stretch.backward(first.key)), near(stretch.onward(beyond))
        return self.best(chain(inside, merge(before, after, key=distance)))

    def _best_in_bulk(self, history: History, window: Window, watch: Watch) -> Record | None:
        """Formats only distinct arguments, and of those only the ones whose numbers fit."""
        matches = []
        for batch in watch(history.batches(window)):
            if not self._is_possible(batch.site):
                continue
            rows = {tuple(c[row] for c in batch.args): row for row in reversed(self._rows(batch))}
            for args, row in rows.items():
                if length := self._length_of(batch.site.parsed.render(args)):
                    suborder = batch.column("suborder")[row]
                    matches.append((-length, (batch.orders[row], suborder)))
        if not matches:
            return None
        key = min(matches)[1]
        return self.best(history.records(Window(None, key, key)))

    def _rows(self, batch: Batch) -> Sequence[int]:
        rows: Sequence[int] = range(len(batch.orders))
        for conversion in batch.site.parsed.conversions:
            index = conversion.argument
            is_decimal = conversion.letter in "diu" and conversion.precision is None
            if rows and is_decimal and index is not None and index < len(batch.args):
                column: Sequence[Any] = batch.args[index]
                # Others are printed wrapped, or are no integers at all.
                limit, numbers = 1 << conversion.bits - 1, self._numbers
                if numbers.isdisjoint(column) and _all_below(column, limit):
                    return ()
                rows = [
                    row
                    for row in rows
                    if (value := column[row]) in numbers
                    or type(value) is not int
                    or not 0 <= value < limit
                ]
        return rows

    @cached_property
    def _numbers(self) -> set[int]:
        """Every number whose digits stand together somewhere in the line."""
        runs = re.findall(r"(?=([0-9]{1,20}))", self._line)
        return {int(run[:end]) for run in runs for end in range(1, len(run) + 1)}

    def _is_possible(self, site: Site) -> bool:
        possible = self._possible.get(site)
        if possible is None:
            pieces = [piece for piece in site.parsed.pieces if isinstance(piece, str)]
            words = re.findall(r"[A-Za-z0-9]+", " ".join(pieces))
            possible = self._possible[site] = all(word in self._line for word in words)
        return possible

    def _length_of(self, message: str) -> int:
        """0 if it does not occur in the line."""
        spellings = [message]
        if not (message.isascii() and message.isprintable()) or '"' in message or "\\" in message:
            spellings += [escape(message), json.dumps(message)[1:-1]]
        return next((len(text) for text in map(_plain, spellings) if self._occurs(text)), 0)

    def _occurs(self, message: str) -> bool:
        """As whole words and numbers: "step 1" is not in "step 12", nor "x=1" in "x=1.5"."""
        if not message or message not in self._line:
            return False
        before = r"(?<!\w)" if message[0].isalnum() else ""
        before += r"(?<!\d\.)" if message[0].isdigit() else ""
        after = r"(?!\w)" if message[-1].isalnum() else ""
        after += r"(?!\.\d)" if message[-1].isdigit() else ""
        return re.search(before + re.escape(message) + after, self._line) is not None


def _all_below(column: Sequence[Any], limit: int) -> bool:
    """Whether all are integers from 0 up to the limit, at the speed of built-in functions."""
    try:
        return type(sum(column)) is int and min(column) >= 0 and max(column) < limit
    except TypeError:
        return False


def _plain(text: str) -> str:
    """Spaces and quotes as they are after a debugger has split the line into words."""
    return " ".join(text.replace('"', "").replace("'", "").split())
