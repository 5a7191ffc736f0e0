"""C's printf with glibc's results, for recorded arguments. native/print/printf_*.c is its twin."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from flightrec.base.printf import custom
from flightrec.base.printf.conversion import Conversion
from flightrec.base.printf.format import Format
from flightrec.base.printf.parser import split_format
from flightrec.base.printf.spec import MAX_FIELD, Star

__all__ = ["MAX_FIELD", "Conversion", "Format", "Star", "custom", "parse_format"]


def parse_format(
    format: str, word_size: int = 8, custom_letters: str = "", long_arguments: int = 0
) -> Format:
    """Prepare a format. Letters that have a formatter in `custom` count as custom too.

    `long_arguments` has a bit for each argument that is known to be a 64-bit integer or pointer.
    """
    return _prepared(format, word_size, custom_letters + custom.letters(), long_arguments)


@lru_cache(maxsize=4096)
def _prepared(format: str, word_size: int, custom_letters: str, long_arguments: int) -> Format:
    pieces = [
        replace(piece, long_argument=True)
        if isinstance(piece, Conversion) and long_arguments >> (piece.argument or 0) & 1
        else piece
        for piece in split_format(format, word_size, custom_letters)
    ]
    return Format(format, tuple(pieces), word_size)
