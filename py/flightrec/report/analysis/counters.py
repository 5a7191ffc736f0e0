"""The performance counters of a record, numbered as native/slow_path/extras.c has them."""

from __future__ import annotations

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
