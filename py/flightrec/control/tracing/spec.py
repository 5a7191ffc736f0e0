"""Cuts a trace specification into items, as native/control/spec_parse.c does."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from flightrec.base.levels import TRACE_FROM_LEVEL, level_number

FILE_COMMANDS = ("output", "output_append", "share")
COMMANDS = ("help", "list", "traces", "dump", *FILE_COMMANDS)

_ITEM = re.compile(r"(-?)(/?)(@?)([^=]*)(?:=(.*))?", re.DOTALL)
_IS_NUMBER = re.compile(r"-|\+?[0-9]")
_NUMBER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|(0[0-7]*)|([0-9]+))")
_DIGITS_IN_ANY_WORD = 21


class Item(NamedTuple):
    """`["-"] ["/"] ["@"] word ["=" value]`. `number` is None when the value is text."""

    text: str
    word: str
    value: str | None
    number: int | None
    is_command: bool
    has_rubbish: bool = False

    @property
    def keyword(self) -> str:
        """For comparing with `all` and the commands, which take any letter case."""
        return self.word.lower()

    @property
    def wants_level(self) -> bool:
        """True for `NAME>=WORD` with a word that is no level."""
        return self.word.endswith(">") and self.number is None and not self.is_command

    @property
    def names(self) -> tuple[str, ...]:
        """The channel names that a text value gives; none ends an export."""
        names = tuple((self.value or "").split(","))
        return names if any(names) else ()


def parse_spec(spec: str, word_size: int = 8) -> list[Item]:
    return [_parse_item(text, word_size) for text in re.split("[: \\t\\r\\n]", spec) if text]


def _parse_item(text: str, word_size: int) -> Item:
    match = _ITEM.fullmatch(text)
    assert match  # every part is optional
    minus, slash, at, word, value = match.groups()
    if value is None:
        return Item(text, word, None, -1 if slash else 0 if minus else 1, bool(at))
    if not _IS_NUMBER.match(value):
        item = Item(text, word, value, None, bool(at))
        if item.wants_level:
            with suppress(ValueError):
                number = TRACE_FROM_LEVEL + level_number(value)
                return Item(text, word[:-1] or "all", None, number, is_command=False)
        return item
    number, length = _read_number(value, word_size)
    return Item(text, word, value, number, bool(at), length != len(value))


def _read_number(text: str, word_size: int) -> tuple[int, int]:
    """What strtol with base 0 gives, and how many characters it takes."""
    match = _NUMBER.match(text)
    if not match:
        return 0, 0
    sign, hexadecimal, octal, decimal = match.groups()
    if decimal:
        size = int(decimal[:_DIGITS_IN_ANY_WORD])
    else:
        size = int(hexadecimal, 16) if hexadecimal else int(octal, 8)
    limit = 1 << (8 * word_size - 1)
    return -min(size, limit) if sign == "-" else min(size, limit - 1), match.end()
