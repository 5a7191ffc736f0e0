"""C's printf with glibc's results, for recorded arguments. native/printf_*.c is its twin."""

from __future__ import annotations

from functools import lru_cache

from flightrec.printf import custom
from flightrec.printf.conversion import Conversion
from flightrec.printf.format import Format
from flightrec.printf.parser import split_format
from flightrec.printf.spec import MAX_FIELD, Star

__all__ = ["MAX_FIELD", "Conversion", "Format", "Star", "custom", "parse_format"]


def parse_format(format: str, word_size: int = 8, custom_letters: str = "") -> Format:
    """Prepare a format. Letters that have a formatter in `custom` count as custom too."""
    return _prepared(format, word_size, custom_letters + custom.letters())


@lru_cache(maxsize=4096)
def _prepared(format: str, word_size: int, custom_letters: str) -> Format:
    return Format(format, split_format(format, word_size, custom_letters), word_size)
