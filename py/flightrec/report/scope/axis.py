"""The scope's axes. A range changes only when it has to, so that the picture stays calm."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s"), (1e-9, "ns"))
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
_GAP = 4

Range = tuple[float, float]


class _Axis(pg.AxisItem):  # type: ignore[misc]
    """Paints only its labels, in a fraction of pyqtgraph's time. `Lines` draws the grid."""

    _ticks_for: object = None
    _ticks: Sequence[tuple[int, str]] = ()

    def ticks(self, length: int) -> Sequence[tuple[int, str]]:
        """Each tick's label, and its distance in pixels from the left or the top."""
        low, high = self.range
        if (low, high, length) != self._ticks_for and low < high and length > 0:
            self._ticks_for = low, high, length
            spacing = self.tickSpacing(low, high, length)[0][0]
            steps = range(math.ceil(low / spacing), math.floor(high / spacing) + 1)
            values = [step * spacing for step in steps]
            origin = low if self.orientation == "bottom" else high
            places = [int(abs(value - origin) / (high - low) * length) for value in values]
            self._ticks = list(zip(places, self.tickStrings(values, 1, spacing)))
        return self._ticks

    def paint(self, painter: QPainter, *_: object) -> None:
        if not self.style["showValues"]:
            return
        size, line = self.size(), painter.fontMetrics().height()
        painter.setPen(self.textPen())
        if self.orientation == "bottom":
            for x, text in self.ticks(round(size.width())):
                half = painter.fontMetrics().horizontalAdvance(text) / 2
                if half <= x <= size.width() - half:
                    painter.drawText(QRectF(x - half, 2, 2 * half + 2, line), text)
            return
        side = _RIGHT if self.orientation == "left" else _LEFT
        ticks, room = self.ticks(round(size.height())), size.width() - 2 * _GAP
        # A number that lost its first digits would be another number, so long ones are squeezed.
        width = max([room, *(painter.fontMetrics().horizontalAdvance(text) for _, text in ticks)])
        painter.translate(_GAP, 0)
        painter.scale(room / width, 1)
        for y, text in ticks:
            top = min(max(y - line / 2, 0), size.height() - line)
            painter.drawText(QRectF(0, top, width, line), side, text)


class TimeAxis(_Axis):
    def tickStrings(self, values: Sequence[float], scale: float, spacing: float) -> list[str]:
        largest = max(map(abs, self.range))
        unit, name = next(((unit, name) for unit, name in _UNITS if largest >= unit), _UNITS[-1])
        decimals = max(0, math.ceil(-math.log10(spacing / unit) - 1e-9))
        decimals += round(spacing / unit * 10**decimals, 6) % 1 != 0
        return [f"{value / unit + 0:.{decimals}f} {name}" for value in values]


class ValueAxis(_Axis):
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
    if current:
        bottom, top = current
        if bottom <= low and high <= top and high - low > (top - bottom) / 2:
            return current
    margin = (high - low) / 10
    return low - margin, high + margin


def widened_range(current: Range, low: float, high: float) -> Range:
    """The current range, with room to spare on each side where the values have left it."""
    bottom, top = current
    margin = (max(high, top) - min(low, bottom)) / 2
    return low - margin if low < bottom else bottom, high + margin if high > top else top


def steady_span(current: float, needed: float, may_shrink: bool) -> float:
    fits = needed <= current and not (may_shrink and needed < 0.85 * current)
    return current if fits else 1.05 * needed
