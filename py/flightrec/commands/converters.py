"""Flags' values from their text. Each raises a ValueError that says how to write one."""

from __future__ import annotations

import re
import sys

_LEAST_SIZE = 16 << 10


def count(text: str, least: int = 0) -> int:
    # Twenty digits are beyond any count, and Python refuses to convert thousands.
    number = int(text.lstrip("0")[:20] or "0") if text.isdecimal() else -1
    if number < least:
        raise ValueError(f"'{text}' is not a count: give a whole number, {least} or more")
    return min(number, sys.maxsize)


def positive_count(text: str) -> int:
    return count(text, 1)


def duration(text: str) -> int:
    """In nanoseconds."""
    from flightrec.base.times.parse import parse_length

    # A bare number could be meant in any unit.
    has_unit = text[-1:].isalpha() or text == "0"
    length_ns = parse_length(text) if has_unit and not text.startswith("-") else None
    if length_ns is None:
        raise ValueError(f"'{text}' is not a length of time: write it with a unit, as in 10ms")
    return length_ns


def seconds(text: str) -> float:
    """A limit, which is never 0. A bare number counts seconds."""
    from flightrec.base.times.parse import parse_length

    if (nanoseconds := parse_length(text) or 0) > 0:
        return nanoseconds / 1e9
    raise ValueError(f"'{text}' is not a length of time: write it as 500ms, 90s, 12h or 7d")


def size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", text.lower())
    if not found:
        raise ValueError(f"'{text}' is not a size: write it as 500M or 2G")
    amount = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))
    if amount < _LEAST_SIZE:
        raise ValueError(f"'{text}' is too small: give at least {_LEAST_SIZE >> 10}K")
    return amount
