"""Counts each record once, however many sources hold it or have lost it.

A process may be given as both a ring file and a spool, and a child's core counts again all that
its parent had written. So each source's counts are divided among the processes that wrote the
records, and for each process the source that knows of the most is believed.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.losses import first_names
from flightrec.history.model import TEXT_LOG, Key, Process, RecorderInfo, Tally
from flightrec.history.numbers import FIRST_KEY, LAST_KEY, key_after, key_before
from flightrec.history.stand_ins import DESTROYED, remainder
from flightrec.stores.merging.strands import Part

#: What a part has of each recorder's counts.
_Share = dict[RecorderInfo, Tally]
#: The same in each source: a name, and which of the recorders with that name it is.
_Name = tuple[str, int]


class _Holder(NamedTuple):
    part: Part
    recorder: RecorderInfo
    tally: Tally


class Counts:
    """Of a recorder's twins in other sources, one has the counts of all, and the others none."""

    def __init__(self, strands: Iterable[Sequence[Part]], note: Callable[[str], None]) -> None:
        self._note = note
        self._strands: list[Sequence[Part]] = []
        #: Each is counted only when asked for, since that reads it whole.
        self._logs: dict[RecorderInfo, History] = {}
        for parts in strands:
            if parts[0].process.layout == TEXT_LOG:
                self._logs.update((r, part.history) for part in parts for r in part.all_recorders)
            else:
                self._strands.append(parts)

    def tally(self, recorder: RecorderInfo) -> Tally:
        if recorder in self._logs:
            return self._logs[recorder].tally(recorder)
        return self._tallies.get(recorder, Tally(0, 0))

    @cached_property
    def _tallies(self) -> dict[RecorderInfo, Tally]:
        lines: dict[tuple[History, Process], list[Part]] = defaultdict(list)
        for parts in self._strands:
            for part in parts:
                lines[part.history, part.process].append(part)
        shares: dict[Part, _Share] = {}
        for line in lines.values():
            line.sort(key=lambda part: part.generation)
        own_parts = {line[0].process.identity: line[0] for line in lines.values()}
        for line in lines.values():
            ancestors = line[0].process.ancestors
            parent = own_parts.get(ancestors[0].identity) if ancestors else None
            shares.update(zip(line, _divided(line, parent)))
        found: dict[RecorderInfo, list[Tally]] = defaultdict(list)
        for parts in self._strands:
            for recorder, tally in _once({part: shares[part] for part in parts}):
                found[recorder].append(tally)
            own_shares = [(part, shares[lines[part.history, part.process][0]]) for part in parts]
            if doubted := _maybe_inherited(own_shares):
                self._note(
                    f"{first_names(sorted(doubted))}: what was lost before a fork may be counted "
                    "for both parent and child, so the counts of lost records may be too high"
                )
        return {recorder: Tally.sum_of(tallies) for recorder, tallies in found.items()}


def _divided(line: Sequence[Part], parent: Part | None) -> list[_Share]:
    """One source's counts, for its process and then for each ancestor."""
    history, process = line[0].history, line[0].process
    chosen = set(line[0].all_recorders)
    own = {each: history.tally(each) for each in history.recorders if each in chosen}
    if len(line) == 1 or process.ring_file:  # a child's ring file starts empty
        return [own, *({} for _ in line[1:])]
    kept: list[Counter[RecorderInfo]] = [Counter() for _ in line]
    asides = [0] * len(line)
    for generation, part in enumerate(line[1:], 1):
        for record in part.records(EVERYTHING, False):
            kept[generation][record.origin] += 1
            asides[generation] += bool(record.suborder)
    kept[0] = Counter({r: t.kept - sum(counts[r] for counts in kept[1:]) for r, t in own.items()})
    builtin = Window([each for each in own if each.builtin])
    asides[0] = sum(bool(record.suborder) for record in line[0].records(builtin, False))
    unplaced = {each: tally.overwritten for each, tally in own.items() if tally.overwritten > 0}
    shares = []
    for generation, part in enumerate(line):
        # A ring loses its oldest first: while it has an ancestor's record, it has all later ones.
        losers = {
            each: count
            for each, count in unplaced.items()
            if each.scheme == "per-thread" or not any(k[each] for k in kept[generation + 1 :])
        }
        if generation + 1 < len(line) and process.exact_order:
            found = sum(kept[generation].values()) - asides[generation]
            losers = _scaled(losers, _numbers_in(part) - found)
        elif not generation and parent and parent.history is not history:
            inherited = _written_before(parent, process.ancestors[0].fork_order)
            losers = {each: max(count - inherited[each.name], 0) for each, count in losers.items()}
        unplaced = {each: count - losers.get(each, 0) for each, count in unplaced.items()}
        counts = kept[generation]
        shares.append({r: Tally(counts[r] + losers.get(r, 0), counts[r]) for r in own})
    for each, tally in own.items():
        more = Tally(tally.dropped + tally.unfinished, 0, tally.dropped, tally.unfinished)
        shares[0][each] = Tally.sum_of([shares[0][each], more])
    return shares


def _written_before(parent: Part, fork_order: int) -> Counter[str]:
    """How many records a child has inherited at least, as the parent's own source tells."""
    found: Counter[str] = Counter()
    names = Counter(each.name for each in parent.all_recorders)
    for recorder in parent.all_recorders:
        tally = parent.history.tally(recorder)
        later = sum(1 for _ in parent.records(Window([recorder], (fork_order, 0)), False))
        # While a ring has a record from before the fork, it has all later ones.
        if later < tally.kept and recorder.scheme != "per-thread" and names[recorder.name] == 1:
            found[recorder.name] = tally.overwritten + tally.kept - later
    return found


def _maybe_inherited(shares: Sequence[tuple[Part, _Share]]) -> set[str]:
    """The recorders whose losses before a fork may be in the counts of several processes.

    A child goes on from its parent's counts, and only exact order numbers tell where those stood.
    """
    losers: dict[tuple[str, str], set[object]] = defaultdict(set)
    for part, share in shares:
        if part.generation and part.process.ring_file:
            continue
        for recorder, tally in share.items():
            # A parent need not have lost the records that its child overwrote.
            overwritten = tally.overwritten if part.generation else tally.written
            if tally.dropped:
                losers[recorder.name, "dropped"].add(part.process.identity)
            if overwritten and not part.process.exact_order:
                losers[recorder.name, "overwritten"].add(part.process.identity)
    return {name for (name, _), processes in losers.items() if len(processes) > 1}


def _numbers_in(part: Part) -> int:
    """How many order numbers the writer had taken, as far as this source knows."""
    assert part.first
    first, _ = part.first
    last, *_ = part.last or next(part.records(EVERYTHING, True), part.first)
    return last - first


def _scaled(counts: dict[RecorderInfo, int], total: int) -> dict[RecorderInfo, int]:
    """The sum is exact. Nothing tells which of several full rings took which part of it."""
    whole = sum(counts.values())
    total, scaled = max(min(total, whole), 0), {}
    for each, count in counts.items():
        scaled[each] = count and total * count // whole
        total, whole = total - scaled[each], whole - count
    return scaled


def _once(shares: dict[Part, _Share]) -> Iterable[tuple[RecorderInfo, Tally]]:
    """One writer's counts. A saved timeline has been through this before."""
    if len({part.history for part in shares}) == 1:
        return [pair for share in shares.values() for pair in share.items()]
    totals = {part: Tally.sum_of(share.values()) for part, share in shares.items()}
    latest = max(shares, key=lambda part: (totals[part].written, -part.generation))
    twins: dict[_Name, list[_Holder]] = defaultdict(list)
    for part, share in shares.items():
        namesakes: Counter[str] = Counter()
        for recorder, tally in share.items():
            namesakes[recorder.name] += 1
            twins[recorder.name, namesakes[recorder.name]].append(_Holder(part, recorder, tally))
    destroyed = twins.pop((DESTROYED, 1), [])
    found = [_joined(holders, latest) for holders in twins.values()]
    if destroyed:  # one source may still have by name what another has counted there
        known = Tally.sum_of(tally for _, tally in found)
        found.append((destroyed[0].recorder, remainder(totals[latest], known)))
    return found


def _joined(holders: Sequence[_Holder], latest: Part) -> tuple[RecorderInfo, Tally]:
    believed = next((each.tally for each in holders if each.part is latest), None)
    tally = believed or max(each.tally for each in holders)
    fullest = max(holders, key=lambda each: (each.tally.kept, -each.part.generation))
    kept = fullest.tally.kept
    if len(holders) > 1 and (fullest.part is not latest or tally.overwritten):
        kept += len(_keys_beyond(fullest, holders))
    written = max(tally.written, kept + tally.dropped + tally.unfinished)
    owner = min(holders, key=lambda each: (each.part.generation, -each.tally.kept))
    return owner.recorder, tally._replace(written=written, kept=kept)


def _keys_beyond(fullest: _Holder, holders: Sequence[_Holder]) -> set[Key]:
    """Only what lies beyond the fullest one's ends is read: that one may be huge."""
    window = Window([fullest.recorder])
    oldest, newest = (next(fullest.part.records(window, back), None) for back in (False, True))
    if not (oldest and newest):
        return set()
    return {
        record.key
        for each in holders
        if each is not fullest and each.tally.kept
        for ends in ((FIRST_KEY, key_before(oldest.key)), (key_after(newest.key), LAST_KEY))
        for record in each.part.records(Window([each.recorder], *ends), False)
    }
