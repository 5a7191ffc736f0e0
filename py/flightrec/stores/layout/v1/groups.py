"""Decodes slots column by column, one site at a time: that is what makes plain Python fast."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from flightrec.stores.layout.v1 import structs
from flightrec.stores.layout.v1.lanes import Lane, as_array
from flightrec.stores.layout.v1.sites import Sites, StoredSite
from flightrec.stores.layout.v1.structs import SLOT_SIZE, Abi

_OFFSETS = structs.SLOT.offsets


class Block:
    """Consecutive slots of one lane."""

    def __init__(self, data: bytes, abi: Abi) -> None:
        self._data = data
        self._abi = abi
        self._numbers: dict[str, array[int]] = {}
        self._columns: dict[tuple[str, int], array[int]] = {}

    def column(self, code: str, offset: int) -> array[int]:
        """One field of every slot."""
        column = self._columns.get((code, offset))
        if column is None:
            if code in "qd":  # the same bits as the unsigned column
                column = array(code, self.column("Q", offset).tobytes())
            else:
                if code not in self._numbers:
                    self._numbers[code] = as_array(code, self._data, self._abi)
                numbers = self._numbers[code]
                column = numbers[offset // numbers.itemsize :: SLOT_SIZE // numbers.itemsize]
            self._columns[code, offset] = column
        return column

    @cached_property
    def only_tag(self) -> int | None:
        """The thread and depth of all its slots, if they have the same."""
        tags = self.column("I", _OFFSETS["thread"])
        return tags[0] if tags == tags[:1] * len(tags) else None


class Group:
    """The records of one site in a block."""

    def __init__(
        self, lane: Lane, block: Block, word: int, stored: StoredSite, rows: Sequence[int]
    ) -> None:
        self.lane = lane
        self.stored = stored
        self.untimed = bool(word & structs.SLOT_UNTIMED)
        self.is_note = bool(word & structs.SLOT_NOTE)
        self.has_extras = bool(word & structs.SLOT_EXTRAS)
        self.count = len(rows)
        self._block = block
        self._word = word
        self._rows = rows
        self._pickers = {0: _picker(rows)}

    def field(self, name: str) -> Sequence[int]:
        return self._pickers[0](self._block.column(structs.SLOT.codes[name], _OFFSETS[name]))

    def words(self, index: int, code: str = "Q") -> Sequence[Any]:
        """Argument `index` of every record, read by an `array` type code."""
        part, place = divmod(index, structs.SLOT_ARGS)
        if part not in self._pickers:
            self._pickers[part] = _picker([row + part for row in self._rows])
        return self._pickers[part](self._block.column(code, _OFFSETS["args"] + 8 * place))

    @cached_property
    def orders(self) -> Sequence[int]:
        return self.field("order")

    @property
    def suborders(self) -> Sequence[int] | None:
        return self.field("extra") if self.is_note else None

    @property
    def tags(self) -> Sequence[int]:
        """Each record's thread, and above that its depth."""
        only = self._block.only_tag
        return self.field("thread") if only is None else [only] * self.count

    def picked(self, indices: Sequence[int]) -> Group:
        rows = [self._rows[index] for index in indices]
        return Group(self.lane, self._block, self._word, self.stored, rows)

    @property
    def errors(self) -> Sequence[int]:
        if self.stored.site.linked and len(self.stored.kinds) < structs.SLOT_ARGS:
            return self.words(len(self.stored.kinds))
        return self.field("error") if self.stored.uses_errno else ()


def _picker(rows: Sequence[int]) -> Callable[[array[int]], Sequence[Any]]:
    if rows[-1] - rows[0] + 1 == len(rows):
        start, stop = rows[0], rows[-1] + 1
        return lambda column: column[start:stop].tolist()
    return itemgetter(*rows)


def split_by_site(
    lane: Lane, data: bytes, abi: Abi, sites: Sites, note: Callable[[str], None]
) -> Iterator[Group]:
    """The whole records among these slots."""
    if not data:
        return
    block = Block(data, abi)
    words = block.column("I", _OFFSETS["site"])
    for word, rows in _rows_by_word(words).items():
        if not word or word >> structs.SLOT_PART_SHIFT:
            continue
        stored = sites.numbered(word & structs.SITE_NUMBER)
        if stored is None:
            note("some records are left out, as their statements are damaged or unreadable")
            continue
        for part in range(1, stored.parts):
            rows = _continued(block, rows, word, part)
        if rows:
            yield Group(lane, block, word, stored, rows)


def _rows_by_word(words: array[int]) -> dict[int, Sequence[int]]:
    if words == words[:1] * len(words):
        return {words[0]: range(len(words))}
    rows: defaultdict[int, list[int]] = defaultdict(list)
    for row, word in enumerate(words):
        rows[word].append(row)
    return dict(rows)


def _continued(block: Block, rows: Sequence[int], word: int, part: int) -> list[int]:
    words, orders = block.column("I", _OFFSETS["site"]), block.column("Q", _OFFSETS["order"])
    wanted, end = word | part << structs.SLOT_PART_SHIFT, len(words) - part
    return [
        row
        for row in rows
        if row < end and words[row + part] == wanted and orders[row + part] == orders[row]
    ]
