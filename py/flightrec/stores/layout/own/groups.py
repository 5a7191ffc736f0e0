"""Sorts slots by site, so that each site's records can be decoded column by column."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.lanes import Lane
from flightrec.stores.layout.own.sites import StoredSite
from flightrec.stores.layout.own.slots import Slots

_ARGS_OFFSET = structs.SLOT.offsets["args"]


class Group:
    """The records of one site among some slots."""

    def __init__(
        self, lane: Lane, slots: Slots, word: int, stored: StoredSite, rows: Sequence[int]
    ) -> None:
        self.lane = lane
        self.stored = stored
        self.untimed = bool(word & structs.SLOT_UNTIMED)
        self.is_aside = bool(word & structs.SLOT_ASIDE)
        self.has_extras = bool(word & structs.SLOT_EXTRAS)
        self.count = len(rows)
        self._slots = slots
        self._word = word
        self._rows = rows
        self._pickers = {0: _picker(rows)}

    def field(self, name: str) -> Sequence[int]:
        return self._pickers[0](self._slots.field(name))

    def words(self, index: int, code: str = "Q") -> Sequence[Any]:
        """Argument `index` of every record, read by an `array` type code."""
        part, place = divmod(index, structs.SLOT_ARGS)
        if part not in self._pickers:
            self._pickers[part] = _picker([row + part for row in self._rows])
        return self._pickers[part](self._slots.column(code, _ARGS_OFFSET + 8 * place))

    @cached_property
    def orders(self) -> Sequence[int]:
        return self.field("order")

    @property
    def suborders(self) -> Sequence[int] | None:
        return self.field("extra") if self.is_aside else None

    @property
    def tags(self) -> Sequence[int]:
        """Each record's thread, and above that its depth."""
        only = self._slots.only_tag
        return self.field("thread") if only is None else [only] * self.count

    def picked(self, indices: Sequence[int]) -> Group:
        rows = [self._rows[index] for index in indices]
        return Group(self.lane, self._slots, self._word, self.stored, rows)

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
    lane: Lane,
    slots: Slots,
    site_numbered: Callable[[int], StoredSite | None],
    note: Callable[[str], None],
) -> Iterator[Group]:
    """The whole records among these slots."""
    if not slots:
        return
    for word, rows in _rows_by_word(slots.field("site")).items():
        if not word or word >> structs.SLOT_PART_SHIFT:
            continue
        stored = site_numbered(word & structs.SITE_NUMBER)
        if stored is None:
            note("some records are left out, as their statements are damaged or unreadable")
            continue
        for part in range(1, stored.parts):
            rows = _continued(slots, rows, word, part)
        if rows:
            yield Group(lane, slots, word, stored, rows)


def _rows_by_word(words: array[int]) -> dict[int, Sequence[int]]:
    if words == words[:1] * len(words):
        return {words[0]: range(len(words))}
    rows: defaultdict[int, list[int]] = defaultdict(list)
    for row, word in enumerate(words):
        rows[word].append(row)
    return dict(rows)


def _continued(slots: Slots, rows: Sequence[int], word: int, part: int) -> list[int]:
    words, orders = slots.field("site"), slots.field("order")
    wanted, end = word | part << structs.SLOT_PART_SHIFT, len(words) - part
    return [
        row
        for row in rows
        if row < end and words[row + part] == wanted and orders[row + part] == orders[row]
    ]
