"""Changes to a schedule that may leave it with fewer switches. Most of them lose the failure.

Late turns go first, so that an edit that helps does not move those that are still to be tried.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from flightrec.control.schedules import Schedule, Turn, Why

Turns = Sequence[Turn]
Edit = Callable[[Turns], Turns]

_UNTIL_IT_BLOCKS = 1 << 30
_MOST_POSTPONED = 4
_LAST_PREEMPTIONS = 12
#: Such a wait takes a step, which the thread does not take if the lock is free.
_LOCK_WAITS = ("waiting for a mutex", "waiting for a rwlock")


def cuts(schedule: Schedule) -> Iterator[Edit]:
    """Keep only a beginning, after which no thread is preempted."""
    sizes = list(_halvings(len(schedule.turns), 1))
    for size in (0, *reversed(sizes), *(-size for size in sizes)):
        yield partial(_beginning, size)


def shortcuts(schedule: Schedule) -> Iterator[Edit]:
    """Take one or two threads straight to a late preemption: most races need no more than that."""
    turns = schedule.turns
    creators = {thread.parent for thread in schedule.threads}
    preempted = [place for place, turn in enumerate(turns) if turn.why is Why.PREEMPTED]
    for place in reversed(preempted[-_LAST_PREEMPTIONS:]):
        for companions in (creators, {*creators, turns[-1].thread}):
            yield partial(_straight_to, place, companions)


def gatherings(schedule: Schedule) -> Iterator[Edit]:
    """Within a stretch, let each thread take all its turns at once."""
    length = len(schedule.turns)
    for size in _halvings(length, 3):
        for start in range(length - size, -size, -max(size // 2, 1)):
            for by_last in (False, True):
                yield partial(_gathered_between, max(start, 0), start + size, by_last)


def single_changes(schedule: Schedule) -> Iterator[Edit]:
    for place in reversed(range(len(schedule.turns))):
        yield from (partial(edit, place) for edit in (_unpreempted, _without, _swapped))
        yield from (partial(_postponed, place, steps) for steps in range(1, _MOST_POSTPONED + 1))


def _halvings(length: int, least: int) -> Iterator[int]:
    while length > least:
        yield length
        length = (length + 1) // 2
    yield least


def _beginning(size: int, turns: Turns) -> Turns:
    return turns[:size]


def _straight_to(place: int, companions: Collection[int | None], turns: Turns) -> Turns:
    if place >= len(turns):
        return turns
    before = _gathered([turn for turn in turns[:place] if turn.thread in companions], False)
    own = _joined(turn for turn in turns[: place + 1] if turn.thread == turns[place].thread)
    others = [turn for turn in before if turn.thread != turns[place].thread]
    last = Turn(turns[-1].thread, _UNTIL_IT_BLOCKS)
    return [*own, *others, last] if turns[place].thread == 0 else [*others, *own, last]


def _gathered_between(start: int, end: int, by_last: bool, turns: Turns) -> Turns:
    return [*turns[:start], *_gathered(turns[start:end], by_last), *turns[end:]]


def _gathered(turns: Turns, by_last: bool) -> Turns:
    """The threads go in the order of their first turns, or of their last."""
    places = list(enumerate(turns))
    rank = {turn.thread: place for place, turn in (places if by_last else reversed(places))}
    return _joined(sorted(turns, key=lambda turn: rank[turn.thread]))


def _joined(turns: Iterable[Turn]) -> Turns:
    joined: list[Turn] = []
    for turn in turns:
        if joined and joined[-1].thread == turn.thread and not turn.timed_out:
            first = joined.pop()
            steps = first.steps + turn.steps - (first.what in _LOCK_WAITS)
            turn = turn._replace(steps=steps, timed_out=first.timed_out)
        joined.append(turn)
    return joined


def _unpreempted(place: int, turns: Turns) -> Turns:
    if place >= len(turns) or turns[place].why is not Why.PREEMPTED:
        return turns
    return [*turns[:place], turns[place]._replace(steps=_UNTIL_IT_BLOCKS), *turns[place + 1 :]]


def _postponed(place: int, steps: int, turns: Turns) -> Turns:
    """One later preemption may do the work of two."""
    if [turn.why for turn in turns[place : place + 2]] != [Why.PREEMPTED] * 2:
        return turns
    longer = turns[place]._replace(steps=turns[place].steps + steps)
    return _unpreempted(place + 1, [*turns[:place], longer, *turns[place + 1 :]])


def _without(place: int, turns: Turns) -> Turns:
    return [*turns[:place], *turns[place + 1 :]]


def _swapped(place: int, turns: Turns) -> Turns:
    return [*turns[:place], *reversed(turns[place : place + 2]), *turns[place + 2 :]]
