"""List the recorders and tweaks.

For each recorder: its size in slots, how many records it keeps and how many were written, the
seconds since the program's start that they cover, its trace value, its buffer scheme and its
description. A PATTERN selects among recorders and tweaks alike.

A line below the recorders names each one whose room for strings is too small for its size, so that
it keeps records whose strings are overwritten. In JSON, `strings_overwritten` counts those records.
"""

from __future__ import annotations

from types import SimpleNamespace

from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.progress import Progress
from flightrec.commands.verb import Completes, Operands, Verb
from flightrec.history.model import RecorderInfo, Tweak
from flightrec.history.patterns import select_names
from flightrec.report.analysis.listing import listing_text, recorder_facts, tweak_facts
from flightrec.report.output.json_lines import json_line


def run(host: Host, arguments: SimpleNamespace) -> None:
    history = host.history()
    known = {each.name for each in history.recorders} | {each.name for each in history.tweaks}
    names = select_names(known, arguments.operands, "recorder or tweak")
    chosen = sorted((each for each in history.recorders if each.name in names), key=_own_first)
    sources = {each: source for source in history.sources for each in source.recorders}
    recorders = []
    with Progress(host, "counting", len(chosen)) as progress:
        for recorder in chosen:
            recorders.append(recorder_facts(history, sources[recorder], recorder))
            progress.advance()
    tweaks = [tweak_facts(t) for t in sorted(history.tweaks, key=_own_first) if t.name in names]
    with open_output(host, arguments.output) as output:
        if arguments.format == "json":
            output.write("".join(map(json_line, recorders + tweaks)))
        else:
            output.write(listing_text(recorders, tweaks))


def _own_first(named: RecorderInfo | Tweak) -> tuple[bool, str]:
    return named.builtin, named.name.lower()


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS_AND_TWEAKS),
    (REPORT_FORMAT_FLAG, FILE_FLAG),
    examples=(
        ("", "all recorders and tweaks"),
        ("'net.*'", "those whose names start with net"),
        ("--format json", "one object for each, for a script"),
    ),
)
