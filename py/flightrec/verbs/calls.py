"""Show each thread's function calls and spans as a tree, with names and durations.

Calls come from a program that was built with -finstrument-functions and started by
`flightrec run --functions`; spans from FLIGHTREC_SPAN, or from formats marked > and <. Other
records stand where they were taken. In place of a duration, "open" had not ended when the selected
records end, "left" was left by a jump, and "ended" began before them.

--from takes a function's name, with or without its scope and parameters, or the first words of a
span's message.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.commands.converters import duration, positive_count
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, note_losses, open_output
from flightrec.commands.progress import track
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.model import Record
    from flightrec.report.analysis.call_tree import Node

_LEVELS_IN_A_LAP = 40


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.report.analysis.call_tree import call_trees, names_of, rooted_at, without_short
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.analysis.spans import records_with_ends

    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    start, marks = getattr(arguments, "from"), set()

    def records() -> Iterator[Record]:
        for record in records_with_ends(selection, history):
            if not record.origin.builtin:
                marks.add(record.site.mark)
                yield record

    with AddressNames(host.exe, host.sysroot) as names:
        # With --from, levels count from roots that are not known yet.
        limits = (arguments.depth, arguments.min_time or 0) if start is None else (None, 0)
        trees = call_trees(records(), names, *limits)
        notes = list(names.notes())
    if marks and not marks & {"<", ">"}:
        notes.append(
            "these records hold no calls or spans: build with -finstrument-functions, "
            "and start the program with `flightrec run --functions`"
        )
    if start is not None:
        every_name = {name for tree in trees for node in tree for name in names_of(node)}
        trees = [rooted_at(tree, start) for tree in trees]
        if not any(trees):
            notes.append(_no_such_function(start, every_name))
    if arguments.min_time is not None:
        trees = [without_short(tree, arguments.min_time) for tree in trees]
    if arguments.depth is not None:
        trees = [[node for node in tree if node.level < arguments.depth] for tree in trees]
    as_lines = _json_lines if arguments.format == "json" else _text_lines
    lines = track(host, as_lines([tree for tree in trees if tree]), "writing")
    with open_output(host, arguments.output) as output:
        while block := "".join(islice(lines, 512)):
            output.write(block)
    note_losses(host, history, selection, *notes)


def _no_such_function(name: str, known: set[str]) -> str:
    from flightrec.history.patterns import near_names

    near = near_names(name, known)
    hint = f"did you mean {', '.join(near)}?" if near else "`stats` lists them"
    return f"these records hold no call or span named '{name}': {hint}"


def _text_lines(trees: list[list[Node]]) -> Iterator[str]:
    from flightrec.base.escaping import escape
    from flightrec.base.times.units import format_duration
    from flightrec.report.output.text import seconds

    for index, tree in enumerate(trees):
        first, last = tree[0].record, tree[-1].record
        order_width, time_width = max(len(last.number), 5), len(seconds(last.elapsed_ns, 6))
        title = escape(f"thread {first.thread or '?'} {first.thread_name or ''}".rstrip())
        yield "\n" * (index > 0)
        yield f"{'ORDER':>{order_width}}  {'SECONDS':>{time_width}}  DURATION  {title}\n"
        for node in tree:
            took = node.state if node.duration_ns is None else format_duration(node.duration_ns)
            laps, level = divmod(node.level, _LEVELS_IN_A_LAP)
            indent = (f"({laps * _LEVELS_IN_A_LAP}) " if laps else "") + "  " * level
            yield (
                f"{node.record.number:>{order_width}}  "
                f"{seconds(node.record.elapsed_ns, 6):>{time_width}}  "
                f"{took or '':>8}  {indent}{escape(node.name)}\n"
            )


def _json_lines(trees: list[list[Node]]) -> Iterator[str]:
    from flightrec.report.output.json_lines import json_line

    for node in (node for tree in trees for node in tree):
        yield json_line(
            {
                "order": node.record.order,
                "elapsed": node.record.elapsed_ns / 1e9,
                "thread": node.record.thread,
                "level": node.level,
                "kind": node.kind,
                "name": node.name,
                "state": node.state,
                "duration_ns": node.duration_ns,
            }
        )


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        Flag(
            ("--from",),
            "only the calls of this function, or these spans, and what is inside",
            "NAME",
        ),
        Flag(("--depth",), "only the N outermost levels, counted from there", "N", positive_count),
        Flag(("--min-time",), "hide what took less, with all inside it", "TIME", duration),
        *SELECTING_FLAGS,
        REPORT_FORMAT_FLAG,
        FILE_FLAG,
    ),
    examples=(
        ("", "every thread's tree"),
        ("functions --depth 3", "the outline, without other records"),
        ("--from parse --depth 2 --min-time 1us", "the calls of one function that took some time"),
        ("--tail 40 --thread worker", "what led up to the end, in one thread"),
    ),
)
