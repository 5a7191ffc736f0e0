"""Runs the scope's window for a few seconds, and prints what it painted and received."""

from __future__ import annotations

import json
import sys
import time

from PySide6.QtCore import QEvent, QObject, QTimer

from flightrec.report.scope.application import start_qt
from flightrec.report.scope.feeds import FileFeed
from flightrec.report.scope.options import Options
from flightrec.report.scope.window import Window
from flightrec.stores.channels.file import share_path

SECONDS = 3


class Paints(QObject):
    count = 0

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        self.count += event.type() == QEvent.Type.Paint
        return False


def main() -> None:
    options = Options(seconds=float(sys.argv[1]), size=(1200, 950))
    application = start_qt(lambda _: None)
    window = Window(FileFeed(share_path(), options), options, lambda _: None)
    window.show()
    paints = Paints()
    for graph in window.graphs:
        graph.lines.installEventFilter(paints)

    def counts(wait: float) -> list[float]:
        QTimer.singleShot(round(1000 * wait), lambda: application.exit(0))
        application.exec()
        tracks = [track for graph in window.graphs for track in graph.tracks]
        received, missed = sum(t.received for t in tracks), sum(t.missed for t in tracks)
        return [time.monotonic(), time.process_time(), paints.count, received, missed]

    before = counts(1 + options.seconds)
    wall, busy, painted, received, missed = (b - a for a, b in zip(before, counts(SECONDS)))
    figures = {
        "frames": painted / len(window.graphs) / wall,
        "busy": 100 * busy / wall,
        "offered": (received + missed) / wall,
        "missed": 100 * missed / (received + missed),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
