"""Selects recorders by PATTERN: an extended regular expression, any case, the whole name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.phrases import abridged
from flightrec.history.ere import Expression

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import RecorderInfo


def compile_pattern(ere: str) -> Expression:
    """An object with `fullmatch(name)`; a UsageError if the pattern is malformed."""
    try:
        return Expression(ere)
    except ValueError as error:
        raise UsageError(f"bad pattern '{abridged(ere)}': {error}") from None


def is_all(pattern: str) -> bool:
    return pattern.lower() == "all"


def matching_names(pattern: str, names: Iterable[str]) -> set[str]:
    """The names that a PATTERN selects, perhaps none."""
    if is_all(pattern):
        return set(names)
    return set(filter(compile_pattern(pattern).fullmatch, set(names)))


def covers(patterns: Sequence[str], name: str) -> bool:
    """For a name that may appear later than the patterns were given."""
    return not patterns or any(matching_names(pattern, [name]) for pattern in patterns)


def select_names(names: set[str], patterns: Sequence[str], what: str = "recorder") -> set[str]:
    """The union of the patterns' names; all of them when there is no pattern."""
    chosen = set() if patterns else names
    for pattern in patterns:
        found = matching_names(pattern, names)
        if not found and not is_all(pattern):
            raise no_match(pattern, names, what)
        chosen |= found
    return chosen


def select_recorders(history: History, patterns: Sequence[str]) -> list[RecorderInfo]:
    chosen = select_names({recorder.name for recorder in history.recorders}, patterns)
    return [recorder for recorder in history.recorders if recorder.name in chosen]


def no_match(pattern: str, names: Iterable[str], what: str = "recorder") -> FlightrecError:
    return FlightrecError(f"no {what} matches '{pattern}': {suggestion(pattern, names)}")


def suggestion(word: str, names: Iterable[str], otherwise: str = "`list` shows the names") -> str:
    near = near_names(word, names)
    return f"did you mean {', '.join(near)}?" if near else otherwise


def near_names(word: str, names: Iterable[str]) -> list[str]:
    """Up to three names that the word may have been meant for, the likeliest first."""
    from difflib import get_close_matches

    by_folded = {name.lower(): name for name in sorted(names)}
    folded = word.lower().strip(".*^$")[:100]
    containing = sorted((name for name in by_folded if folded and folded in name), key=len)
    near = dict.fromkeys([*containing, *get_close_matches(folded, by_folded)])
    return [by_folded[name] for name in near][:3]
