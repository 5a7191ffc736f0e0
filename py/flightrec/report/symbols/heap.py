"""Objects that a program's static pointers lead to, where they may hold a lock."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.history.model import Process
from flightrec.report.symbols.shapes import Found, Shape
from flightrec.report.symbols.variables import Variable
from flightrec.target import Memory

_MOST_STEPS = 4
_MOST_READS = 20_000
_PAGE = 4096


class _Block(NamedTuple):
    """One object, or an array of them, and the expression for the pointer to it."""

    pointer: str
    kind: str  # the pointer's
    address: int
    shape: Shape
    count: int  # type: ignore[assignment]

    def spell(self, index: int, path: str) -> str:
        if self.kind == "reference":
            return self.pointer + path
        if self.kind == "vector" or self.count > 1:
            return f"{self.pointer}[{index}]{path}"
        if path.startswith("."):
            return f"{self.pointer}->{path[1:]}"
        return f"{self.pointer}[0]{path}" if path else f"*{self.pointer}"


class Heap:
    """As the memory is now. The objects that the fewest pointers lead to are found first."""

    def __init__(self, memory: Memory, process: Process, statics: Iterable[Variable]) -> None:
        self._memory, self._word = memory, process.word_size
        self._is_little = process.byte_order == "little"
        self._reads = 0
        self._blocks = list(self._walk(statics))

    def lock_at(self, address: int) -> Found | None:
        """Its path is a whole expression."""
        for block in self._blocks:
            index, offset = divmod(address - block.address, block.shape.size)
            if 0 <= index < block.count and (found := block.shape.lock_at(offset)):
                return found._replace(path=block.spell(index, found.path))
        return None

    def _walk(self, statics: Iterable[Variable]) -> Iterator[_Block]:
        waiting = deque(
            (_Block(name, "reference", address, shape, 1), _MOST_STEPS)
            for name, address, shape in statics
        )
        seen = set()
        while waiting and self._reads < _MOST_READS:
            block, steps = waiting.popleft()
            pointers = list(block.shape.pointers(steps))
            for index in range(block.count if pointers else 0):
                start = block.address + index * block.shape.size
                for path, offset, shape in pointers:
                    if self._reads >= _MOST_READS:
                        return
                    spelt = block.spell(index, path)
                    spelt = f"({spelt})" if spelt.startswith("*") else spelt
                    found = self._target(spelt, start + offset, shape)
                    if found and (found.address, found.shape) not in seen:
                        seen.add((found.address, found.shape))
                        waiting.append((found, steps - 1))
                        yield found

    def _target(self, pointer: str, place: int, shape: Shape) -> _Block | None:
        size = shape.element.size
        address = self._read(place)
        if not address or not size:
            return None
        if shape.kind == "vector":
            count = (self._read(place + self._word) - address) // size
        else:
            count = self._allocated(address, size) if shape.kind == "pointer" else 1
        return _Block(pointer, shape.kind, address, shape.element, count) if count > 0 else None

    def _allocated(self, address: int, size: int) -> int:
        """A type does not say how many there are. glibc's malloc does, if its header fits them."""
        word = self._word
        header = self._read(address - word)
        length = header & ~7
        if address % (2 * word) or length % (2 * word) or length < 2 * size:
            return 1
        if header & 2:  # mapped by itself
            is_whole = (address - 2 * word) % _PAGE == 0 and length % _PAGE == 0
            return (length - 2 * word) // size if is_whole else 1
        count, spare = divmod(length - word, size)
        is_in_use = self._read(address - word + length) & 1
        return count if is_in_use and spare < 4 * word else 1

    def _read(self, address: int) -> int:
        """0 where the source lacks that memory."""
        self._reads += 1
        with suppress(UnreadableError):
            if 0 < address < (1 << 8 * self._word) - self._word:
                data = self._memory.read(address, self._word)
                return int.from_bytes(data, "little" if self._is_little else "big")
        return 0
