"""The records in some lanes, whether those lie in a store or were kept in a slice."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from flightrec.history.base import EVERYTHING, Records, Window
from flightrec.history.batches import Batch, Round, records_of
from flightrec.history.model import Record, RecorderInfo
from flightrec.history.numbers import FIRST_KEY, LAST_KEY
from flightrec.stores.layout.own.arguments import Arguments
from flightrec.stores.layout.own.batches import StoredBatch
from flightrec.stores.layout.own.clock import Clock
from flightrec.stores.layout.own.groups import Group, split_by_site
from flightrec.stores.layout.own.lanes import Lane
from flightrec.stores.layout.own.rounds import LARGEST_ROUND_SLOTS, rounds
from flightrec.stores.layout.own.sites import StoredSite
from flightrec.stores.layout.own.untimed import Neighbours


@dataclass(eq=False)
class Decoder(Records):
    recorders: Collection[RecorderInfo]
    lanes_of: Callable[[RecorderInfo], Sequence[Lane]]
    site_numbered: Callable[[int], StoredSite | None]
    clock: Clock
    arguments: Arguments
    note: Callable[[str], None]
    #: Slots that are not shown, but help to place RECORD_FAST records.
    timed_beside: Sequence[Lane] = ()
    #: About the most that is decoded at once. Whoever reads many histories together lowers it.
    round_slots: int = LARGEST_ROUND_SLOTS

    def lanes(self) -> list[Lane]:
        return [lane for recorder in self.recorders for lane in self.lanes_of(recorder)]

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        return records_of(self.rounds(window, reverse=reverse), reverse=reverse)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        wanted = self.recorders if window.recorders is None else window.recorders
        origins = {lane: r for r in wanted if r in self.recorders for lane in self.lanes_of(r)}
        bounds = window.first, window.last
        for pieces in rounds(list(origins), *bounds, self.round_slots, reverse=reverse):
            groups: list[Group] = []
            for lane, slots in pieces:
                groups += split_by_site(lane, slots, self.site_numbered, self.note)
                if lane.was_lapped:
                    self.note(
                        f"{origins[lane].name} was overwritten faster than it could be read, so it "
                        "has gaps; stop the process for the whole of it"
                    )
            shared = self.clock, self.arguments, self._neighbours(groups)
            taken = Round([StoredBatch(origins[group.lane], group, *shared) for group in groups])
            if window.first or window.last:
                taken = taken.picked(partial(_rows_within, window))
            if taken.count:
                yield taken

    def _neighbours(self, groups: Iterable[Group]) -> Neighbours | None:
        orders = sorted(chain.from_iterable(group.orders for group in groups if group.untimed))
        if not orders:
            return None
        owned = [lane for lane in self.lanes() if not lane.shared]
        return Neighbours([*owned, *self.timed_beside], orders)


def _rows_within(window: Window, batch: Batch) -> Sequence[int]:
    """A lane that is damaged, or was overwritten meanwhile, may give slots from outside."""
    first, last = window.first or FIRST_KEY, window.last or LAST_KEY
    if first < (min(batch.orders), 0) and (max(batch.orders) + 1, 0) <= last:
        return range(batch.count)
    return [row for row, key in enumerate(batch.keys()) if first <= key <= last]
