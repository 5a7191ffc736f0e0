"""Lines of styled text. Whatever is in one has been escaped, and nothing reads it as markup."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

#: Text and its style, in Rich's words. The colours are the terminal's own, so they suit its theme.
Piece = tuple[str, str]
Line = list[Piece]

LEVEL_STYLES = ("", "dim", "dim", "", "yellow", "bold red", "bold red")
_CONSOLE = Console()


class Glyphs(NamedTuple):
    bars: str
    upright: str
    rule: str
    more: str
    unread: str
    cursor: str
    pointer: str
    gap: str


UNICODE = Glyphs("▁▂▃▄▅▆▇█", "│", "─", "…", "·", "▶", "▲", "⋮")
ASCII = Glyphs("_.-=+*%#", "|", "-", ">", "?", ">", "^", ":")


def width_of(line: Iterable[Piece]) -> int:
    return sum(cell_len(text) for text, _ in line)


def fit(line: Line, width: int, more: str = "", fill: Piece = (" ", "")) -> Line:
    """Exactly so wide. One that is cut ends in `more`."""
    spare = width - width_of(line)
    if spare >= 0:
        return [*line, (fill[0] * spare, fill[1])]
    fitted, room = [], max(width - len(more), 0)
    for text, style in line:
        size = min(cell_len(text), room)
        fitted.append((set_cell_size(text, size), style))
        room -= size
    return [*fitted, (more[:width], "dim")]


def without_first(line: Line, characters: int) -> Line:
    rest = []
    for text, style in line:
        rest.append((text[characters:], style))
        characters = max(characters - len(text), 0)
    return rest


def spread(left: Line, right: Line, width: int, more: str) -> Line:
    """The right part goes if there is no room for both."""
    room = width - width_of(right)
    return fit(left, room) + right if width_of(left) < room else fit(left, width, more)


def wrapped(text: str, width: int) -> list[str]:
    """At spaces, where a word is not too long for that."""
    return [line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, max(width, 2))]
