"""A history whose times and messages a test chooses."""

from bisect import bisect_left, bisect_right

from flightrec.base.times.units import SECOND
from flightrec.history.base import EVERYTHING, History
from flightrec.history.model import Process, Record, RecorderInfo, Site, Tally


class Made(History):
    """Record i has times[i] and orders[i], which may be ranges of any length."""

    def __init__(self, times, orders=None, messages=None, breaks=()):
        self.process = Process(pid=1)
        self.recorders = [RecorderInfo("net", "", len(times), self.process)]
        self.tweaks, self.notes, self.reads = (), [], 0
        self._times, self._messages, self._breaks = times, messages, breaks
        self._orders = orders or range(1, len(times) + 1)
        self._site = Site("%s" if messages else "step %d", "a.c", 7, "main")

    def records(self, window=EVERYTHING, *, reverse=False):
        first, last = window.first or (0, 0), window.last or (2**64, 0)
        start = bisect_left(self._orders, first[0] + bool(first[1]))
        indices = range(start, bisect_right(self._orders, last[0]))
        if window.recorders is not None and self.recorders[0] not in window.recorders:
            return
        for i in reversed(indices) if reverse else indices:
            self.reads += 1
            elapsed = i * SECOND if self._breaks else self._times[i] - self._times[0]
            args = (self._messages[i] if self._messages else i,)
            yield Record(
                self._orders[i],
                0,
                self._times[i],
                elapsed,
                1,
                self.recorders[0],
                self._site,
                1,
                args,
            )

    def tally(self, _):
        return Tally(len(self._times), len(self._times))

    def time_breaks(self):
        return [(order, 0) for order in self._breaks]
