"""All the lines of a graph, as one item: pyqtgraph's own curves cost too much for each frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem

from flightrec.scope.rolling import Floats

_DOT_RADIUS = 2.5
_FARTHEST = 1e6  # pixels; Qt draws badly beyond what an int holds


class Line(NamedTuple):
    """In pixels. `joined` says of each point whether a stroke leads on to the next."""

    xs: Floats
    ys: Floats
    joined: NDArray[np.bool_]
    colour: QColor
    dotted: bool


class Lines(QGraphicsItem):
    def __init__(self, view: Any) -> None:
        super().__init__(view)
        self._area = QRectF()
        self._strokes: list[tuple[Any, Line]] = []

    def show_lines(self, area: QRectF, lines: Sequence[Line]) -> None:
        if area != self._area:
            self.prepareGeometryChange()
            self._area = area
        self._strokes = []
        for line in lines:
            connect = "all" if line.joined[:-1].all() else line.joined
            xs = line.xs.clip(-_FARTHEST, _FARTHEST)
            self._strokes.append((pg.arrayToQPath(xs, line.ys, connect, finiteCheck=False), line))
        self.update()

    def boundingRect(self) -> QRectF:
        return self._area

    def paint(self, painter: QPainter, *_: object, **__: object) -> None:
        for path, line in self._strokes:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, line.dotted)
            painter.setPen(QPen(line.colour, 0))
            painter.strokePath(path, painter.pen())
            if line.dotted:
                painter.setBrush(line.colour)
                for x, y in zip(line.xs.tolist(), line.ys.tolist()):
                    painter.drawEllipse(QPointF(x, y), _DOT_RADIUS, _DOT_RADIUS)
