"""Sets of keys, as runs from one key to another, in little memory however many there are."""

from __future__ import annotations

import marshal
import tempfile
import weakref
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import IO

from flightrec.base.errors import FlightrecError
from flightrec.history.model import Key

#: How many bounds go to the file together. It is even, so that no run is cut in two.
_BLOCK = 256


class Overflow:
    """A temporary file for blocks of keys, made when the first one comes."""

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        weakref.finalize(self, file.close)
        return file

    def put(self, keys: list[Key]) -> int:
        try:
            offset = self._file.seek(0, 2)
            self._file.write(marshal.dumps(keys))
            self._file.flush()
        except OSError as error:
            raise FlightrecError(
                f"no room to note so many slow spans ({error.strerror}): set TMPDIR, or ask for "
                "slower ones"
            ) from None
        return offset

    def get(self, offset: int) -> list[Key]:
        self._file.seek(offset)
        keys: list[Key] = marshal.load(self._file)
        return keys


class Runs:
    """Each run holds its first key and not its last, and ends no sooner than those before it."""

    def __init__(self, overflow: Overflow) -> None:
        self._overflow = overflow
        #: The newest runs' bounds, in turn. The older ones are in blocks in the file.
        self._bounds: list[Key] = []
        self._firsts: list[Key] = []
        self._offsets: list[int] = []
        self._loaded: tuple[int, list[Key]] = -1, []

    def add(self, start: Key, stop: Key) -> None:
        bounds = self._bounds
        if self._firsts and (not bounds or start < bounds[0]):
            number = max(bisect_right(self._firsts, start) - 1, 0)
            bounds[:] = self._overflow.get(self._offsets[number])
            del self._firsts[number:], self._offsets[number:]
        place = bisect_left(bounds, start)
        bounds[place:] = [stop] if place % 2 else [start, stop]
        if len(bounds) >= 2 * _BLOCK:
            self._firsts.append(bounds[0])
            self._offsets.append(self._overflow.put(bounds[:_BLOCK]))
            del bounds[:_BLOCK]

    def __contains__(self, key: Key) -> bool:
        bounds = self._bounds
        if self._firsts and key < bounds[0]:
            offset = self._offsets[max(bisect_right(self._firsts, key) - 1, 0)]
            if self._loaded[0] != offset:
                self._loaded = offset, self._overflow.get(offset)
            bounds = self._loaded[1]
        return bool(bisect_right(bounds, key) % 2)

    def may_touch(self, first: Key, last: Key) -> bool:
        """False only if no key from the first to the last is in a run."""
        if self._firsts and first < self._bounds[0]:
            return True
        place = bisect_right(self._bounds, first)
        return bool(place % 2) or place != bisect_right(self._bounds, last)
