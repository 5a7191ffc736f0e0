"""Checks stored JSON before it is used, so that no decoder has to catch Python's own errors.

A decoder that took KeyError or TypeError for damage would report our bugs as the file's fault.
A shape is a type; a `range` of integers; a `frozenset` of choices; `[shape]` for a list of any
length; a tuple of shapes for a list of that length; a dict of the keys that must be there;
`Maybe(shape)`; or `object`.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from flightrec.base.errors import UnreadableError

UNSIGNED, SIGNED = range(1 << 64), range(-1 << 63, 1 << 63)
KEY = (UNSIGNED, UNSIGNED)


class Maybe(NamedTuple):
    """That shape or null. As a dict's value, its key may be absent too."""

    shape: object


def malformed(cause: str) -> UnreadableError:
    return UnreadableError(f"it is malformed ({cause})")


def parsed(data: bytes, shape: object) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise malformed("it is not JSON") from None
    return checked(value, shape)


def split_outline(data: bytes, shape: object) -> tuple[Any, int]:
    """The JSON on the first line, and where the bytes after it start."""
    end = data.find(b"\n")
    if end < 0:
        raise malformed("it has no outline")
    return parsed(data[:end], shape), end + 1


def checked(value: Any, shape: object) -> Any:
    if not fits(value, shape):
        raise malformed("a field is missing, or of the wrong type or size")
    return value


def fits(value: Any, shape: Any) -> bool:
    form = type(shape)
    if form is range:
        return type(value) is int and value in shape
    if form is frozenset:
        return type(value) in (int, str) and value in shape
    if form is tuple:
        return type(value) is list and len(value) == len(shape) and all(map(fits, value, shape))
    if form is list:
        return type(value) is list and all(fits(item, shape[0]) for item in value)
    if form is dict:
        return type(value) is dict and all(
            fits(value[key], its) if key in value else type(its) is Maybe
            for key, its in shape.items()
        )
    if form is Maybe:
        return value is None or fits(value, shape.shape)
    return shape is object or type(value) is shape
