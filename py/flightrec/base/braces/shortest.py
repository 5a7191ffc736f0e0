"""A real in the fewest digits that read back as the same number."""

from __future__ import annotations

import math
import struct

_SINGLE = struct.Struct("<f")
_LARGEST_SINGLE = 3.4028234663852886e38
_FRACTION_BITS = 23


def format_shortest(magnitude: float, *, single: bool, alternate: bool) -> str:
    """Of a finite number. `single` says that it was a float, which has fewer digits to keep."""
    text = repr(_shortened_single(magnitude) if single else magnitude)
    if not alternate:
        return text.removesuffix(".0")
    return text if "." in text else text.replace("e", ".e")


def _shortened_single(magnitude: float) -> float:
    """The double whose `repr` has the shortest digits of this float."""
    if not 0 < magnitude <= _LARGEST_SINGLE:
        return magnitude
    data = _SINGLE.pack(magnitude)
    if _SINGLE.unpack(data)[0] != magnitude:
        return magnitude
    biased, fraction = divmod(int.from_bytes(data, "little"), 1 << _FRACTION_BITS)
    quarters = 4 * (fraction | bool(biased) << _FRACTION_BITS)
    twos, tens = max(biased, 1) - 152, math.floor(math.log10(magnitude)) - 10
    # In units of 10**tens, a quarter of the step to the next float is numerator / denominator.
    numerator = 2 ** max(twos, 0) * 10 ** max(-tens, 0)
    denominator = 2 ** max(-twos, 0) * 10 ** max(tens, 0)
    # The float below a power of two is half as far. An odd one loses both ties when read back.
    below, odd = 1 if not fraction and biased > 1 else 2, fraction & 1
    least = -(-((quarters - below) * numerator + odd) // denominator)
    most = ((quarters + 2) * numerator - odd) // denominator
    unit = 1
    while most - most % (10 * unit) >= least:
        unit, tens = 10 * unit, tens + 1
    digits, rest = divmod(quarters * numerator, unit * denominator)
    up = 2 * rest + (digits & 1) > unit * denominator
    digits += digits * unit < least or (up and (digits + 1) * unit <= most)
    return float(f"{digits}e{tens}")
