"""Integers, addresses and floating-point numbers as glibc prints them."""

from __future__ import annotations

import math
import struct

from flightrec.base.printf.spec import Field

_DOUBLE = struct.Struct("<d")
_FRACTION_DIGITS = 13


def bits_of(number: float) -> int:
    """An integer itself, or the bits of a double."""
    return int.from_bytes(_DOUBLE.pack(number), "little") if isinstance(number, float) else number


def wrap(number: int, bits: int, *, signed: bool) -> int:
    """What a C integer of that size makes of `number`."""
    half = 1 << bits - 1 if signed else 0
    return (number + half & (1 << bits) - 1) - half


def format_integer(number: int, base: str, field: Field, *, signed: bool) -> str:
    """`base` is one of "doxXbB"."""
    digits = format(abs(number), "b" if base == "B" else base)
    if field.precision is not None:
        digits = (digits if number else "").rjust(field.precision, "0")
    prefix = field.sign(number < 0) if signed else ""
    if "#" in field.flags:
        if base == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif base in "xXbB" and number:
            prefix += "0" + base
    if field.precision is None:
        return field.pad_number(prefix, digits)
    return field.pad(prefix + digits)


def format_pointer(address: int, field: Field) -> str:
    if not address:
        return field.pad("(nil)")
    return format_integer(address, "x", field._replace(flags=field.flags + "#"), signed=True)


def format_real(number: float, letter: str, field: Field) -> str:
    sign = field.sign(math.copysign(1, number) < 0)
    case = str.upper if letter.isupper() else str.lower
    if not math.isfinite(number):
        return field.pad(sign + case("nan" if math.isnan(number) else "inf"))
    if letter in "aA":
        return field.pad_number(sign + case("0x"), case(_hexadecimal(abs(number), field)))
    template = ("%#.*" if "#" in field.flags else "%.*") + letter
    precision = 6 if field.precision is None else field.precision
    return field.pad_number(sign, template % (precision, abs(number)))


def _hexadecimal(magnitude: float, field: Field) -> str:
    biased, mantissa = divmod(bits_of(magnitude), 1 << 52)
    exponent = max(biased, 1) - 1023 if magnitude else 0
    if biased:
        mantissa |= 1 << 52
    kept = _FRACTION_DIGITS if field.precision is None else min(field.precision, _FRACTION_DIGITS)
    unit = 16 ** (_FRACTION_DIGITS - kept)
    mantissa, rest = divmod(mantissa, unit)
    if 2 * rest + (mantissa & 1) > unit:  # half goes to even
        mantissa += 1
    digits = f"{mantissa:0{kept + 1}x}"
    fraction = digits[1:].rstrip("0").ljust(field.precision or 0, "0")
    point = "." if fraction or "#" in field.flags else ""
    return f"{digits[0]}{point}{fraction}p{exponent:+d}"
