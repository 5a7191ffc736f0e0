"""Recorders and tweaks, as plain values and as tables."""

from __future__ import annotations

from flightrec.base.escaping import escape
from flightrec.base.levels import least_traced_level
from flightrec.history.base import History, Window
from flightrec.history.model import Record, RecorderInfo, Tweak
from flightrec.history.string_room import records_lacking_strings
from flightrec.report.output.columns import aligned
from flightrec.report.output.json_lines import Plain, rfc3339
from flightrec.report.output.text import process_label


def recorder_facts(history: History, source: History, recorder: RecorderInfo) -> Plain:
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


def tweak_facts(tweak: Tweak) -> Plain:
    return {
        "kind": "tweak",
        "name": tweak.name,
        "value": tweak.value,
        "builtin": tweak.builtin,
        "description": tweak.description,
    }


def listing_text(recorders: list[Plain], tweaks: list[Plain]) -> str:
    parts = _recorder_table(recorders), _shortages(recorders), _tweak_table(tweaks)
    return "\n".join(filter(None, parts))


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
    level = least_traced_level(trace)
    return f">={level}" if level else str(trace)
