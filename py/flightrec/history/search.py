"""Finding records by time with a few small reads, however long the history is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from flightrec.base.times.stamps import Interval
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Record
from flightrec.history.numbers import LAST_SUBORDER, key_before

Clock = Callable[[Record], int]

# A thread can be preempted between taking its number and its time. The median of a few records
# keeps such a one from misleading the search, and the last step looks at all that lie close.
_SAMPLE = 5
_CLOSE = 256


def wall_clock(record: Record) -> int:
    return record.time_ns or 0


def elapsed_clock(record: Record) -> int:
    return record.elapsed_ns


class Stretch(NamedTuple):
    """A part of a history in which a clock rises with the key."""

    history: History
    first: Record
    last: Record
    clock: Clock

    @property
    def period(self) -> Interval:
        start = self.clock(self.first)
        return Interval(start, max(start, self.clock(self.last)) + 1)

    def holds(self, key: Key) -> bool:
        return self.first.key <= key <= self.last.key

    def onward(self, key: Key) -> Iterator[Record]:
        """The records from `key` on."""
        return self.history.records(Window(first=max(key, self.first.key), last=self.last.key))

    def backward(self, key: Key) -> Iterator[Record]:
        """The records before `key`, newest first."""
        if key <= self.first.key:
            return iter(())
        last = min(key_before(key), self.last.key)
        return self.history.records(Window(first=self.first.key, last=last), reverse=True)

    def around(self, time_ns: int) -> list[Record]:
        """Some records to each side of the place where the clock passes `time_ns`, by key."""
        key = (self._crossing(time_ns), 0)
        before = list(islice(self.backward(key), _CLOSE))
        after = []
        beyond = 0
        for record in self.onward(key):  # one number may have any count of N.k
            after.append(record)
            beyond += self.clock(record) >= time_ns
            if beyond > _CLOSE:
                break
        return before[::-1] + after

    def best_for(self, interval: Interval) -> Record:
        """The first record in the interval, else the nearest to it."""
        near = self.around(interval.start) or [self.last]
        return min(near, key=lambda record: interval.distance(self.clock(record)))

    def _crossing(self, time_ns: int) -> int:
        """The first part of a key just before the clock passes `time_ns`."""
        low, high = self.first.key[0], self.last.key[0]
        low_time, high_time = self.clock(self.first), self.clock(self.last)
        if time_ns <= low_time:
            return low
        if time_ns > high_time:
            return high
        guessing = True
        while high - low > _CLOSE // 4:
            middle = (low + high) // 2
            if guessing:  # right at once where records come steadily; halving bounds the rest
                guess = low + (high - low) * (time_ns - low_time) // (high_time - low_time)
                middle = max(low + _CLOSE // 8, min(guess, high - _CLOSE // 8))
            last = self.last.key if high == self.last.key[0] else (high, LAST_SUBORDER)
            window = Window(first=(middle, 0), last=last)
            sample = list(islice(self.history.records(window), _SAMPLE))
            times = sorted(map(self.clock, sample))
            width = high - low
            if times and times[len(times) // 2] < time_ns:
                low, low_time = sample[0].key[0], times[len(times) // 2]
            else:
                high, high_time = middle, times[len(times) // 2] if times else high_time
            guessing = not guessing or (high - low) * 2 < width
        return low


def stretches_of(history: History) -> list[Stretch]:
    """The history, cut where the wall clock was stepped."""
    starts: list[Key | None] = [None, *sorted(history.time_breaks())]
    found = []
    for start, following in zip(starts, [*starts[1:], None]):
        window = Window(first=start, last=key_before(following) if following else None)
        first, last = history.oldest(window), history.newest(window)
        if first and last and first.time_ns is not None:
            found.append(Stretch(history, first, last, wall_clock))
    return found
