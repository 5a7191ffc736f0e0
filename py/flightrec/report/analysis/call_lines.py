"""Call trees as lines of text or JSON."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from flightrec.base.escaping import escape
from flightrec.base.times.units import format_duration
from flightrec.history.numbers import spell_key
from flightrec.report.analysis.call_tree import Node
from flightrec.report.output.json_lines import json_line
from flightrec.report.output.text import seconds

_LEVELS_IN_A_LAP = 40


def text_lines(trees: list[list[Node]]) -> Iterator[str]:
    for index, tree in enumerate(trees):
        (process, thread), last = tree[0].thread, tree[-1]
        order_width, time_width = max(len(spell_key(last.key)), 5), len(seconds(last.elapsed_ns, 6))
        title = escape(
            f"thread {thread or '?'} {process.thread_names.get(thread or 0, '')}".rstrip()
        )
        yield "\n" * (index > 0)
        yield f"{'ORDER':>{order_width}}  {'SECONDS':>{time_width}}  DURATION  {title}\n"
        for node in tree:
            took = node.state if node.duration_ns is None else format_duration(node.duration_ns)
            laps, level = divmod(node.level, _LEVELS_IN_A_LAP)
            indent = (f"({laps * _LEVELS_IN_A_LAP}) " if laps else "") + "  " * level
            yield (
                f"{spell_key(node.key):>{order_width}}  "
                f"{seconds(node.elapsed_ns, 6):>{time_width}}  "
                f"{took or '':>8}  {indent}{escape(node.name)}\n"
            )


def json_lines(trees: list[list[Node]]) -> Iterator[str]:
    for node in chain.from_iterable(trees):
        _, thread = node.thread
        yield json_line(
            {
                "order": node.order,
                "elapsed": node.elapsed_ns / 1e9,
                "thread": thread,
                "level": node.level,
                "kind": node.kind,
                "name": node.name,
                "state": node.state,
                "duration_ns": node.duration_ns,
            }
        )
