"""Splits a format into literal text and conversions."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from flightrec.base.printf.conversion import Conversion
from flightrec.base.printf.spec import MAX_NUMBER, Star

_POSITION = r"0*[1-9][0-9]*\$"
_MODIFIERS = re.compile(
    rf"(?P<position>{_POSITION})?"
    r"(?P<flags>[-+ #0'I]*)"
    rf"(?P<width>\*(?:{_POSITION})?|[0-9]+)?"
    rf"(?:\.(?P<precision>\*(?:{_POSITION})?|[0-9]*))?"
    r"(?P<length>hh|ll|wf?(?:8|16|32|64)|[hlLqjzZtv])?"
)


def split_format(format: str, word_size: int, custom_letters: str) -> tuple[str | Conversion, ...]:
    # A custom letter ends its conversion even where it would be a modifier, so hide it.
    masked = format.translate(dict.fromkeys(map(ord, custom_letters), "?"))
    following = itertools.count()
    pieces: list[str | Conversion] = []
    literal, done = "", 0
    while (start := format.find("%", done)) >= 0:
        literal += format[done:start]
        modifiers = _MODIFIERS.match(masked, start + 1)
        assert modifiers  # every part is optional
        done, length = modifiers.end(), modifiers["length"] or ""
        letter = format[done : done + 1]
        custom = bool(letter) and letter in custom_letters
        if custom or (letter.isascii() and letter.isalpha()) or (letter == "%" and not length):
            done += 1
        elif length:  # "%t," is a conversion that nobody registered
            letter, length = length[0], ""
        else:  # "5%, or" is just a percent sign
            literal += format[start:done]
            continue
        width = _amount(modifiers["width"], following)
        precision = _amount(modifiers["precision"], following)
        if letter == "%" and not custom:
            literal += "%"
            continue
        argument = (
            None if letter == "m" and not custom else _index(modifiers["position"], following)
        )
        pieces.append(literal)
        literal = ""
        text, flags = format[start:done], modifiers["flags"]
        pieces.append(
            Conversion(text, flags, width, precision, length, letter, argument, custom, word_size)
        )
    pieces.append(literal + format[done:])
    return tuple(piece for piece in pieces if piece)


def bounded_number(digits: str) -> int:
    return min(int(digits.lstrip("0")[:9] or 0), MAX_NUMBER)


def _index(position: str | None, following: Iterator[int]) -> int:
    return bounded_number(position[:-1]) - 1 if position else next(following)


def _amount(text: str | None, following: Iterator[int]) -> int | Star | None:
    if text is None:
        return None
    return Star(_index(text[1:], following)) if text.startswith("*") else bounded_number(text)
