"""Sets of keys, as runs from one key to another, in little memory however many there are."""

from __future__ import annotations

import marshal
from bisect import bisect_left, bisect_right

from flightrec.base.scratch import Place, Scratch
from flightrec.history.model import Key

#: How many bounds go to the file together. It is even, so that no run is cut in two.
_BLOCK = 256


class Runs:
    """Each run holds its first key and not its last, and ends no sooner than those before it."""

    def __init__(self, overflow: Scratch) -> None:
        self._overflow = overflow
        #: The newest runs' bounds, in turn. The older ones are in blocks in the file.
        self._bounds: list[Key] = []
        self._firsts: list[Key] = []
        self._places: list[Place] = []
        self._loaded: list[Key] = []
        self._loaded_from: Place | None = None

    def add(self, start: Key, stop: Key) -> None:
        bounds = self._bounds
        if self._firsts and (not bounds or start < bounds[0]):
            number = max(bisect_right(self._firsts, start) - 1, 0)
            bounds[:] = self._block_at(self._places[number])
            del self._firsts[number:], self._places[number:]
        place = bisect_left(bounds, start)
        bounds[place:] = [stop] if place % 2 else [start, stop]
        if len(bounds) >= 2 * _BLOCK:
            self._firsts.append(bounds[0])
            self._places.append(self._overflow.add(marshal.dumps(bounds[:_BLOCK])))
            del bounds[:_BLOCK]

    def __contains__(self, key: Key) -> bool:
        bounds = self._bounds
        if self._firsts and key < bounds[0]:
            bounds = self._block_at(self._places[max(bisect_right(self._firsts, key) - 1, 0)])
        return bool(bisect_right(bounds, key) % 2)

    def may_touch(self, first: Key, last: Key) -> bool:
        """False only if no key from the first to the last is in a run."""
        if self._firsts and first < self._bounds[0]:
            return True
        place = bisect_right(self._bounds, first)
        return bool(place % 2) or place != bisect_right(self._bounds, last)

    def _block_at(self, place: Place) -> list[Key]:
        if place != self._loaded_from:
            self._loaded_from, self._loaded = place, marshal.loads(self._overflow.read(*place))
        return self._loaded
