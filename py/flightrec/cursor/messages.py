"""Finding the record whose message occurs in a log line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import islice, takewhile

from flightrec.cursor.placing import Place
from flightrec.history.model import Record, Site
from flightrec.output.escape import escape
from flightrec.times.units import SECOND

Watch = Callable[[Iterator[Record]], Iterator[Record]]

#: A logger reads the clock before or after the record. This far from its time is still near...
_NEAR = 2 * SECOND
#: ...in up to this many records to each side.
_NEAR_RECORDS = 4000
#: After a match, this many more records may offer a longer message.
_PATIENCE = 1000


class MessageFinder:
    """Tests records against one line. A format's own words rule most out unformatted."""

    def __init__(self, line: str) -> None:
        self._line = _plain(line)
        self._possible: dict[Site, bool] = {}

    def best(self, records: Iterable[Record]) -> Record | None:
        """The first of the records with the longest message that occurs in the line."""
        best, longest, since = None, 0, 0
        for record in records:
            length = self._length(record)
            if length > longest:
                best, longest, since = record, length, 0
            elif best and (since := since + 1) > _PATIENCE:
                break
        return best

    def _length(self, record: Record) -> int:
        possible = self._possible.get(record.site)
        if possible is None:
            pieces = [piece for piece in record.site.parsed.pieces if isinstance(piece, str)]
            words = re.findall(r"[A-Za-z0-9]+", " ".join(pieces))
            possible = self._possible[record.site] = all(word in self._line for word in words)
        if not possible:
            return 0
        message = record.message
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


def records_near(place: Place) -> Iterator[Record]:
    """The records in the interval, then those around it by their distance from it."""
    interval, stretch = place

    def distance(record: Record) -> int:
        return interval.distance(stretch.clock(record))

    def near(records: Iterator[Record]) -> Iterator[Record]:
        return islice(takewhile(lambda record: distance(record) <= _NEAR, records), _NEAR_RECORDS)

    start = beyond = stretch.best_for(interval).key
    for record in stretch.onward(start):
        beyond = record.key
        if distance(record):
            break
        yield record
    yield from merge(near(stretch.backward(start)), near(stretch.onward(beyond)), key=distance)


def _plain(text: str) -> str:
    """Spaces and quotes as they are after a debugger has split the line into words."""
    return " ".join(text.replace('"', "").replace("'", "").split())
