"""Record statements, and the meaning of their words, which only the format tells."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from flightrec.base.values import Pointer, Value
from flightrec.history.model import Site
from flightrec.stores.layout.classic.target import Target

#: Release 1.0 has no second colon.
_LOCATION = re.compile(r"(.*?):(\d{1,9}):?")
_MOST_ARGUMENTS = 12


class Statement:
    """A site, and how to read each of its arguments."""

    def __init__(self, site: Site, target: Target, note: Callable[[str], None]) -> None:
        self.site = site
        #: The original keeps no errno, so %m shows an unknown error.
        self.error = -1 if site.parsed.uses_errno else 0
        self._target = target
        self._note = note
        count = min(site.parsed.argument_count, _MOST_ARGUMENTS)
        self._readers = [self._reader(index) for index in range(count)]
        conversions = map(site.parsed.conversion_of, range(count))
        self._unchanged_below = [
            1 << 31 if each and each.meaning in ("signed", "unsigned") else 0
            for each in conversions
        ]

    def values(self, words: Sequence[int]) -> tuple[Value, ...]:
        return tuple([read(word) for read, word in zip(self._readers, words)])

    def columns(self, words: Sequence[Sequence[int]]) -> list[Sequence[Value]]:
        """The values of many records, from a column of words for each argument."""
        return [
            column if max(column) < unchanged else list(map(read, column))
            for read, unchanged, column in zip(self._readers, self._unchanged_below, words)
        ]

    def _reader(self, index: int) -> Callable[[int], Value]:
        parsed = self.site.parsed
        if parsed.permanent_strings.get(index) == 1:
            return self._permanent_string
        conversion = parsed.conversion_of(index)
        if conversion is not None and conversion.meaning in ("signed", "unsigned"):
            # A word holds the integer as its own type extended it, whatever the format says.
            bits = min(max(conversion.bits, 32), 8 * self.site.word_size)
            mask, sign = (1 << bits) - 1, (conversion.meaning == "signed") << bits - 1
            return lambda word: ((word & mask) ^ sign) - sign
        return partial(parsed.value_of_word, index)

    def _permanent_string(self, address: int) -> Value:
        text = self._target.text(address)
        if text is None and address:
            self._note("some %+s strings cannot be read, and are shown as addresses")
        return Pointer(address) if text is None else text


def read_site(target: Target, format_address: int, where: int, custom_letters: str) -> Site | None:
    """The site with that `file:line:format` and function name; None if its text is not there."""
    text: str | None = target.text(format_address)
    if text is None:
        return None
    file = line = None
    if location := _LOCATION.match(text):
        file, line, text = location[1], int(location[2]), text[location.end() :]
    mark = text[:1] if text.startswith((">", "<", "=")) else ""
    function = target.text(where)
    return Site(
        text[len(mark) :].removesuffix("\n"),
        file,
        line,
        None if function is None else str(function),
        mark,
        target.word_size,
        custom_letters,
    )


def unknown_site(target: Target, format_address: int, slots: int) -> Site:
    """Shows the bare words of a record whose format is in a binary that we lack."""
    words = " %#lx" * (4 * slots)
    return Site(f"<format at {format_address:#x}>{words}", word_size=target.word_size)
