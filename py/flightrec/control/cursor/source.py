"""The source lines around a record statement."""

from __future__ import annotations

import os
from collections.abc import Iterable

from flightrec.base.escaping import escape

_CONTEXT = 2
_LARGEST_FILE = 16 << 20
_LONGEST_LINE = 400
#: Lexing starts this far up, to be right about a comment that began earlier and still be quick.
_LEAD_IN = 60


def find_source(file: str, programs: Iterable[str | None], sysroot: str | None) -> str | None:
    """Look where the compiler said, then beside and above the program."""
    candidates = [os.path.join(sysroot, file.lstrip("/"))] if sysroot else []
    candidates.append(file)
    for program in filter(None, programs):
        directory = os.path.dirname(os.path.abspath(program))
        candidates += [os.path.join(directory, up, file) for up in ("", "..")]
        candidates.append(os.path.join(directory, os.path.basename(file)))
    return next((path for path in candidates if os.path.isfile(path)), None)


def source_excerpt(path: str, line: int, *, colour: bool) -> list[str]:
    """Numbered lines with an arrow at `line`; none if the file does not have that line."""
    try:
        with open(path, "rb") as file:
            lines = file.read(_LARGEST_FILE).splitlines()
    except OSError:
        return []
    if not 0 < line <= len(lines):
        return []
    lexed_from, first = max(line - _LEAD_IN, 1), max(line - _CONTEXT, 1)
    texts = [
        escape(text[:_LONGEST_LINE].decode("utf-8", "surrogateescape").expandtabs())
        for text in lines[lexed_from - 1 : line + _CONTEXT]
    ]
    if colour:
        texts = _highlighted(texts, path)
    return [
        f"{'=>' if number == line else '  '} {number:<5} {text}".rstrip()
        for number, text in enumerate(texts[first - lexed_from :], first)
    ]


def _highlighted(lines: list[str], path: str) -> list[str]:
    try:
        from pygments import highlight
        from pygments.formatters.terminal import TerminalFormatter
        from pygments.lexers import get_lexer_by_name
    except ImportError:
        return lines
    language = {".c": "c", ".py": "python"}.get(os.path.splitext(path)[1], "cpp")
    lexer = get_lexer_by_name(language, stripnl=False)
    painted: str = highlight("\n".join(lines) + "\n", lexer, TerminalFormatter())
    return painted.split("\n")[: len(lines)]
