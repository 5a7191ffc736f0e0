"""Print the records, in the order in which they were taken.

A PATTERN is an extended regular expression for whole recorder names, in any letter case. Several
are a union; none, or `all`, is everything. Filters intersect, and --tail applies last. Nothing is
erased, and none of the program's code runs.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.printing import OUTPUT_FLAGS, note_losses, print_selection
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Operands, Verb


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.history.kernel_events import is_kernel
    from flightrec.history.spans import is_function_tracer

    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    print_selection(host, history, selection, arguments)
    note_losses(host, history, selection)
    recorders = selection.window.recorders or history.recorders
    if arguments.format != "text":
        return
    if any(history.tally(each).kept for each in filter(is_function_tracer, recorders)):
        host.note(f"`{host.spell('calls')}` shows the function records as a tree, with names")
    if not arguments.operands and any(map(is_kernel, recorders)):
        host.note(f"`{host.spell('explain')}` sums up the kernel's events; --no-kernel hides them")


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (*SELECTING_FLAGS, *OUTPUT_FLAGS),
    examples=(
        ("", "everything"),
        ("MAIN 'net.*' --tail 20", "the last 20 records of some recorders"),
        ("--tail 3 --per-thread --threads", "what each thread did last"),
        ("--since 100 --until 200 --location", "a range, with files and lines"),
        ("--slower-than 10ms", "the slow spans, and what their threads did inside them"),
        ("--grep 'fail|error' --format json", "matching messages, for a script"),
    ),
)
