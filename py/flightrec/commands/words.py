"""Splits a debugger's argument text into words, more forgivingly than a shell.

People paste patterns and log lines, so backslashes and stray apostrophes must survive.
"""

from __future__ import annotations

import re

# A quote opens at the start of a word or after `=`, and closes at the end of a word.
_WORD = re.compile(r"""(?:([^\s'"]*=)?(['"])(.*?)\2(?=\s|$))|\S+""", re.DOTALL)


def split_words(text: str) -> list[str]:
    return [(word[1] or "") + word[3] if word[2] else word[0] for word in _WORD.finditer(text)]


def split_unfinished(text: str) -> tuple[list[str], str]:
    """The whole words, and the one being typed without its opening quote."""
    words = split_words(text)
    if not words or text[-1].isspace():
        return words, ""
    return words[:-1], words[-1].lstrip("'\"")
