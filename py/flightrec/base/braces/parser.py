"""Splits a {} format into literal text and replacement fields."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from flightrec.base.braces.replacement import Replacement
from flightrec.base.printf import Format, Star
from flightrec.base.printf.parser import bounded_number

_AMOUNT = r"\{[0-9]*\}|[0-9]+"
_PIECE = re.compile(
    r"(?P<literal>[^{}]+|\{\{|\}\})|"
    r"\{(?P<position>[0-9]*)(?::"
    r"(?:(?P<fill>[^{}])?(?P<align>[<^>]))?"
    r"(?P<flags>[-+ ]?#?0?)"
    rf"(?P<width>{_AMOUNT})?"
    rf"(?:\.(?P<precision>{_AMOUNT})?)?"
    r"L?(?P<letter>[aAbBcdeEfFgGopPsxX?])?"
    r")?\}"
)


@lru_cache(maxsize=4096)
def parse_braces(format: str, types: str, word_size: int = 8) -> Format | None:
    """Prepare a format. None if it is malformed, or names an argument that is not there.

    For each argument, `types` has a letter from flightrec_arguments.hpp, any unit, and a comma.
    """
    *listed, rest = types.split(",")
    if rest or not all(listed):
        return None
    following = itertools.count()
    pieces: list[str | Replacement] = []
    literal, done = "", 0
    while done < len(format):
        found = _PIECE.match(format, done)
        if not found:
            return None
        done = found.end()
        if found["literal"]:
            literal += found[0][0] if found[0] in ("{{", "}}") else found[0]
            continue
        replacement = _replacement(found, listed, following)
        if replacement is None:
            return None
        pieces += [literal, replacement]
        literal = ""
    return Format(format, tuple(piece for piece in [*pieces, literal] if piece), word_size)


def _replacement(
    found: re.Match[str], types: Sequence[str], following: Iterator[int]
) -> Replacement | None:
    argument = _index(found["position"], following)
    width, precision = _amount(found["width"], following), _amount(found["precision"], following)
    given = [amount.argument for amount in (width, precision) if isinstance(amount, Star)]
    if max([argument, *given]) >= len(types):
        return None
    align, flags = found["align"] or "", (found["flags"] or "").replace("-", "")
    return Replacement.of(
        types[argument],
        found["letter"] or "",
        text=found[0],
        flags=flags.replace("0", "") if align else flags,
        width=_if_integer(width, types),
        precision=_if_integer(precision, types),
        argument=argument,
        fill=found["fill"] or " ",
        align=align,
    )


def _index(position: str, following: Iterator[int]) -> int:
    return bounded_number(position) if position else next(following)


def _amount(text: str | None, following: Iterator[int]) -> int | Star | None:
    if text is None:
        return None
    return Star(_index(text[1:-1], following)) if text.startswith("{") else bounded_number(text)


def _if_integer(amount: int | Star | None, types: Sequence[str]) -> int | Star | None:
    return None if isinstance(amount, Star) and types[amount.argument][0] not in "iu" else amount
