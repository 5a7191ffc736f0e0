"""Looks for a schedule with fewer switches that fails in the same way.

Each edit of the schedule only guides a run. What counts is the schedule that this run really took,
so the result is always one that the program can follow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from time import monotonic

from flightrec.control.hunting.edits import Edit, cuts, gatherings, shortcuts, single_changes
from flightrec.control.hunting.endings import TIMEOUT
from flightrec.control.hunting.runs import Run, Runner, Scheduled, Steering
from flightrec.control.hunting.search import Failure, Plan, replayed
from flightrec.control.hunting.switches import count_switches
from flightrec.control.schedules import Schedule, launching

_SECONDS = 20
_MOST_EDITS = 20_000
#: A run that takes this many times the usual, and a second more, is taken to hang.
_PATIENCE = 10


def shorten(runner: Runner, plan: Plan, failure: Failure) -> Failure:
    """The shortest that was found in a limited time, which may be the one given."""
    shortener = _Shortener(runner, plan, failure)
    runner.begin("shortening the schedule")
    # Other edits could make any run late, by keeping a thread waiting while another one sleeps.
    kinds = [cuts] if failure.run.exit == TIMEOUT else [shortcuts, cuts, gatherings, single_changes]
    best = None
    while shortener.best is not best:
        best = shortener.best
        for edits in kinds:
            shortener.try_all(edits)
    best = shortener.best
    return failure if best is failure else replayed(runner, plan, best) or failure


class _Shortener:
    def __init__(self, runner: Runner, plan: Plan, failure: Failure) -> None:
        self.best = self._given = failure
        self._runner = runner
        self._jobs = plan.jobs
        usual = max(failure.usual_seconds, failure.run.seconds * (failure.run.exit != TIMEOUT))
        self._timeout = min(plan.timeout, 1 + _PATIENCE * usual)
        self._deadline = monotonic() + _SECONDS
        self._tried: set[int] = set()

    def try_all(self, edits_for: Callable[[Schedule], Iterator[Edit]]) -> None:
        """Each edit in turn, on the best schedule so far."""
        edits = list(islice(edits_for(self.best.process.schedule), _MOST_EDITS))
        while True:
            places: list[int] = []
            guides = self._guides(edits, places)
            run = self._runner.first(guides, self._is_better, self._jobs, self._timeout)
            if run is None:
                return
            if self.best is not self._given:
                self.best.run.discard()
            self.best = self.best._replace(run=run, process=run.process_like(self._given.process))
            del edits[: places[run.index] + 1]
            self._tried.clear()

    def _guides(self, edits: Sequence[Edit], places: list[int]) -> Iterator[Steering]:
        schedule = self.best.process.schedule
        for place, edit in enumerate(edits):
            if monotonic() > self._deadline:
                return
            turns = tuple(edit(schedule.turns))
            if turns != tuple(schedule.turns) and hash(turns) not in self._tried:
                self._tried.add(hash(turns))
                places.append(place)
                yield Steering(partial(launching.follow, schedule.with_turns(turns), lenient=True))

    def _is_better(self, run: Run) -> bool:
        if run.exit != self.best.run.exit or run.ending != self.best.run.ending:
            return False
        return bool(run.processes) and (
            self._cost(run.process_like(self._given.process)) < self._cost(self.best.process)
        )

    def _cost(self, process: Scheduled) -> tuple[int, int]:
        switches, preemptions = count_switches(process.schedule.turns)
        # How often an endless run switches is only a matter of when it was ended.
        return preemptions, 0 if self._given.run.exit == TIMEOUT else switches
