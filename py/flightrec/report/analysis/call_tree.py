"""Each thread's calls, spans and other records as a tree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from flightrec.history.model import Key, Record, Thread, thread_of
from flightrec.history.spans import SpanStack, SpanStacks, function_of
from flightrec.report.analysis.bulk import collector_paused
from flightrec.report.analysis.naming import AddressNames


@dataclass
class Node:
    """A line of the tree. There may be millions, so it does not keep its record."""

    __slots__ = (
        "duration_ns",
        "elapsed_ns",
        "kind",
        "level",
        "name",
        "order",
        "state",
        "suborder",
        "thread",
    )
    order: int
    suborder: int
    elapsed_ns: int
    thread: Thread
    level: int
    kind: str  # "call", "span" or "record"
    name: str
    #: "finished"; "open"; "left", by a jump or with its end lost; "ended", its beginning lost.
    state: str | None
    duration_ns: int | None

    @property
    def key(self) -> Key:
        return self.order, self.suborder


@collector_paused()
def call_trees(
    records: Iterable[Record], names: AddressNames, depth: int | None = None, least_ns: int = 0
) -> list[list[Node]]:
    """For each thread, its nodes in the order in which they began. Levels start at 0.

    To save memory, most of what is beyond `depth` or shorter than `least_ns` is left out at once.
    """
    trees: dict[object, list[Node]] = defaultdict(list)
    outermost: dict[object, int] = {}
    stacks = SpanStacks()
    shared: dict[Thread, Thread] = {}
    for record in records:
        thread = shared.setdefault(own := thread_of(record), own)
        node = _follow(record, thread, stacks[thread], names)
        if node.duration_ns is None:
            least = outermost[thread] = min(outermost.get(thread, node.level), node.level)
            if depth is None or node.level - least < depth:
                trees[thread].append(node)
        elif least_ns and node.duration_ns < least_ns:
            _drop_if_last(trees[node.thread], node)
    for each, nodes in trees.items():
        for node in nodes:
            node.level -= outermost[each]
    return list(trees.values())


def _drop_if_last(tree: list[Node], span: Node) -> None:
    """With the records inside it. A span that is still there may yet turn out to be long."""
    at = len(tree) - 1
    while at >= 0 and tree[at].kind == "record" and tree[at].level > span.level:
        at -= 1
    if at >= 0 and tree[at] is span:
        del tree[at:]


def names_of(node: Node) -> set[str]:
    """Each way to name a call or span: `shop::Cart::add(int)`, `Cart::add`, `add`; `request 42`."""
    if node.kind != "span":
        return _function_names(node.name) if node.kind == "call" else set()
    words = node.name.partition(": ")[2].split(" ")
    return {node.name, *(" ".join(words[:count]) for count in range(1, len(words) + 1))}


@lru_cache(maxsize=4096)
def _function_names(name: str) -> set[str]:
    bare, count = name.replace("(anonymous namespace)::", ""), 1
    while count:
        bare, count = re.subn(r"<[^<>]*>|\[[^][]+\]", "", bare)
    scopes = bare.partition("(")[0].rpartition(" ")[2].split("::")
    return {name, name.partition("(")[0], *("::".join(scopes[n:]) for n in range(len(scopes)))}


def rooted_at(tree: list[Node], name: str) -> list[Node]:
    """The outermost calls or spans of that name, at level 0, with what is inside them."""
    kept: list[Node] = []
    root = None
    for at, node in enumerate(tree):
        if root is not None and node.level <= root:
            root = None
        if root is None and name in names_of(node):
            root = node.level
            if node.state == "ended":
                kept += [replace(each, level=each.level - root) for each in _before(tree, at, kept)]
        if root is not None:
            kept.append(replace(node, level=node.level - root))
    return kept


def _before(tree: list[Node], at: int, kept: list[Node]) -> list[Node]:
    """What was inside a span whose beginning is lost precedes it. It replaces what `kept` has."""
    start = at
    while start and tree[start - 1].level > tree[at].level:
        start -= 1
    while start < at and kept and kept[-1].key >= tree[start].key:
        kept.pop()
    return tree[start:at]


def without_short(tree: list[Node], least_ns: int) -> list[Node]:
    """What has no duration stays, as it may have been long."""
    kept, hidden = [], None
    for node in tree:
        is_long = node.duration_ns is not None and node.duration_ns >= least_ns
        # A coroutine's span may outlast the one in which it began.
        if hidden is not None and node.level > hidden and not is_long:
            continue
        hidden = None if is_long or node.duration_ns is None else node.level
        if hidden is None:
            kept.append(node)
    return kept


def _follow(record: Record, thread: Thread, stack: SpanStack, names: AddressNames) -> Node:
    """A new node, or else the one that the record finishes, which alone has a duration."""
    mark, head = record.site.mark, (record.order, record.suborder, record.elapsed_ns, thread)
    if not mark:
        return Node(*head, _level(record, stack, 0), "record", _text(record), None, None)
    span, suspended = stack.begin(record) if mark == ">" else stack.end(record)
    for each in suspended:
        each.data.state = "left"  # unless it ends after all
    if mark == "<" and span:
        begun: Node = span.data
        begun.state, begun.duration_ns = "finished", record.elapsed_ns - span.begin.elapsed_ns
        return begun
    function = function_of(record)
    kind = "record" if mark == "=" else "span" if function is None else "call"
    name = _text(record) if function is None else names.function(record, function)
    state = {">": "open", "<": "ended"}.get(mark)
    node = Node(*head, _level(record, stack, int(mark == ">")), kind, name, state, None)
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
