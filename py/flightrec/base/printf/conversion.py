"""One conversion of a format, and what it makes of each kind of value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Callable

from flightrec.base.printf.custom import show_blob, show_word
from flightrec.base.printf.numbers import bits_of, format_integer, format_pointer, format_real, wrap
from flightrec.base.printf.spec import MAX_FIELD, MAX_NUMBER, MISSING, NULL, Field, Star, from_bytes
from flightrec.base.printf.strings import format_error, format_text, wide_character
from flightrec.base.values import Blob, Lost, Pointer, Text, Value

_MEANINGS = {
    letter: meaning
    for letters, meaning in {
        "diD": "signed",
        "uoxXbBUO": "unsigned",
        "fFeEgGaA": "real",
        "cC": "character",
        "sS": "string",
        "p": "pointer",
        "m": "error",
        "n": "count",
    }.items()
    for letter in letters
}
_BASES = {"i": "d", "u": "d", "D": "d", "U": "d", "O": "o"}
_FIXED_BITS = {
    length: bits
    for bits, lengths in {
        8: ("hh", "w8", "wf8"),
        16: ("h", "w16"),
        32: ("", "v", "w32"),
        64: ("ll", "L", "q", "j", "w64", "wf64"),
    }.items()
    for length in lengths
}


@dataclass(frozen=True)
class Conversion:
    """`argument` is the index of its value, from 0; %m has none."""

    text: str
    flags: str
    width: int | Star | None
    precision: int | Star | None
    length: str
    letter: str
    argument: int | None
    custom: bool = False
    word_size: int = 8
    #: Its argument has 64 bits, which are all shown even if the format forgot to say so.
    long_argument: bool = False

    @cached_property
    def meaning(self) -> str:
        """signed, unsigned, real, character, string, pointer, error, count, custom or unknown."""
        return "custom" if self.custom else _MEANINGS.get(self.letter, "unknown")

    @cached_property
    def bits(self) -> int:
        """The size of the integer that it reads."""
        word = 8 * self.word_size
        bits = (
            word if self.letter in "DUO" and not self.length else _FIXED_BITS.get(self.length, word)
        )
        return 64 if bits == 32 and self.long_argument else bits

    @property
    def wide(self) -> bool:
        return self.letter in "CS" or self.length == "l"

    @property
    def reads_string(self) -> bool:
        """Whether its argument is surely a string: the `t` of `%ts` may be a custom letter."""
        return self.meaning == "string" and self.length in ("", "l")

    @cached_property
    def has_star(self) -> bool:
        return isinstance(self.width, Star) or isinstance(self.precision, Star)

    @property
    def widening(self) -> tuple[int | Star | None, ...]:
        """Its amounts that can add characters."""
        return (self.width,) if self.meaning == "string" else (self.width, self.precision)

    def render(self, args: Sequence[Value], error: int = 0) -> str:
        if self.meaning == "count":
            return ""
        field = self.field(args)
        if self.argument is None:
            return format_error(error, field)
        if self.argument >= len(args):
            return field.pad(MISSING)
        return self._show(args[self.argument], field)

    def field(self, args: Sequence[Value]) -> Field:
        """Its layout for these arguments. A `*` that has no number counts as absent."""
        flags, width, precision = self.flags, self.width, self.precision
        if isinstance(width, Star):
            width = _star_value(width, args) or 0
            flags += "-" if width < 0 else ""
        if isinstance(precision, Star):
            given = _star_value(precision, args)
            precision = None if given is None or given < 0 else given
        longest = MAX_NUMBER if self.meaning == "string" else MAX_FIELD
        return Field(flags, min(abs(width or 0), MAX_FIELD), precision and min(precision, longest))

    @cached_property
    def python_spec(self) -> str | None:
        """What makes Python's % operator print the same, for integers in `exact_range`, finite
        reals or whole ASCII strings."""
        if self.has_star or any(isinstance(n, int) and n > MAX_FIELD for n in self.widening):
            return None
        flags, width = self.flags.replace("'", "").replace("I", ""), self.width or ""
        if self.meaning == "real" and self.letter not in "aA":
            precision = "" if self.precision is None else f".{self.precision}"
            return f"%{flags}{width}{precision}{self.letter}"
        if self.precision is not None:
            return None
        if self.meaning == "string":
            return f"%{'-' * ('-' in flags)}{width}s"
        if self.meaning == "pointer" and not flags.strip("-0"):
            return f"%#{flags}{width}x"
        if self.meaning == "unsigned":
            flags = flags.replace("+", "").replace(" ", "")
        base = _BASES.get(self.letter, self.letter)
        if self.meaning in ("signed", "unsigned") and base in ("xX" if "#" in flags else "doxX"):
            return f"%{flags}{width}{base}"
        return None

    @cached_property
    def exact_range(self) -> range:
        """The integers that `python_spec` prints as C does."""
        if self.meaning == "signed":
            return range(-1 << self.bits - 1, 1 << self.bits - 1)
        if self.meaning == "unsigned":
            return range(int("#" in self.flags), 1 << self.bits)
        return range(1, 1 << 8 * self.word_size) if self.meaning == "pointer" else range(0)

    def renderer(self) -> Callable[[Sequence[Value], int], str]:
        """`render`, with a short cut for ordinary values. The argument must be there."""
        spec, index, render = self.python_spec, self.argument, self.render
        if spec is None or index is None:
            return render
        low, high = self.exact_range.start, self.exact_range.stop

        def integer(args: Sequence[Value], error: int) -> str:
            value = args[index]
            return spec % value if isinstance(value, int) and low <= value < high else render(args)

        def real(args: Sequence[Value], error: int) -> str:
            value = args[index]
            return spec % value if type(value) is float and math.isfinite(value) else render(args)

        def string(args: Sequence[Value], error: int) -> str:
            value = args[index]
            return spec % value if type(value) is Text and value.isascii() else render(args)

        return {"real": real, "string": string}.get(self.meaning, integer)

    def _show(self, value: Value, field: Field) -> str:
        if isinstance(value, str):
            if self.meaning == "string":
                return format_text(value, field, wide=self.wide)
            return format_text(value, field._replace(precision=None))
        if isinstance(value, Lost):
            return field.pad(f"<{value.reason}>")
        if isinstance(value, Blob):
            return field.pad(show_blob(value))
        return self._show_number(value, field)

    def _show_number(self, value: float, field: Field) -> str:
        meaning = self.meaning
        if meaning == "real":
            return format_real(float(value), self.letter, field)
        plain = Field("-" * ("-" in field.flags), field.width, None)
        # %x and its like show a real's bits, as in the original, whose clients ask for that.
        if isinstance(value, float) and meaning != "custom" and self.letter not in "oOxXbB":
            return format_real(value, "g", plain._replace(precision=15))
        if meaning in ("signed", "unsigned"):
            signed = meaning == "signed"
            number = wrap(bits_of(value), self.bits, signed=signed)
            return format_integer(
                number, _BASES.get(self.letter, self.letter), field, signed=signed
            )
        word = wrap(bits_of(value), 8 * self.word_size, signed=False)
        if meaning == "character":
            code = word & 0xFFFFFFFF
            return field.pad(wide_character(code) if self.wide else from_bytes(bytes([code & 255])))
        if meaning == "pointer":
            return format_pointer(word, field)
        if meaning == "custom":
            return field.pad(show_word(self.letter, word))
        if not isinstance(value, Pointer):
            return plain.pad(str(value))
        return plain.pad(NULL) if meaning == "string" and not word else format_pointer(word, plain)


def _star_value(star: Star, args: Sequence[Value]) -> int | None:
    value = args[star.argument] if star.argument < len(args) else None
    return wrap(value, 32, signed=True) if isinstance(value, int) else None
