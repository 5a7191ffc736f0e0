"""Colours dump lines for a terminal, when Pygments is there."""

from __future__ import annotations

from functools import lru_cache
from typing import Callable


def colour(text: str) -> str:
    """Add ANSI colours to one or more lines, and change nothing else."""
    return _painter()(text)


@lru_cache(maxsize=1)
def _painter() -> Callable[[str], str]:
    try:
        from flightrec.report.output.pygments_lexer import paint
    except ImportError:
        return str
    return paint
