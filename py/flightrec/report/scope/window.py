"""The scope's window: stacked graphs, sliders, a status line, and the keys."""

from __future__ import annotations

import re
from collections.abc import Callable
from time import monotonic

from PySide6.QtCore import QBuffer, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from flightrec.base.escaping import escape
from flightrec.report.scope import theme
from flightrec.report.scope.feeds import Feed
from flightrec.report.scope.graph import Graph, plain
from flightrec.report.scope.options import VIEWS, GraphPlan, Options
from flightrec.report.scope.saving import csv_of, save_numbered
from flightrec.report.scope.slider import Slider

_TICK_MS = 4
_FRAME_SECONDS = 1 / 36
_TEXT_SECONDS = 0.25
_MESSAGE_SECONDS = 5.0
_MOST_UNASKED_GRAPHS = 32
_KEYS = (
    "p pause   wheel zoom   drag pan   Esc reset      n normal   m min/max   a average   t timing"
    "      i image   c CSV   space both"
)


class Window(QWidget):
    """`note` gets what the user should also see in the terminal, once."""

    def __init__(self, feed: Feed, options: Options, note: Callable[[str], None]) -> None:
        super().__init__()
        self.graphs: list[Graph] = []
        self.sliders = [Slider(plan, feed.set_tweak) for plan in options.sliders]
        self.paused = False
        self.frames = 0
        self._feed, self._options, self._note = feed, options, note
        self._focus = 0
        self._generation = -1
        self._frame_due = self._text_due = self._message_until = 0.0
        self._message = ""
        self._noted: set[str] = set()
        self._build()
        self._arrange()
        height = min(900, 120 + 220 * len(self.graphs) + 26 * len(self.sliders))
        self.resize(*(options.size or (1100, max(height, 480))))
        if options.position:
            self.move(*options.position)
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    def _build(self) -> None:
        self.setWindowTitle(f"flightrec scope: {escape(self._feed.title)}")
        self.setStyleSheet(theme.STYLE_SHEET)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        stack = QWidget()
        stack.setObjectName("stack")
        self._stack = QVBoxLayout(stack)
        self._stack.setContentsMargins(0, 0, 0, 0)
        self._stack.setSpacing(4)
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(stack)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self._scroll, 1)
        grid = QGridLayout()
        grid.setContentsMargins(8, 0, 8, 0)
        for row, slider in enumerate(self.sliders):
            for column, widget in enumerate((slider.name, slider, slider.reading)):
                grid.addWidget(widget, row, column)
        layout.addLayout(grid)
        self.status = QLabel(textFormat=Qt.TextFormat.RichText, indent=8)
        keys = QLabel(_KEYS, indent=8)
        keys.setObjectName("keys")
        for label in (self.status, keys):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            label.setFixedHeight(label.fontMetrics().height() + 2)
            layout.addWidget(label)

    def _arrange(self) -> None:
        """Give each graph its channels. With no pattern, each channel gets a graph."""
        self._generation = self._feed.generation
        names = self._feed.names()[:_MOST_UNASKED_GRAPHS] or ["all"]
        plans = self._options.graphs or [GraphPlan(name, self._options.views) for name in names]
        if [plan.pattern for plan in plans] != [graph.pattern for graph in self.graphs]:
            views = {graph.pattern: graph.views for graph in self.graphs}
            for graph in self.graphs:
                self._stack.removeWidget(graph)
                graph.deleteLater()
            self.graphs = [self._new_graph(p, views.get(p, wanted)) for p, wanted in plans]
            self._choose(0)
        colour = 0
        for graph in self.graphs:
            tracks, absence = self._feed.tracks(graph.pattern), self._feed.why_none(graph.pattern)
            graph.set_tracks(tracks, colour, absence)
            colour += len(tracks)
            if not tracks:
                self._note_once(absence[0].lower() + absence[1:])

    def _new_graph(self, pattern: str, views: frozenset[str]) -> Graph:
        graph = Graph(pattern, views, self._options)
        graph.setMinimumHeight(84)
        graph.zoomed.connect(lambda: self._zoom_with(graph))
        graph.lines.painting.connect(self._feed.poll)
        graph.reset_wanted.connect(lambda: self.pause(False))
        graph.chosen.connect(lambda: self._choose(self.graphs.index(graph)))
        self._stack.addWidget(graph, 1)
        return graph

    def _choose(self, index: int) -> None:
        self._focus = index % len(self.graphs)
        for number, graph in enumerate(self.graphs):
            graph.set_focused(number == self._focus)
        self._scroll.ensureWidgetVisible(self.graphs[self._focus], 0, 0)
        self.setFocus()

    # ------------------------------------------------------------ frames

    def _tick(self) -> None:
        self._feed.poll()
        now = monotonic()
        if now < self._frame_due:
            return
        self._frame_due = max(self._frame_due + _FRAME_SECONDS, now)
        if self._generation != self._feed.generation and not self.paused:
            self._arrange()
        self._feed.deliver()
        self._draw()
        self.frames += 1
        if now >= self._text_due:
            self._text_due = now + _TEXT_SECONDS
            self._write_texts()

    def _draw(self) -> None:
        for graph in self.graphs:
            graph.draw(self._feed.moving, whole=not self._feed.moving)
            self._feed.poll()

    def _write_texts(self) -> None:
        for graph in self.graphs:
            graph.write_heading()
        warnings = self._feed.warnings()
        hidden = len(self._feed.names()) - _MOST_UNASKED_GRAPHS
        if hidden > 0 and not self._options.graphs:
            warnings.append(f"{hidden} more channels are not shown: name those that you want")
        for warning in warnings:
            self._note_once(warning)
        state = "Paused" if self.paused and self._feed.moving else self._feed.status()
        parts = [f"<b>{plain(state)}</b>"]
        parts += [plain(self._message)] if monotonic() < self._message_until else []
        parts += [f"<span style='color:{theme.WARNING}'>{plain(text)}</span>" for text in warnings]
        self.status.setText("&nbsp;&nbsp;&nbsp; ".join(parts))

    def _note_once(self, text: str) -> None:
        kind = re.sub(r"^missed [\d,]+", "", text)
        if kind not in self._noted:
            self._noted.add(kind)
            self._note(text)

    def _say(self, text: str) -> None:
        self._message, self._message_until = text, monotonic() + _MESSAGE_SECONDS
        self._note(text)

    # ------------------------------------------------------------ keys

    def pause(self, paused: bool) -> None:
        """Going on also undoes the zoom."""
        self.paused, self._text_due = paused, 0.0
        for graph in self.graphs:
            if paused:
                graph.hold()
            else:
                graph.release()
        if not paused and self._generation != self._feed.generation:
            self._arrange()

    def _zoom_with(self, leader: Graph) -> None:
        period = leader.period()
        self.pause(True)
        for graph in self.graphs:
            graph.zoom_to(period)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        graph, text = self.graphs[self._focus], event.text()
        actions: dict[object, Callable[[], object]] = {
            "p": lambda: self.pause(not self.paused),
            "i": lambda: self.save(".png"),
            "c": lambda: self.save(".csv"),
            " ": lambda: self.save(".png", ".csv"),
            "q": self.close,
            "+": lambda: graph.zoom_by(0.5),
            "=": lambda: graph.zoom_by(0.5),
            "-": lambda: graph.zoom_by(2),
            Qt.Key.Key_Left: lambda: graph.pan_by(-0.25),
            Qt.Key.Key_Right: lambda: graph.pan_by(0.25),
            Qt.Key.Key_Up: lambda: self._choose(self._focus - 1),
            Qt.Key.Key_Down: lambda: self._choose(self._focus + 1),
            Qt.Key.Key_Escape: lambda: self.pause(False),
        }
        action = actions.get(text) or actions.get(event.key())
        if action:
            action()
        elif text.lower() in VIEWS:
            view = text.lower()
            wanted = view not in graph.views
            for other in self.graphs if text.isupper() else [graph]:
                if (view in other.views) != wanted:
                    other.toggle(view)
        else:
            super().keyPressEvent(event)
        self._text_due = 0.0

    def save(self, *extensions: str) -> None:
        """The graph with the focus. The image and the values are of one moment."""
        self._draw()
        graph, contents = self.graphs[self._focus], {}
        if ".png" in extensions:
            graph.write_heading()
            buffer = QBuffer()
            graph.grab().save(buffer, "PNG")
            contents[".png"] = bytes(buffer.data().data())
        if ".csv" in extensions:
            contents[".csv"] = csv_of(graph.shown, graph.views)
        try:
            self._say("saved " + " and ".join(save_numbered(self._options.basename, contents)))
        except OSError as error:
            self._say(
                f"cannot save {error.filename or 'it'}: {error.strerror}; -s names another place"
            )
