"""The scope's axes. Drawing one is slow, so its range changes only when it has to."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pyqtgraph as pg

_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"), (1e-9, "ns"))

Range = tuple[float, float]


class TimeAxis(pg.AxisItem):  # type: ignore[misc]
    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        largest = max(map(abs, self.range))
        unit, name = next((pair for pair in _UNITS if largest >= pair[0]), _UNITS[-1])
        decimals = max(0, math.ceil(-math.log10(spacing / unit) - 1e-9))
        decimals += round(spacing / unit * 10**decimals, 6) % 1 != 0
        return [f"{value / unit + 0:.{decimals}f} {name}" for value in values]


class ValueAxis(pg.AxisItem):  # type: ignore[misc]
    suffix = ""

    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        largest = max(*map(abs, self.range), spacing)
        digits = min(15, max(6, math.ceil(math.log10(largest / spacing)) + 1))
        return [f"{0 if abs(v) < spacing / 1e6 else v:.{digits}g}{self.suffix}" for v in values]


def steady_range(current: Range | None, low: float, high: float) -> Range:
    """A range for these values: the current one, while they fit it and fill half of it."""
    least_span = max(abs(low), abs(high)) * 1e-9
    if high - low <= max(least_span, 1e-150):
        margin = abs(low) / 10 if abs(low) > 1e-150 else 1.0
        return low - margin, high + margin
    if current and current[0] <= low and high <= current[1]:  # noqa: SIM102 - two separate tests
        if high - low > (current[1] - current[0]) / 2:
            return current
    margin = (high - low) / 10
    return low - margin, high + margin


def widened_range(current: Range, low: float, high: float) -> Range:
    """The current range, with room to spare on each side where the values have left it."""
    margin = (max(high, current[1]) - min(low, current[0])) / 2
    return (
        low - margin if low < current[0] else current[0],
        high + margin if high > current[1] else current[1],
    )


def steady_span(current: float, needed: float, may_shrink: bool) -> float:
    fits = needed <= current and not (may_shrink and needed < 0.85 * current)
    return current if fits else 1.05 * needed
