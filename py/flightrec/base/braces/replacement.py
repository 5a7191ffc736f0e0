"""One field of a {} format, and what it makes of each type of value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flightrec.base.braces.shortest import format_shortest
from flightrec.base.braces.text import aligned, format_characters
from flightrec.base.printf import MAX_FIELD, Conversion, Star
from flightrec.base.printf.custom import show_blob
from flightrec.base.printf.numbers import format_real
from flightrec.base.printf.spec import MAX_NUMBER, MISSING, NULL, Field, from_bytes
from flightrec.base.values import Blob, Lost, Value

_INTEGER_LETTERS = frozenset("bBdoxX")
_REAL_LETTERS = frozenset("aAeEfFgG")
#: Types whose meaning no letter changes, each with that meaning and printf's letter for it.
_FIXED_MEANINGS = {
    **dict.fromkeys("sx", ("string", "s")),
    **dict.fromkeys("fd", ("real", "g")),
    "p": ("pointer", "p"),
}


@dataclass(frozen=True)
class Replacement(Conversion):
    """`letter` is that of the nearest printf conversion, and `presentation` the field's own."""

    type: str = "i"
    unit: str = ""
    presentation: str = ""
    fill: str = " "
    align: str = ""

    @classmethod
    def of(cls, type_and_unit: str, presentation: str, **layout: Any) -> Replacement:
        type, unit = type_and_unit[0], type_and_unit[1:]
        if type in _FIXED_MEANINGS:
            letter = _FIXED_MEANINGS[type][1]
        elif presentation in _INTEGER_LETTERS:
            letter = presentation
        else:
            letter = "c" if presentation == "c" or type in "bc" else "d"
        return cls(
            length="", letter=letter, type=type, unit=unit, presentation=presentation, **layout
        )

    @cached_property
    def meaning(self) -> str:
        if self.type in _FIXED_MEANINGS:
            return _FIXED_MEANINGS[self.type][0]
        return "character" if self.letter == "c" else "unsigned" if self.type == "u" else "signed"

    @cached_property
    def bits(self) -> int:
        return 64

    def field(self, args: Sequence[Value]) -> Field:
        """A negative amount, for which std::format would throw, counts as absent."""
        longest = MAX_NUMBER if self.meaning == "string" else MAX_FIELD
        width = _resolved(self.width, args, MAX_FIELD)
        return Field(self.flags, width or 0, _resolved(self.precision, args, longest))

    @cached_property
    def python_spec(self) -> str | None:
        if self.has_star or any(isinstance(n, int) and n > MAX_FIELD for n in self.widening):
            return None
        if self.unit or self.fill != " " or self.align == "^":
            return None
        left = "-" if (self.align or self._usual_align) == "<" else ""
        if self.meaning == "string":
            is_whole = self.precision is None and self.presentation != "?"
            return f"%{left}{self.width or ''}s" if is_whole else None
        start = f"%{left}{self.flags}{self.width or ''}"
        if self.meaning == "real" and self.presentation in _REAL_LETTERS - {"a", "A"}:
            precision = "" if self.precision is None else f".{self.precision}"
            return start + precision + self.presentation
        return start + self.letter if self.letter in "dxX" else None

    @cached_property
    def exact_range(self) -> range:
        return range(-1 << 63, 1 << 64)

    @property
    def _usual_align(self) -> str:
        return "<" if self.unit or self.meaning in ("string", "character") else ">"

    def render(self, args: Sequence[Value], error: int = 0) -> str:
        if self.argument is None or self.argument >= len(args):
            return MISSING
        field = self.field(args)
        shown = self._show(args[self.argument], field) + self.unit
        return aligned(shown, field.width, self.align or self._usual_align, self.fill)

    def _show(self, value: Value, field: Field) -> str:
        if isinstance(value, str):
            return format_characters(value, field.precision, '"' * (self.presentation == "?"))
        if isinstance(value, Lost):
            return f"<{value.reason}>"
        if isinstance(value, Blob):
            return show_blob(value)
        if "0" not in field.flags:
            field = field._replace(width=0)
        if isinstance(value, float):
            return self._show_real(value, field)
        if self.meaning == "string":
            return f"{value:#x}" if value else NULL
        if self.meaning == "pointer":
            letter = "X" if self.presentation == "P" else "x"
            return _integer(value, letter, field._replace(flags=field.flags + "#"))
        if self.meaning != "character":
            return _integer(value, self.letter if self.letter in _INTEGER_LETTERS else "d", field)
        if self.type == "b" and self.presentation != "c":
            return "true" if value else "false"
        quote = "'" * (self.presentation == "?")
        return format_characters(from_bytes(bytes([value & 255])), None, quote)

    def _show_real(self, value: float, field: Field) -> str:
        if self.presentation in _REAL_LETTERS:
            return format_real(value, self.presentation, field)
        if field.precision is not None:
            return format_real(value, "f" if self.unit else "g", field)
        if self.unit or not math.isfinite(value):
            return format_real(value, "g", field)
        digits = format_shortest(abs(value), single=self.type == "f", alternate="#" in field.flags)
        return field.pad_number(field.sign(math.copysign(1, value) < 0), digits)


def _resolved(amount: int | Star | None, args: Sequence[Value], most: int) -> int | None:
    given: object = amount
    if isinstance(amount, Star):
        given = args[amount.argument] if amount.argument < len(args) else None
    return min(given, most) if isinstance(given, int) and given >= 0 else None


def _integer(number: int, letter: str, field: Field) -> str:
    prefix = field.sign(number < 0)
    if "#" in field.flags and letter != "d":
        prefix += "0" * bool(number) if letter == "o" else "0" + letter
    return field.pad_number(prefix, format(abs(number), "b" if letter == "B" else letter))
