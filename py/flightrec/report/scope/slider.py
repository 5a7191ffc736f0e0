"""A slider that sets a tweak."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QLabel, QSlider, QStyle

from flightrec.base.escaping import escape
from flightrec.report.scope.options import SliderPlan

_MOST_STEPS = 10**9  # Qt counts in 32 bits
_HANDLE_WIDTH = 14


class Slider(QSlider):
    """`name` and `reading` are its two labels."""

    def __init__(self, plan: SliderPlan, changed: Callable[[str, int], None]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._plan, self._changed = plan, changed
        self.name = QLabel(escape(plan.name), textFormat=Qt.TextFormat.PlainText)
        self.reading = QLabel(str(plan.start))
        self.reading.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        widths = (self.fontMetrics().horizontalAdvance(str(n)) for n in (plan.least, plan.most))
        self.reading.setMinimumWidth(max(widths) + 6)
        self.setRange(0, min(plan.most - plan.least, _MOST_STEPS))
        self.setPageStep(max(1, self.maximum() // 10))
        self.setSingleStep(max(1, self.maximum() // 1000))
        self.setValue((plan.start - plan.least) * self.maximum() // (plan.most - plan.least))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.valueChanged.connect(self._moved)

    def _moved(self, step: int) -> None:
        value = self._plan.least + step * (self._plan.most - self._plan.least) // self.maximum()
        self.reading.setText(str(value))
        self._changed(self._plan.name, value)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """The handle comes to the pointer, instead of a page nearer to it."""
        if event.button() == Qt.MouseButton.LeftButton:
            place = round(event.position().x()) - _HANDLE_WIDTH // 2
            room = self.width() - _HANDLE_WIDTH
            self.setValue(QStyle.sliderValueFromPosition(0, self.maximum(), place, room))
        super().mousePressEvent(event)
