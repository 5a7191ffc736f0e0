"""A prepared format, which renders one record or whole columns of them."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Sequence
from typing import Any, Callable

from flightrec.base.printf.conversion import Conversion
from flightrec.base.printf.numbers import wrap
from flightrec.base.printf.spec import MAX_FIELD, Star, from_bytes, to_bytes
from flightrec.base.values import Kind, Pointer, Text, Value

Column = Sequence[Any]

_WIDE_CHARACTER_SIZE = 4
_KIND_LIMITS = {
    Kind.INT32: (-1 << 31, (1 << 31) - 1),
    Kind.UINT32: (0, (1 << 32) - 1),
    Kind.INT64: (-1 << 63, (1 << 63) - 1),
    Kind.UINT64: (0, (1 << 64) - 1),
}


class Format:
    """Made by `parse_format`."""

    def __init__(self, text: str, pieces: Sequence[str | Conversion], word_size: int) -> None:
        self.text = text
        self.pieces = pieces
        self.word_size = word_size
        self.conversions = tuple(piece for piece in pieces if isinstance(piece, Conversion))
        self.uses_errno = any(conversion.argument is None for conversion in self.conversions)
        self._uses: dict[int, list[Conversion]] = {}
        for conversion in self.conversions:
            if conversion.argument is not None:
                self._uses.setdefault(conversion.argument, []).append(conversion)
        self._stars = {
            amount.argument
            for conversion in self.conversions
            for amount in (conversion.width, conversion.precision)
            if isinstance(amount, Star)
        }
        #: How many arguments it asks for.
        self.argument_count = max((*self._uses, *self._stars), default=-1) + 1
        self._template = "".join(
            piece.replace("%", "%%") if isinstance(piece, str) else "%s" for piece in pieces
        )
        amounts = [amount for conversion in self.conversions for amount in conversion.widening]
        self._fixed = len(text) + sum(min(n, MAX_FIELD) for n in amounts if isinstance(n, int))
        self._given = [amount.argument for amount in amounts if isinstance(amount, Star)]
        #: The arguments that %+s shows, each with the size of its characters.
        self.permanent_strings = {
            index: _WIDE_CHARACTER_SIZE if use.wide else 1
            for index in self._uses
            for use in self.string_conversions(index)
            if "+" in use.flags
        }
        self._renderers = [conversion.renderer() for conversion in self.conversions]

    def __repr__(self) -> str:
        return f"Format({self.text!r})"

    def render(self, args: Sequence[Value], error: int = 0) -> str:
        """The message, with nothing escaped; invalid UTF-8 is kept as surrogates."""
        if len(args) >= self.argument_count:
            fields = [render(args, error) for render in self._renderers]
        else:
            fields = [conversion.render(args, error) for conversion in self.conversions]
        message = self._template % tuple(fields)
        # Bytes from neighbouring fields, as in "%c%c", may make up one character.
        return message if message.isascii() else from_bytes(to_bytes(message))

    def padding(self, columns: Callable[[], Sequence[Column]]) -> int:
        """At most how many characters a message has that its record does not hold itself."""
        if not (self._given or self.permanent_strings):
            return self._fixed
        values = dict(enumerate(columns()))
        widths = (max(map(_width, set(values.get(n, (0,))))) for n in self._given)
        lengths = (
            len(self._uses[n]) * max(map(_length, set(values.get(n, (0,)))))
            for n in self.permanent_strings
        )
        return self._fixed + sum(widths) + sum(lengths)

    def conversion_of(self, index: int) -> Conversion | None:
        """The first conversion that shows an argument."""
        return self._uses[index][0] if index in self._uses else None

    def string_conversions(self, index: int) -> Sequence[Conversion]:
        """An argument's conversions, if all read it as the same kind of string; else none."""
        uses = self._uses.get(index, [])
        agreed = all(use.reads_string and use.wide == uses[0].wide for use in uses)
        return uses if agreed and index not in self._stars else ()

    def value_of_word(self, index: int, word: int) -> Value:
        """An argument of unknown type, read as its conversion asks."""
        meanings = {use.meaning for use in self._uses.get(index, ())}
        bits = 8 * self.word_size
        if "real" in meanings:
            data = wrap(word, bits, signed=False).to_bytes(self.word_size, "little")
            return float(struct.unpack("<d" if self.word_size == 8 else "<f", data)[0])
        if "signed" in meanings or index in self._stars:
            return wrap(word, 64 if word >> bits else bits, signed=True)
        return word if meanings <= {"unsigned", "character"} else Pointer(word)

    def template(
        self,
        columns: Sequence[Column],
        escape: Callable[[str], str],
        *,
        kinds: Sequence[int] = (),
        errors: Sequence[int] = (),
    ) -> tuple[str, list[Column]]:
        """The fast way to render many records: `template % row for row in zip(*fields)`.

        `columns` has a non-empty column for each argument. `kinds` saves checking their types and
        ranges. `errors` is needed if `uses_errno`. Returns the template and the fields, which
        together give escaped messages.
        """
        template = ""
        fields: list[Column] = []
        texts: list[str] = []
        for piece in self.pieces:
            if isinstance(piece, Conversion) and not _is_constant(piece, len(columns)):
                spec, field = _field(piece, columns, kinds, errors)
                template += spec
                fields.append(field)
                if spec.endswith("s"):
                    texts += field
            else:
                text = piece if isinstance(piece, str) else piece.render(())
                template += text.replace("%", "%%")
        if (template + "".join(texts)).isprintable():
            return template, fields
        if not fields:
            return escape(from_bytes(to_bytes(template))), []
        return "%s", [[escape(from_bytes(to_bytes(template % row))) for row in zip(*fields)]]


def _width(value: Value) -> int:
    return min(abs(value), MAX_FIELD) if isinstance(value, int) else MAX_FIELD


def _length(value: Value) -> int:
    return len(value) if isinstance(value, str) else 0


def _is_constant(conversion: Conversion, argument_count: int) -> bool:
    if conversion.argument is None or (conversion.has_star and argument_count):
        return False
    return conversion.argument >= argument_count


def _field(
    conversion: Conversion, columns: Sequence[Column], kinds: Sequence[int], errors: Sequence[int]
) -> tuple[str, Column]:
    index, spec = conversion.argument, conversion.python_spec
    if index is None or index >= len(columns):
        render: Callable[[Sequence[Value], int], str] = conversion.render
    elif spec and _suits(conversion, columns[index], kinds[index] if kinds else Kind.WORD):
        return spec, columns[index]
    else:
        render = conversion.renderer()
    rows = zip(*columns) if columns else itertools.repeat(())
    return "%s", list(map(render, rows, errors or itertools.repeat(0, len(columns[0]))))


def _suits(conversion: Conversion, column: Column, kind: int) -> bool:
    """Whether Python's own conversion is right for the whole column."""
    is_uniform = kind in _KIND_LIMITS or kind == Kind.DOUBLE
    types = {type(column[0])} if is_uniform else set(map(type, column))
    if conversion.meaning == "string":
        return types <= {Text, str} and (not conversion.width or "".join(column).isascii())
    if conversion.meaning == "real":
        return types == {float} and math.isfinite(sum(column))
    if not types <= {int, Pointer}:
        return False
    low, high = conversion.exact_range.start, conversion.exact_range.stop
    least, most = _KIND_LIMITS.get(Kind(kind), (-math.inf, math.inf))
    return (low <= least or low <= min(column)) and (most < high or max(column) < high)
