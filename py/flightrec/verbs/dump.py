"""Print the records, in the order in which they were taken.

A PATTERN is an extended regular expression for whole recorder names, in any letter case. Several
are a union; none, or `all`, is everything. Filters intersect, and --tail applies last. Nothing is
erased, and none of the program's code runs.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.printing import OUTPUT_FLAGS, print_selection
from flightrec.commands.selecting import SELECTING_FLAGS, selection_from
from flightrec.commands.verb import Completes, Operands, Verb
from flightrec.history.losses import describe_losses


def run(host: Host, arguments: SimpleNamespace) -> None:
    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    print_selection(host, history, selection, arguments)
    losses = describe_losses(history, selection.window.recorders or history.recorders)
    if losses:
        host.note(losses)


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (*SELECTING_FLAGS, *OUTPUT_FLAGS),
    examples=(
        ("", "everything"),
        ("MAIN 'net.*' --tail 20", "the last 20 records of some recorders"),
        ("--tail 3 --per-thread --threads", "what each thread did last"),
        ("--since 100 --until 200 --location", "a range, with files and lines"),
        ("--grep 'fail|error' --format json", "matching messages, for a script"),
    ),
)
