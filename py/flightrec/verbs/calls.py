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

from flightrec.commands.converters import count, duration
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, note_losses, open_output
from flightrec.commands.progress import track
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.model import Record


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.history.patterns import suggestion
    from flightrec.report.analysis.call_lines import json_lines, text_lines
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
            hint = suggestion(start, every_name, "`stats` lists them")
            notes.append(f"these records hold no call or span named '{start}': {hint}")
    if arguments.min_time is not None:
        trees = [without_short(tree, arguments.min_time) for tree in trees]
    if arguments.depth is not None:
        trees = [[node for node in tree if node.level < arguments.depth] for tree in trees]
    as_lines = json_lines if arguments.format == "json" else text_lines
    lines = track(host, as_lines([tree for tree in trees if tree]), "writing")
    with open_output(host, arguments.output) as output:
        while block := "".join(islice(lines, 512)):
            output.write(block)
    note_losses(host, history, selection, *notes)


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        Flag(
            ("--from",),
            "only the calls of this function, or these spans, and what is inside",
            "NAME",
        ),
        Flag(("--depth",), "only the N outermost levels, counted from there", "N", count),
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
