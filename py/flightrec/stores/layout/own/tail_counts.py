"""What became of each recorder's records, for a reader that sees recorders come and go.

A recorder may be made, destroyed and replaced between two polls. The store counts the records of
all replaced ones, so whatever of that count this reader cannot account for, it has missed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flightrec.history.model import Process, RecorderInfo, Tally
from flightrec.history.stand_ins import DESTROYED, UNATTRIBUTED, stand_in
from flightrec.stores.layout.own.tail_lanes import LaneTail

#: Any other recorder's number is its generation and its address.
STAND_IN_NUMBERS = {UNATTRIBUTED: 1, DESTROYED: 2}


@dataclass
class Followed:
    info: RecorderInfo
    lanes: dict[int, LaneTail] = field(default_factory=dict)
    given: int = 0  # records in slices, those of an earlier reader included
    given_earlier: int = 0
    passed_over: int = 0  # read, but not after the last key given out
    dropped: int = 0

    @property
    def missed(self) -> int:
        overwritten = sum(lane.overwritten for lane in self.lanes.values())
        return max(overwritten + self.passed_over - self.given_earlier, 0)

    @property
    def held(self) -> int:
        return sum(lane.held_records() for lane in self.lanes.values())

    @property
    def tally(self) -> Tally:
        return Tally(self.given + self.missed + self.dropped, self.given, self.dropped)


class Ledger:
    """Its size follows the recorders that exist, not those that have existed."""

    def __init__(self, process: Process) -> None:
        self.followed: dict[int, Followed] = {}
        self.by_info: dict[RecorderInfo, Followed] = {}
        self.numbered: dict[int, RecorderInfo] = {}
        self.recorders: list[RecorderInfo] = []
        self._process = process
        self._current: dict[int, int] = {}  # numbers, by address
        self._replaced: set[int] = set()
        self._given_earlier: dict[int, int] = {}
        self._released = Tally(0, 0)  # of all that are not in `followed`

    def resume(self, given: Mapping[int, int], in_all: int) -> None:
        self._given_earlier, self._released = dict(given), Tally(in_all, in_all)

    def number_of(self, address: int, generation: int) -> int:
        """Notices that the recorder which was at this address has been replaced."""
        number = generation << 64 | address
        before, self._current[address] = self._current.get(address, number), number
        if before != number and before in self.followed:
            self._replaced.add(before)
        return number

    def follow(self, number: int, info: RecorderInfo) -> Followed:
        given = self._given_earlier.pop(number, 0)
        self._released = Tally.sum_of([self._released, Tally(-given, -given)])
        followed = self.followed[number] = Followed(info, given=given, given_earlier=given)
        self.by_info[info], self.numbered[number] = followed, info
        self.recorders.append(info)
        return followed

    def balance(self, forgotten: int, unattributed: int) -> None:
        """`forgotten` was read before the generations, so it may be too low but never too high."""
        replaced = [self.followed[number] for number in self._replaced]
        known = self._released.written + sum(each.tally.written + each.held for each in replaced)
        if forgotten > known:
            destroyed = self._stand_in(DESTROYED)
            destroyed.passed_over = max(destroyed.passed_over, forgotten - known)
        if unattributed:
            self._stand_in(UNATTRIBUTED).dropped = unattributed

    def _stand_in(self, name: str) -> Followed:
        number = STAND_IN_NUMBERS[name]
        return self.followed.get(number) or self.follow(number, stand_in(name, self._process))

    def total(self) -> Tally:
        """Of all recorders since the process began."""
        return Tally.sum_of([self._released, *(each.tally for each in self.followed.values())])

    def release(self) -> dict[RecorderInfo, Tally]:
        """Forgets the replaced recorders that hold nothing more, and returns their last counts."""
        gone = {}
        for number in [number for number in self._replaced if not self.followed[number].held]:
            self._replaced.remove(number)
            followed = self.followed.pop(number)
            del self.numbered[number], self.by_info[followed.info]
            gone[followed.info] = followed.tally
        if gone:
            self._released = Tally.sum_of([self._released, *gone.values()])
            self.recorders[:] = self.by_info
        return gone
