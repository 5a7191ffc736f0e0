"""Turns a Python % format into a C one that prints the same, for arguments of given types.

A number stays a number wherever C prints it as Python does. Python itself makes text of the rest,
so C sees no conversion but those chosen here.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from flightrec.base.values import Kind
from flightrec.writer.secrets import Secret

MOST_ARGUMENTS = 12
#: A C format takes these, at its start, for indentation.
MARKS = ("<", "=", ">")

#: Tried in turn until the values fit: 32-bit integers, 64-bit ones, and text for everything.
NARROW, WIDE, TEXT = range(3)

_CONVERSION = re.compile(r"%%|%([-+ #0]*)([0-9]*)(\.[0-9]*)?[hlL]?([diouxXeEfFgGcrsa])|%")
_MOST_DIGITS = 2


class Argument(NamedTuple):
    kind: Kind
    code: str  # for `struct`, eight bytes wide
    spec: str = ""  # for a text: the Python conversion that makes it


class Translation(NamedTuple):
    format: str
    arguments: list[Argument]


def translate(format: str, types: Sequence[type], width: int) -> Translation | None:
    """None if only the finished message can be recorded."""
    if len(types) > MOST_ARGUMENTS or format.startswith(MARKS):
        return None
    pieces: list[str] = []
    arguments: list[Argument] = []
    done = 0
    for found in _CONVERSION.finditer(format):
        pieces.append(format[done : found.start()])
        done = found.end()
        if found[0] == "%%":
            pieces.append("%%")
        elif not found[4] or len(arguments) == len(types):
            return None
        elif types[len(arguments)] is Secret:
            pieces.append("%s")
            arguments.append(Argument(Kind.POINTER, "8x", "%s"))
        else:
            number = _as_number(found, types[len(arguments)], width) if width != TEXT else None
            spec, argument = number or ("%s", Argument(Kind.POINTER, "8x", found[0]))
            pieces.append(spec)
            arguments.append(argument)
    if len(arguments) != len(types):
        return None
    return Translation("".join(pieces) + format[done:], arguments)


def _as_number(found: re.Match[str], kind: type, width: int) -> tuple[str, Argument] | None:
    flags, size, precision, letter = found.groups("")
    if "#" in flags or max(len(size), len(precision) - 1) > _MOST_DIGITS:
        return None
    if letter in "eEfFgG" and kind in (float, int):
        return f"%{flags}{size}{precision}{letter}", Argument(Kind.DOUBLE, "d")
    if kind is not int or precision:
        return None
    length = "ll" if width == WIDE else ""
    if letter in "diu" or (letter in "sra" and not flags.strip("-")):
        signed = Argument(Kind.INT64, "q") if length else Argument(Kind.INT32, "i4x")
        return f"%{flags}{size}{length}d", signed
    if letter in "oxX" and not flags.strip("-0"):
        unsigned = Argument(Kind.UINT64, "Q") if length else Argument(Kind.UINT32, "I4x")
        return f"%{flags}{size}{length}{letter}", unsigned
    return None
