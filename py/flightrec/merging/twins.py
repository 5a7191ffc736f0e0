"""A recorder that several sources hold, as a ring file and its spool do, is counted once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from flightrec.history.base import History, Window
from flightrec.history.model import RecorderInfo, Tally
from flightrec.history.numbers import key_after, key_before
from flightrec.merging.strands import Part


class Twins:
    """The one that keeps most has the counts of all, and the others have none."""

    def __init__(self, holders: Mapping[RecorderInfo, History]) -> None:
        self._holders = holders
        self._tallies = {each: history.tally(each) for each, history in holders.items()}
        self._fullest = max(holders, key=lambda each: self._tallies[each].kept)

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self._sum if recorder is self._fullest else Tally(0, 0)

    @cached_property
    def _sum(self) -> Tally:
        """Only what lies beyond the fullest one's ends is read: that one may be huge."""
        fullest, window = self._holders[self._fullest], Window([self._fullest])
        oldest, newest = fullest.oldest(window), fullest.newest(window)
        beyond = (
            [(None, key_before(oldest.key)), (key_after(newest.key), None)]
            if oldest and newest
            else []
        )
        keys = {
            record.key
            for each, history in self._holders.items()
            for first, last in beyond
            for record in history.records(Window([each], first, last))
        }
        latest = max(self._tallies.values())
        kept = self._tallies[self._fullest].kept + len(keys)
        written = max(latest.written, kept + latest.dropped + latest.unfinished)
        return latest._replace(written=written, kept=kept)


def twins_among(strands: Iterable[Sequence[Part]]) -> dict[RecorderInfo, Twins]:
    found: dict[RecorderInfo, Twins] = {}
    for parts in strands:
        own = [part for part in parts if not part.generation]
        alike: dict[tuple[str, int], dict[RecorderInfo, History]] = {}
        for part in own if len(own) > 1 else ():
            namesakes: Counter[str] = Counter()
            for each in part.history.recorders:
                if each in part.all_recorders:
                    namesakes[each.name] += 1
                    alike.setdefault((each.name, namesakes[each.name]), {})[each] = part.history
        for holders in alike.values():
            found.update(dict.fromkeys(holders, Twins(holders)))
    return found
