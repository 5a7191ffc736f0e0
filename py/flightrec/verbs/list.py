"""List the recorders and tweaks.

For each recorder: its size in slots, how many records it keeps and how many were written, the
seconds since the program's start that they cover, its trace value, its buffer scheme and its
description. A PATTERN selects among recorders and tweaks alike.

A line below the recorders names each one whose room for strings is too small for its size, so that
it keeps records whose strings are overwritten. In JSON, `strings_overwritten` counts those records.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace

from flightrec.base.escaping import escape
from flightrec.commands.host import Host
from flightrec.commands.printing import FILE_FLAG, REPORT_FORMAT_FLAG, open_output
from flightrec.commands.progress import Progress
from flightrec.commands.verb import Completes, Operands, Verb
from flightrec.history.base import History, Window
from flightrec.history.model import Record, RecorderInfo, Tweak
from flightrec.history.patterns import is_all, matching_names, no_match
from flightrec.history.string_room import records_lacking_strings
from flightrec.report.output.columns import aligned
from flightrec.report.output.json_lines import Plain, json_line, rfc3339
from flightrec.report.output.text import process_label


def run(host: Host, arguments: SimpleNamespace) -> None:
    history = host.history()
    names = _selected_names(history, arguments.operands)
    chosen = sorted((each for each in history.recorders if each.name in names), key=_own_first)
    sources = {each: source for source in history.sources for each in source.recorders}
    recorders = []
    with Progress(host, "counting", len(chosen)) as progress:
        for recorder in chosen:
            recorders.append(_recorder_facts(history, sources[recorder], recorder))
            progress.advance()
    tweaks = [_tweak_facts(t) for t in sorted(history.tweaks, key=_own_first) if t.name in names]
    with open_output(host, arguments.output) as output:
        if arguments.format == "json":
            output.write("".join(map(json_line, recorders + tweaks)))
        else:
            parts = _recorder_table(recorders), _shortages(recorders), _tweak_table(tweaks)
            output.write("\n".join(filter(None, parts)))


def _selected_names(history: History, patterns: Sequence[str]) -> set[str]:
    names = {each.name for each in history.recorders} | {each.name for each in history.tweaks}
    chosen = set() if patterns else names
    for pattern in patterns:
        found = matching_names(pattern, names)
        if not found and not is_all(pattern):
            raise no_match(pattern, names, "recorder or tweak")
        chosen |= found
    return chosen


def _own_first(named: RecorderInfo | Tweak) -> tuple[bool, str]:
    return named.builtin, named.name.lower()


def _recorder_facts(history: History, source: History, recorder: RecorderInfo) -> Plain:
    """Its own source knows its ends; a merged history would ask every process."""
    tally = history.tally(recorder)
    window = Window([recorder])
    return {
        "kind": "recorder",
        "name": recorder.name,
        "size": recorder.size,
        "kept": tally.kept,
        "written": tally.written,
        "overwritten": tally.overwritten,
        "dropped": tally.dropped,
        "unfinished": tally.unfinished,
        "strings_overwritten": records_lacking_strings(history, recorder),
        "first": _moment(source.oldest(window)),
        "last": _moment(source.newest(window)),
        "trace": recorder.trace,
        "scheme": recorder.scheme,
        "builtin": recorder.builtin,
        "loaded": recorder.loaded,
        "pid": recorder.process.pid,
        "process": process_label(recorder.process, recorder.process.pid),
        "description": recorder.description,
    }


def _moment(record: Record | None) -> Plain | None:
    if record is None:
        return None
    time = None if record.time_ns is None else rfc3339(record.time_ns)
    return {"order": record.order, "time": time, "elapsed": record.elapsed_ns / 1e9}


def _tweak_facts(tweak: Tweak) -> Plain:
    return {
        "kind": "tweak",
        "name": tweak.name,
        "value": tweak.value,
        "builtin": tweak.builtin,
        "description": tweak.description,
    }


def _recorder_table(recorders: list[Plain]) -> str:
    processes = {facts["process"]: facts["pid"] for facts in recorders}
    pids_tell = len(set(processes.values())) == len(processes)

    def owner(facts: Plain) -> str:
        return f" (pid {facts['pid']})" if pids_tell else f" ({facts['process']})"

    rows = [
        (
            facts["name"] + (owner(facts) if len(processes) > 1 else ""),
            *(str(facts[key]) for key in ("size", "kept", "written")),
            _period(facts["first"], facts["last"]),
            _trace_text(facts["trace"]),
            facts["scheme"],
            facts["description"] + ("" if facts["loaded"] else " (unloaded)"),
        )
        for facts in recorders
    ]
    heading = ("RECORDER", "SIZE", "KEPT", "WRITTEN", "SECONDS", "TRACE", "SCHEME", "DESCRIPTION")
    return aligned([heading, *rows], numeric=(1, 2, 3, 5)) if rows else ""


def _shortages(recorders: list[Plain]) -> str:
    return "".join(
        f"{escape(facts['name'])} is limited by its room for strings: "
        f"{facts['strings_overwritten']} of its {facts['kept']} records have lost theirs. "
        "FLIGHTREC_STRING_ROOM gives it more.\n"
        for facts in recorders
        if facts["strings_overwritten"] and not facts["builtin"]
    )


def _period(first: Plain | None, last: Plain | None) -> str:
    """Truncated to microseconds, as a dump's times are."""
    if not first or not last:
        return "-"
    return "..".join(f"{moment['elapsed']:.9f}"[:-3] for moment in (first, last))


def _value_text(tweak: Plain) -> str:
    is_mask = tweak["builtin"] and tweak["name"].startswith("recorder_signals_")
    return f"{tweak['value'] & 0xFFFFFFFF:#x}" if is_mask else str(tweak["value"])


def _tweak_table(tweaks: list[Plain]) -> str:
    # Each instance of the library has the built-in tweaks, which differ only if one was changed.
    rows = dict.fromkeys((each["name"], _value_text(each), each["description"]) for each in tweaks)
    return aligned([("TWEAK", "VALUE", "DESCRIPTION"), *rows], numeric=(1,)) if rows else ""


def _trace_text(trace: int) -> str:
    from flightrec.control.tracing.spec import least_traced_level

    level = least_traced_level(trace)
    return f">={level}" if level else str(trace)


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
