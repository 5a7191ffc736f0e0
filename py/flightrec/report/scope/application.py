"""Starts Qt, and turns its fatal failures into one line."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from flightrec.base.errors import FlightrecError
from flightrec.report.scope.feeds import Feed
from flightrec.report.scope.options import Options

_WITHOUT_WINDOW = "`flightrec plot` draws in the terminal"


def check_display() -> None:
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise FlightrecError(f"there is no display: set DISPLAY, or use ssh -X; {_WITHOUT_WINDOW}")


def start_qt(note: Callable[[str], None]) -> QApplication:
    said: list[str] = []

    def listen(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
        said.append(text)
        if kind == QtMsgType.QtFatalMsg:  # Qt aborts as soon as we return
            note(_why_no_window(said))
            os._exit(1)

    previous = qInstallMessageHandler(listen)
    application = QApplication(["flightrec-scope"])
    qInstallMessageHandler(previous)
    application.setStyle("Fusion")
    return application


def _why_no_window(said: list[str]) -> str:
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if any("could not connect to display" in text or "wl_display" in text for text in said):
        return f"cannot open the display '{display or ''}': check DISPLAY; {_WITHOUT_WINDOW}"
    if any("xcb" in text for text in said[:-1]):
        return "Qt lacks a library for X: install libxcb-cursor0 and libxkbcommon-x11-0"
    return f"Qt cannot open a window: {said[0].splitlines()[0]}"


def show(feed: Feed, options: Options, note: Callable[[str], None]) -> int:
    application = start_qt(note)
    from flightrec.report.scope.window import Window  # after PySide6, so that pyqtgraph chooses it

    window = Window(feed, options, note)
    window.show()
    signal.signal(signal.SIGINT, lambda *_: application.exit(128 + signal.SIGINT))
    return application.exec()
