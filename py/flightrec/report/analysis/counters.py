"""The performance counters of a record, numbered as native/slow_path/extras.c has them."""

from __future__ import annotations

from flightrec.history.base import History, Window

_NAMES = (
    "task-clock",
    "cpu-clock",
    "page-faults",
    "minor-faults",
    "major-faults",
    "context-switches",
    "cpu-migrations",
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
)


def counter_name(number: int) -> str:
    return _NAMES[number] if 0 <= number < len(_NAMES) else f"counter-{number}"


def counter_warnings(history: History) -> list[str]:
    """Why the library could not read some."""
    rings = [each for each in history.recorders if each.builtin and each.name == "recorder_warning"]
    warnings = history.records(Window(rings)) if rings else ()
    return sorted({each.message for each in warnings if each.site.format.startswith("Counter ")})
