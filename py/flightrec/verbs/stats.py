"""Show counts and rates, the longest silences, and the durations of spans and functions.

Rates are per second of the period that the selected records cover. A span's self time leaves out
the spans and calls inside it, and recursion counts once in its total. SLOWEST is the order number
at which the slowest one began, for `goto`. Counters are summed over the finished spans.

--slowest and --by print their own tables in place of the usual ones, and add the keys `slowest`,
`still_open` and `by` to the JSON.
"""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import UsageError
from flightrec.commands.converters import positive_count
from flightrec.commands.host import Host
from flightrec.commands.printing import (
    FILE_FLAG,
    REPORT_FORMAT_FLAG,
    note_losses,
    open_output,
    top_flag,
)
from flightrec.commands.selecting import SELECTING_FLAGS, around_thread_states, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb

if TYPE_CHECKING:
    from flightrec.history.selection import Names


_MOST_ARGUMENTS = 12


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.history.batches import rounds_of
    from flightrec.report.analysis.counters import counter_warnings
    from flightrec.report.analysis.groups import Groups
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.analysis.spans import records_with_ends
    from flightrec.report.analysis.statistics import Statistics
    from flightrec.report.analysis.statistics_text import statistics_text
    from flightrec.report.output.json_lines import json_line

    history = host.history()
    selection = selection_from(host, history, arguments, arguments.operands)
    selection = around_thread_states(history, selection)
    groups = None if arguments.by is None else Groups(arguments.by, selection.names)
    _check_name(arguments.by, selection.names)
    with AddressNames(host.exe, host.sysroot) as names:
        if selection.grep:
            rounds = rounds_of(history.on_one_clock(records_with_ends(selection, history)))
        else:
            rounds = selection.rounds_on_one_clock(history)
        summary = Statistics(rounds, names, arguments.slowest or 0, groups, history).summary()
        notes = list(names.notes())
    with open_output(host, arguments.output) as output:
        as_json = arguments.format == "json"
        output.write(json_line(summary) if as_json else statistics_text(summary, arguments.top))
    note_losses(host, history, selection, *notes, *counter_warnings(history))


def _argument(text: str) -> int | str:
    if not re.fullmatch(r"[+-]?\d{1,99}", text):
        return text
    if not 1 <= int(text) <= _MOST_ARGUMENTS:
        raise ValueError(f"arguments are numbered from 1 to {_MOST_ARGUMENTS}")
    return int(text)


def _check_name(argument: int | str | None, names: Names) -> None:
    known = sorted({label for labels in names.values() for label in labels if label})
    if isinstance(argument, str) and argument not in known:
        others = f", or one of {', '.join(known)}" if known else ", or name it with --names"
        raise UsageError(f"--by: no argument is called '{argument}': give its number{others}")


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (
        Flag(("--slowest",), "list the N slowest single spans and calls", "N", positive_count),
        Flag(
            ("--by",), "group each statement by its argument N, from 1, or by name", "N", _argument
        ),
        *SELECTING_FLAGS,
        top_flag(20),
        REPORT_FORMAT_FLAG,
        FILE_FLAG,
    ),
    examples=(
        ("", "everything"),
        ("functions --top 10", "the ten functions that took longest"),
        ("--slowest 5", "the five slowest spans or calls, with their order numbers"),
        ("net --by 1", "counts, and percentiles of spans, for each value of the first argument"),
        ("'net.*' --since 1000 --format json", "some recorders' recent past, for a script"),
    ),
)
