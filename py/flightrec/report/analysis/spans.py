"""A selection in which a span keeps its end, for whatever shows durations."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from heapq import merge

from flightrec.history.base import History
from flightrec.history.model import Record, thread_of
from flightrec.history.selection import Selection
from flightrec.history.spans import SpanStacks


def records_with_ends(selection: Selection, history: History) -> Iterator[Record]:
    """The selection; where --grep takes the beginning of a span, it takes the end too."""
    if selection.grep is None:
        return selection.records(history)
    unnarrowed = replace(selection, grep=None, tail=None).records(history)
    found = _matching_with_ends(unnarrowed, selection)
    if selection.tail is None:
        return found
    tails: dict[object, deque[Record]] = defaultdict(partial(deque, maxlen=selection.tail))
    for record in found:
        tails[selection.per_thread and thread_of(record)].append(record)
    return merge(*tails.values(), key=lambda record: record.key)


def _matching_with_ends(records: Iterable[Record], selection: Selection) -> Iterator[Record]:
    assert selection.grep
    stacks = SpanStacks()
    for record in records:
        wanted = bool(selection.grep.search(record.message))
        if record.site.mark == ">":
            begun, _ = stacks[thread_of(record)].begin(record)
            begun.data = wanted
        elif record.site.mark:
            span, _ = stacks[thread_of(record)].end(record)
            wanted = wanted or bool(span and span.data)
        if wanted:
            yield record
