"""Round numbers for axes. The arithmetic is exact, so 64-bit integers and 1e308 are no trouble."""

from __future__ import annotations

import math
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from flightrec.report.output import text

_UNITS = ((10**9, "s"), (10**6, "ms"), (10**3, "us"), (1, "ns"))
_LONGEST_PLAIN = 12
_MOST_TIME_DIGITS = 6


class Tick(NamedTuple):
    place: Fraction
    label: str


class TimeAxis(NamedTuple):
    """Where `origin` is not 0, the labels count from it."""

    ticks: list[Tick]
    origin: int

    @property
    def caption(self) -> str:
        return f"time since {seconds(self.origin) if self.origin else 'the program started'}"


def round_step(least: Fraction) -> Fraction:
    """The first of 1, 2, 5, 10, ... times a power of ten that is at least this."""
    power = Fraction(10) ** (len(str(least.numerator)) - len(str(least.denominator)) - 1)
    return next(power * m for m in (1, 2, 5, 10, 20, 50, 100) if power * m >= least)


def value_ticks(low: float, high: float, steps: int) -> list[Tick]:
    """At most `steps` + 1 evenly spaced ticks that enclose the values."""
    least, most = Fraction(str(low)), Fraction(str(high))
    if least == most:
        margin = round_step(abs(least) / 10) if least else Fraction(1)
        least, most = least - margin, most + margin
    step = round_step((most - least) / steps)
    if isinstance(low, int) and isinstance(high, int):
        step = max(step, Fraction(1))
    while math.ceil(most / step) - math.floor(least / step) > max(steps, 2):
        step = round_step(step * Fraction(11, 10))
    places = [n * step for n in range(math.floor(least / step), math.ceil(most / step) + 1)]
    return [Tick(place, _exact(place)) for place in places]


def time_axis(start: int, end: int, steps: int) -> TimeAxis:
    if start == end:
        return TimeAxis([Tick(Fraction(start), seconds(start))], 0)
    step = int(round_step(max(Fraction(end - start, steps), Fraction(1))))
    places = range(-(-start // step) * step, end + 1, step) or range(start, start + 1)
    origin = places[0] if abs(end) // step >= 10 ** (_MOST_TIME_DIGITS - 1) else 0
    largest = max(abs(places[-1] - origin), step)
    unit, name = next((unit, name) for unit, name in _UNITS if largest >= unit)
    sign = "+" if origin else ""
    labels = (f"{sign}{_exact(Fraction(place - origin, unit))} {name}" for place in places)
    return TimeAxis([Tick(Fraction(place), label) for place, label in zip(places, labels)], origin)


def seconds(time_ns: int) -> str:
    """As in a dump's line."""
    return text.seconds(time_ns, 9).removesuffix("000") + " s"


def number(value: float) -> str:
    """An integer in full, and a real to six digits or its whole part."""
    if isinstance(value, int):
        return str(value)
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _exact(value: Fraction) -> str:
    context = Context(prec=30)
    digits = context.normalize(context.divide(Decimal(value.numerator), value.denominator))
    plain = f"{digits:f}"
    return plain if len(plain) <= _LONGEST_PLAIN else min(plain, f"{digits:e}", key=len)
