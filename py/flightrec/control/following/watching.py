"""Ends a long watch cleanly, and tells what it missed."""

from __future__ import annotations

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from flightrec.history.base import History
from flightrec.history.losses import first_names, records_text
from flightrec.history.model import RecorderInfo, Tally

_REPORT_SECONDS = 1.0
#: While nothing comes, a pause is this share of the silence so far; but no longer than keeps the
#: polls to that share of a core, nor than so many seconds.
_SHARE_OF_SILENCE, _SHARE_OF_CORE, _LONGEST_PAUSE = 0.2, 0.005, 1.0

VANISHED = (
    "the process ended and its memory with it, so any records of its last moments are missing, "
    "uncounted; start it with FLIGHTREC_DIR=DIR to get them all"
)


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collects the signals that ask for an end. A second one acts at once."""
    received: list[int] = []

    def receive(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {n: signal.signal(n, receive) for n in wanted if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Pace:
    """Polls come quickly while records do, and cost next to nothing while the program is idle."""

    def __init__(self, shortest: float) -> None:
        self._shortest = shortest
        self._active_at = time.monotonic()
        self._used = time.process_time()
        self._cost = 0.0

    def pause(self, *, is_idle: bool) -> float:
        """The seconds to wait after a poll."""
        now, used = time.monotonic(), time.process_time()
        if is_idle:
            self._cost += (used - self._used - self._cost) / 4  # some polls do more than others
        else:
            self._active_at = now
        self._used = used
        silence = now - self._active_at
        wanted = min(silence * _SHARE_OF_SILENCE, self._cost / _SHARE_OF_CORE, _LONGEST_PAUSE)
        return max(wanted, self._shortest)


class Misses:
    """Tells of records that were overwritten or dropped, at most once a second."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.total = 0
        self._tell = tell
        self._told: dict[RecorderInfo, int] = {}
        self._untold: Counter[str] = Counter()
        self._next_report = 0.0

    def count_gone(self, gone: Mapping[RecorderInfo, Tally]) -> None:
        """Of recorders that no report will be asked about again."""
        for recorder, tally in gone.items():
            if (more := tally.written - tally.kept - self._told.pop(recorder, 0)) > 0:
                self._untold[recorder.name] += more

    def report(
        self, history: History, recorders: Iterable[RecorderInfo], *, now: bool = False
    ) -> None:
        if not now and time.monotonic() < self._next_report:
            return
        new, self._untold = self._untold, Counter()
        for recorder in recorders:
            tally = history.tally(recorder)
            more = tally.written - tally.kept - self._told.get(recorder, 0)
            if more > 0:
                new[recorder.name] += more
                self._told[recorder] = tally.written - tally.kept
        if new:
            count = sum(new.values())
            self.total += count
            names = first_names([name for name, _ in new.most_common()])
            self._tell(f"missed {records_text(count)} ({names})")
            self._next_report = time.monotonic() + _REPORT_SECONDS
