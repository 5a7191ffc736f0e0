"""The inside of a graph: its grid and lines.

It is a plain widget over pyqtgraph's view, whose scene costs too much to paint for each frame.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QLine, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from flightrec.report.scope import theme
from flightrec.report.scope.rolling import Floats

_DOT_RADIUS = 2.5
_FARTHEST = 1e6  # pixels; Qt draws badly beyond what an int holds
_PANEL, _GRID = QColor(theme.PANEL), QColor(theme.GRID)


class Line(NamedTuple):
    """In pixels. `joined` says of each point whether a stroke leads on to the next."""

    xs: Floats
    ys: Floats
    joined: NDArray[np.bool_]
    colour: QColor
    dotted: bool


class Lines(QWidget):
    painting = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)  # spares what lies below
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._ticks: tuple[Sequence[int], Sequence[int]] = (), ()
        self._grid: list[QLine] = []
        self._strokes: list[tuple[Any, Line]] = []

    def show_grid(self, area: QRect, xs: Sequence[int], ys: Sequence[int]) -> None:
        if (area, xs, ys) != (self.geometry(), *self._ticks):
            self.setGeometry(area)
            self._ticks = xs, ys
            right, bottom = area.width() - 1, area.height() - 1
            self._grid = [QLine(x, 0, x, bottom) for x in (0, *xs, right)]
            self._grid += [QLine(0, y, right, y) for y in (*ys, bottom)]

    def show_lines(self, lines: Sequence[Line]) -> None:
        self._strokes = []
        for line in lines:
            connect = "all" if line.joined[:-1].all() else line.joined
            xs = line.xs.clip(-_FARTHEST, _FARTHEST)
            self._strokes.append((pg.arrayToQPath(xs, line.ys, connect, finiteCheck=False), line))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.painting.emit()
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), _PANEL)
            painter.setPen(_GRID)
            painter.drawLines(self._grid)
            for path, line in self._strokes:
                pen = QPen(line.colour, 0)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing, line.dotted)
                painter.strokePath(path, pen)
                if line.dotted:
                    painter.setPen(pen)
                    painter.setBrush(line.colour)
                    for x, y in zip(line.xs.tolist(), line.ys.tolist()):
                        painter.drawEllipse(QPointF(x, y), _DOT_RADIUS, _DOT_RADIUS)
