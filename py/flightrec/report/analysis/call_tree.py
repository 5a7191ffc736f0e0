"""Each thread's calls, spans and other records as a tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from flightrec.history.model import Record
from flightrec.history.spans import SpanStack, SpanStacks, function_of
from flightrec.report.analysis.bulk import collector_paused
from flightrec.report.analysis.naming import AddressNames


@dataclass
class Node:
    """A line of the tree."""

    __slots__ = ("duration_ns", "kind", "level", "name", "record", "state")
    record: Record
    level: int
    kind: str  # "call", "span" or "record"
    name: str
    #: "finished"; "open"; "left", by a jump or with its end lost; "ended", its beginning lost.
    state: str | None
    duration_ns: int | None


@collector_paused()
def call_trees(records: Iterable[Record], names: AddressNames) -> list[list[Node]]:
    """For each thread, its nodes in the order in which they began. Levels start at 0."""
    trees: dict[object, list[Node]] = defaultdict(list)
    stacks = SpanStacks()
    for record in records:
        thread = record.origin.process, record.thread
        if node := _follow(record, stacks[thread], names):
            trees[thread].append(node)
    for nodes in trees.values():
        outermost = min(node.level for node in nodes)
        for node in nodes:
            node.level -= outermost
    return list(trees.values())


def _follow(record: Record, stack: SpanStack, names: AddressNames) -> Node | None:
    mark = record.site.mark
    if not mark:
        return Node(record, _level(record, stack, 0), "record", _text(record), None, None)
    span, suspended = stack.begin(record) if mark == ">" else stack.end(record)
    for each in suspended:
        each.data.state = "left"  # unless it ends after all
    if mark == "<" and span:
        span.data.state = "finished"
        span.data.duration_ns = record.elapsed_ns - span.begin.elapsed_ns
        return None
    function = function_of(record)
    kind = "record" if mark == "=" else "span" if function is None else "call"
    name = _text(record) if function is None else names.function(record, function)
    state = {">": "open", "<": "ended"}.get(mark)
    node = Node(record, _level(record, stack, int(mark == ">")), kind, name, state, None)
    if span:
        span.data = node
    return node


def _level(record: Record, stack: SpanStack, own_spans: int) -> int:
    if len(stack.open) == own_spans:
        return record.depth - stack.drift
    parent = stack.open[-1 - own_spans]
    return int(parent.data.level) + max(record.depth - parent.depth, 1)


def _text(record: Record) -> str:
    return f"{record.recorder}: {record.message}"
