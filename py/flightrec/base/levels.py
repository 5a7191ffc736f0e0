"""How grave a record is, numbered as `enum flightrec_level` has it."""

from __future__ import annotations

#: A level's number is its place here, from 1. A record without one has 0.
LEVELS = ("trace", "debug", "info", "warning", "error", "critical")
#: FREC_TRACE_FROM_LEVEL: with a level's number added, the trace value of `NAME>=LEVEL`.
TRACE_FROM_LEVEL = 0x7E7E1E00
_INFO = LEVELS.index("info") + 1
_OTHER_SPELLINGS = {"warn": "warning", "err": "error", "fatal": "critical"}


def level_name(number: int) -> str | None:
    return LEVELS[number - 1] if 0 < number <= len(LEVELS) else None


def level_number(name: str) -> int:
    """In any letter case. A ValueError lists the names."""
    known = _OTHER_SPELLINGS.get(name.lower(), name.lower())
    if known not in LEVELS:
        raise ValueError(f"'{name}' is not a level: give one of {', '.join(LEVELS)}")
    return LEVELS.index(known) + 1


def reaches(number: int, least: int) -> bool:
    """A record without a level counts as info."""
    return (number or _INFO) >= least


def least_traced_level(trace: int | None) -> str | None:
    """The level of a trace value that `NAME>=LEVEL` has set."""
    return level_name((trace or 0) - TRACE_FROM_LEVEL)
