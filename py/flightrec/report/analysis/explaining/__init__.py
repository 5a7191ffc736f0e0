"""Where a thread's time went. Only the records of the time in question are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from flightrec.history.base import History
from flightrec.history.batches import Round
from flightrec.history.model import Record
from flightrec.history.processes import by_process
from flightrec.report.analysis.explaining.account import Account
from flightrec.report.analysis.explaining.subject import Reading, subject_of
from flightrec.report.analysis.explaining.words import lines_of, sentences_of
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.output.json_lines import Plain

__all__ = ["Explanation", "explain"]


class Explanation(NamedTuple):
    #: What `explain --format json` prints.
    data: Plain

    def lines(self, most: int = 5) -> list[str]:
        """Escaped for a terminal, without newlines. A table has `most` rows; 0 is all."""
        return list(lines_of(self.data, most))


def explain(
    history: History,
    first: Record,
    last: Record | None,
    names: AddressNames,
    *,
    to_the_end: bool = False,
    watch: Callable[[Iterator[Round]], Iterator[Round]] = iter,
) -> Explanation:
    """Of the span that `first` begins, the time until `last`, or the gap before `first`.

    Raises FlightrecError where there is no such time. `watch` wraps each pass over records.
    """
    source = next((each for each in by_process(history) if first.origin in each.recorders), history)
    reading = Reading(source, names, watch)
    subject = subject_of(reading, first, last, to_the_end=to_the_end)
    data = Account(reading, subject).data()
    return Explanation({"sentence": " ".join(sentences_of(data)), **data})
