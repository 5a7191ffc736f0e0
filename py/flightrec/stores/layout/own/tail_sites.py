"""The sites and constant strings that slots refer to, kept for when the process is gone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.groups import Group, split_by_site
from flightrec.stores.layout.own.lanes import Lane
from flightrec.stores.layout.own.sites import Sites, StoredSite
from flightrec.stores.layout.own.slots import Slots
from flightrec.stores.layout.own.tables import Tables, read_string

_MOST_CONSTANTS = 1 << 18


class Used(NamedTuple):
    words: set[int]  # the slots' site words
    sites: dict[int, StoredSite]
    constants: dict[int, bytes]


class References:
    def __init__(self, tables: Tables, sites: Sites) -> None:
        self._tables, self._sites = tables, sites
        self._constant = lru_cache(maxsize=_MOST_CONSTANTS)(self._read_constant)

    def groups(self, slots: Slots) -> Iterator[Group]:
        """Their stored words can be read, but not their copies."""
        return split_by_site(Lane(slots), slots, self._sites.numbered, self._tables.note)

    def used_by(self, slots: Slots) -> Used:
        column = slots.field("site")
        is_uniform = column.tobytes() == column[:1].tobytes() * len(column)
        used = Used(set(column[:1] if is_uniform else column), {}, {})
        for number in {word & structs.SITE_NUMBER for word in used.words}:
            if stored := self._sites.numbered(number):
                used.sites[number] = stored
        has_constants = any(stored.constants for stored in used.sites.values())
        for group in self.groups(slots) if has_constants else ():
            for index, unit in group.stored.constants.items():
                for address in set(group.words(index)):
                    if text := self._constant(address, unit):
                        used.constants[address] = text
        return used

    def _read_constant(self, address: int, unit: int) -> bytes:
        """With its terminator; empty if it cannot be read."""
        try:
            return read_string(self._tables.memory.read_constant, address, unit) + bytes(unit)
        except UnreadableError:
            return b""
