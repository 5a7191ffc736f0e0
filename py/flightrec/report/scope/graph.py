"""One graph of the scope: a heading, the lines of its channels, and a read-out."""

from __future__ import annotations

import html
import math
from time import monotonic
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent
from PySide6.QtWidgets import QFrame, QLabel, QSizePolicy, QVBoxLayout

from flightrec.base.escaping import escape
from flightrec.report.plotting.axes import number, seconds
from flightrec.report.scope import theme
from flightrec.report.scope.axis import (
    Range,
    TimeAxis,
    ValueAxis,
    steady_range,
    steady_span,
    widened_range,
)
from flightrec.report.scope.lines import Line, Lines
from flightrec.report.scope.options import VIEWS, Options
from flightrec.report.scope.track import LINES, Track

_AXIS_WIDTH = 72
_REFIT_SECONDS = 0.5
_PIXELS_PER_DOT = 12
_FARTHEST_SECONDS = 1e10


def plain(text: str) -> str:
    """For a label that takes rich text."""
    return html.escape(escape(text))


class Graph(QFrame):
    """While it follows a program, time counts back from the newest sample. Else it is absolute."""

    zoomed = Signal()
    reset_wanted = Signal()
    chosen = Signal()

    def __init__(self, pattern: str, views: frozenset[str], options: Options) -> None:
        super().__init__()
        self.pattern, self.views = pattern, views
        self.tracks: list[Track] = []
        #: What is on the screen: the samples of each track.
        self.shown: list[tuple[Track, range]] = []
        self._options = options
        self._held: list[Track] | None = None
        self._zoomed = False
        self._origin = self._span = self._refit_due = 0.0
        self._may_shrink = True
        self._values: Range | None = None
        self._timing: Range | None = None
        self._drawn: object = None
        self._absence = ""
        self._colours: list[str] = []
        self._pointer: QPointF | None = None
        self._build()

    def _build(self) -> None:
        self.heading = QLabel(textFormat=Qt.TextFormat.RichText)
        self.heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.heading.setFixedHeight(self.heading.fontMetrics().height() + 2)
        axes: dict[str, Any] = {
            "bottom": TimeAxis("bottom"),
            "left": ValueAxis("left"),
            "right": ValueAxis("right"),
        }
        self.plot = pg.PlotWidget(axisItems=axes, background=theme.PANEL, enableMenu=False)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for axis in axes.values():
            axis.setTextPen(theme.FAINT)
            axis.setStyle(maxTickLevel=0)
            axis.enableAutoSIPrefix(False)
        axes["left"].setWidth(_AXIS_WIDTH)
        axes["left"].setTickDensity(1.4)
        self._timing_axis = axes["right"]
        self._timing_axis.unlinkFromView()
        self._timing_axis.suffix = " \N{MICRO SIGN}s"
        self._timing_axis.setTextPen(theme.TIMING)
        self._timing_axis.setWidth(_AXIS_WIDTH)
        self._grid_axes = axes["bottom"], axes["left"]
        self.plot.hideButtons()
        self.view = self.plot.getViewBox()
        self.lines = Lines(self.plot)
        self.view.disableAutoRange()
        self.view.setMouseEnabled(x=True, y=False)
        self.view.setLimits(xMin=-_FARTHEST_SECONDS, xMax=_FARTHEST_SECONDS, minXRange=1e-8)
        self.view.sigRangeChangedManually.connect(lambda _: self.zoomed.emit())

        self._crosshair = QFrame(self.plot)
        self._crosshair.setStyleSheet(f"background: {theme.FAINT}")
        self.readout = QLabel(self.plot, textFormat=Qt.TextFormat.RichText)
        self.readout.setObjectName("readout")
        for widget in (self._crosshair, self.readout):
            widget.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            widget.hide()
        self.plot.viewport().installEventFilter(self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 3, 4, 0)
        layout.setSpacing(0)
        layout.addWidget(self.heading)
        layout.addWidget(self.plot)
        self.set_focused(False)

    # ------------------------------------------------------------ what it shows

    def set_tracks(self, tracks: list[Track], first_colour: int, absence: str) -> None:
        self.tracks, self._absence = tracks, absence
        if self._held is None:
            count = len(theme.LINES)
            self._colours = [theme.LINES[(first_colour + n) % count] for n in range(len(tracks))]
            self._views_changed()

    def toggle(self, view: str) -> None:
        self.views ^= {view}
        self._views_changed()

    def set_focused(self, focused: bool) -> None:
        edge = theme.LINES[0] if focused else theme.PANEL
        self.setStyleSheet(f"Graph {{ background: {theme.PANEL}; border-left: 2px solid {edge} }}")

    def _views_changed(self) -> None:
        timed = "t" in self.views
        self._timing_axis.setStyle(showValues=timed)
        self._drawn = self._values = None

    def hold(self) -> None:
        """Keep the picture, and all the samples before it, while the program goes on."""
        if self._held is None:
            self._held = [track.frozen() for track in self.tracks]
            self._drawn = None

    def release(self) -> None:
        self._held, self._zoomed, self._drawn = None, False, None

    def zoom_by(self, factor: float) -> None:
        self.view.scaleBy(x=factor)
        self.zoomed.emit()

    def period(self) -> Range:
        """The times at the graph's two ends."""
        start, end = self.view.viewRange()[0]
        return start + self._origin, end + self._origin

    def zoom_to(self, period: Range) -> None:
        self._zoomed, self._origin = True, 0.0
        self.view.setXRange(*period, padding=0)

    def pan_by(self, part: float) -> None:
        start, end = self.view.viewRange()[0]
        self.view.translateBy(x=part * (end - start))
        self.zoomed.emit()

    # ------------------------------------------------------------ drawing

    def draw(self, moving: bool, whole: bool) -> None:
        """`whole`: with neither -w nor -d, show every sample instead of one for each pixel."""
        tracks = self.tracks if self._held is None else self._held
        pixels = max(50, int(self.view.width()))
        counts = [track.received for track in tracks]
        state = counts, self.view.size(), moving, self._zoomed and tuple(self.view.viewRange()[0])
        if state == self._drawn:
            return
        self._drawn = state
        self._may_shrink = not moving or self._held is not None or monotonic() > self._refit_due
        if self._may_shrink:
            self._refit_due = monotonic() + _REFIT_SECONDS
        self.plot.getPlotItem().setVisible(any(counts))
        self.lines.setVisible(any(counts))
        if self._zoomed:
            self.shown = [(track, track.between(*self.view.viewRange()[0])) for track in tracks]
        else:
            self._follow(tracks, 0 if whole else pixels, moving)
        self._draw_lines(pixels)
        self._show_readout()

    def _follow(self, tracks: list[Track], default_samples: int, moving: bool) -> None:
        limit = self._options.seconds
        most = self._options.samples or (0 if limit else default_samples)
        newest = max((track.newest for track in tracks if track.count), default=0.0)
        self.shown = []
        for track in tracks:
            start = track.between(newest - limit, newest).start if limit else 0
            start = max(start, track.count - most) if most else start
            self.shown.append((track, range(start, track.count)))
        starts = [track.column("place")[shown.start] for track, shown in self.shown if shown]
        needed = newest - min(starts, default=newest) or 1e-3
        if limit and not self._options.samples:
            self._span = limit
        else:
            self._span = min(
                steady_span(self._span, needed, self._may_shrink) if moving else needed,
                limit or math.inf,
            )
        self._origin = newest if moving and self._held is None else 0.0
        end = newest - self._origin
        wanted = [end - self._span * (1 if moving else 1.005), end + self._span / 40]
        if wanted != self.view.viewRange()[0]:
            self.view.setXRange(*wanted, padding=0)

    def _draw_lines(self, pixels: int) -> None:
        points = {}
        for index, (track, shown) in enumerate(self.shown):
            if self._zoomed:  # the lines go on to the samples just outside
                shown = range(max(0, shown.start - 1), min(track.count, shown.stop + 1))
            for line in self._lines_of("tmna"):
                points[index, line] = track.points(line, shown, pixels)

        values = [ys for (_, line), (_, ys, _) in points.items() if line != "timing"]
        if not self._zoomed:
            values += [np.array(track.limits, float) for track, _ in self.shown if track.limits]
        value_range = _fitted(self._values, values, self._may_shrink)
        if value_range != self._values:
            self._values = value_range
            self.view.setYRange(*value_range, padding=0)
        timings = [ys for (_, line), (_, ys, _) in points.items() if line == "timing"]
        timing_range = _fitted(self._timing, [np.zeros(1), *timings], self._may_shrink)
        if timings and timing_range != tuple(self._timing_axis.range):
            self._timing = timing_range
            self._timing_axis.setRange(*timing_range)

        area = self.view.mapRectToScene(self.view.rect()).toRect()
        lengths = area.width(), area.height()
        grid = ([at for at, _ in axis.ticks(n)] for axis, n in zip(self._grid_axes, lengths))
        self.lines.show_grid(area, *grid)
        (start, end), lines = self.period(), []
        for (index, line), (xs, ys, joined) in points.items():
            low, high = timing_range if line == "timing" else value_range
            xs = (xs - start) * (area.width() / (end - start))
            ys = (high - ys) * (area.height() / (high - low))
            colour = _colour_of(line, self._colours[index], len(self._colours) == 1)
            dotted = line == "value" and len(xs) * _PIXELS_PER_DOT <= pixels
            lines.append(Line(xs, ys, joined, colour, dotted))
        self.lines.show_lines(lines)

    def _lines_of(self, views: str) -> list[str]:
        """The lines of those among the views that are on."""
        return [line for view in views if view in self.views for line in LINES[view]]

    def write_heading(self) -> None:
        parts = []
        for colour, (track, shown) in zip(self._colours, self.shown):
            text = f"<b style='color:{colour}'>{plain(track.name)}</b> "
            if shown:
                text += _value_text(track, shown.stop - 1)
            remarks = [track.problem or ("" if track.count else "no samples yet")]
            remarks += [f"{track.not_finite:,} NaN or infinite"] * bool(track.not_finite)
            remarks += [f"{track.missed:,} missed"] * bool(track.missed)
            parts.append(text + _coloured(theme.WARNING, ", ".join(filter(None, remarks))))
        about = dict.fromkeys(track.description for track, _ in self.shown if track.description)
        views = [name for view, name in VIEWS.items() if view in self.views and view != "n"]
        parts.append(_coloured(theme.FAINT, " \N{MIDDLE DOT} ".join([*list(about)[:2], *views])))
        text = (
            "&nbsp;&nbsp; ".join(parts) if self.shown else _coloured(theme.WARNING, self._absence)
        )
        self.heading.setText(text)

    # ------------------------------------------------------------ the pointer

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.MouseMove and isinstance(event, QMouseEvent):
            self._pointer = event.position()
            self._show_readout()
        elif kind == QEvent.Type.Leave:
            self._pointer = None
            self._show_readout()
        elif kind in (QEvent.Type.MouseButtonPress, QEvent.Type.Wheel):
            self.chosen.emit()
        elif kind == QEvent.Type.MouseButtonDblClick:
            self.reset_wanted.emit()
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.chosen.emit()

    def _show_readout(self) -> None:
        if not self._pointer and self.readout.isHidden():
            return
        area = self.view.sceneBoundingRect()
        pointer = self._pointer if self._pointer and area.contains(self._pointer) else None
        lines, places = [], []
        for colour, (track, shown) in zip(self._colours, self.shown):
            if pointer and shown:
                index = self._sample_under(track, shown, pointer)
                places.append(float(track.column("place")[index]) - self._origin)
                lines.append(f"<b style='color:{colour}'>{plain(track.name)}</b> ")
                lines[-1] += _value_text(track, index) + self._details(track, index)
        self.readout.setVisible(bool(lines))
        self._crosshair.setVisible(bool(lines))
        if pointer and lines:
            x = round(self.view.mapViewToScene(QPointF(places[0], 0)).x())
            self._crosshair.setGeometry(x, int(area.top()), 1, int(area.height()))
            self.readout.setText("<br>".join(lines))
            self.readout.adjustSize()
            fits = x + 10 + self.readout.width() < self.plot.width()
            self.readout.move(x + 10 if fits else max(0, x - 10 - self.readout.width()), 4)

    def _sample_under(self, track: Track, shown: range, pointer: QPointF) -> int:
        """Among those within a few pixels, the nearest in value: so a spike can be pointed at."""
        start, end = (self.view.mapSceneToView(pointer + QPointF(dx, 0)) for dx in (-3, 3))
        near = track.between(start.x() + self._origin, end.x() + self._origin)
        first = max(near.start, shown.start)
        distances = np.abs(track.column("value")[first : min(near.stop, shown.stop)] - start.y())
        if np.isfinite(distances).any():
            return first + int(np.nanargmin(distances))
        return track.nearest((start.x() + end.x()) / 2 + self._origin, shown)

    def _details(self, track: Track, index: int) -> str:
        said = [f"at {seconds(int(track.column('times')[index]))}"]
        if track.has("orders"):
            said.append(f"order {track.column('orders')[index]}")
        derived = []
        for line in self._lines_of("amt"):
            unit = self._timing_axis.suffix if line == "timing" else ""
            if not math.isnan(value := float(track.column(line)[index])):
                derived.append(f"{line} {number(value)}{unit}")
        second_line = "<br>" + _coloured(theme.FAINT, ", ".join(derived)) if derived else ""
        return _coloured(theme.FAINT, ", ".join(said)) + second_line


def _colour_of(line: str, channels: str, alone: bool) -> QColor:
    if line == "value":
        return QColor(channels)
    if line == "average":
        return QColor(theme.TEXT) if alone else QColor(channels).lighter(140)
    if line == "timing":
        return QColor(theme.TIMING).darker(160)
    return QColor(theme.BOUNDS) if alone else QColor(channels).darker(160)


def _fitted(current: Range | None, columns: list[Any], may_shrink: bool) -> Range:
    filled = [column for column in columns if len(column)]
    if not filled:
        return current or (0.0, 1.0)
    low, high = min(column.min() for column in filled), max(column.max() for column in filled)
    if current and not may_shrink:
        return widened_range(current, float(low), float(high))
    return steady_range(current, float(low), float(high))


def _value_text(track: Track, index: int) -> str:
    return plain(f"{number(track.column('raw')[index].item())} {track.unit}".rstrip())


def _coloured(colour: str, text: str) -> str:
    return f"&nbsp; <span style='color:{colour}'>{plain(text)}</span>" if text else ""
