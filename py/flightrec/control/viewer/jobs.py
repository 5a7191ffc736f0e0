"""Work in the background, which can be cancelled and gives way to more urgent work.

A history may be read by one thread at a time. So each job has a thread, but only one of them runs,
and they change places at checkpoints, which a `Polite` history puts into any code that reads it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import islice
from time import monotonic, sleep
from typing import Any

from flightrec.history.base import EVERYTHING, History, Records, Window
from flightrec.history.batches import Round
from flightrec.history.model import Key, Record, RecorderInfo, Tally

#: Jobs of one rank take turns of this length, and an urgent one stays so for the second.
_TURN_SECONDS, _URGENT_SECONDS = 0.01, 0.1
#: After a key or a jump, other jobs leave the interpreter to the screen for so long.
_HUSH_SECONDS = 0.04
_RECORDS_PER_CHECKPOINT = 64


class Rank(IntEnum):
    URGENT = 0
    ASKED = 1
    IDLE = 2


class Cancelled(BaseException):
    """No reader catches it."""


class Job(threading.Thread):
    def __init__(self, jobs: Jobs, label: str, rank: Rank, work: Callable[[Job], None]) -> None:
        super().__init__(daemon=True)
        self.label, self.began, self.records_read = label, monotonic(), 0
        self.is_cancelled = False
        self.on_checkpoint: Callable[[], object] = lambda: None
        self.jobs, self._rank, self._work = jobs, rank, work

    @property
    def age(self) -> float:
        return monotonic() - self.began

    @property
    def rank(self) -> Rank:
        return max(self._rank, Rank.ASKED) if self.age > _URGENT_SECONDS else self._rank

    def post(self, callback: Callable[[], object]) -> None:
        """Has the screen's thread call it, unless this job has been cancelled by then."""
        self.jobs.post(lambda: None if self.is_cancelled else callback())

    def finish(self, callback: Callable[[], object]) -> None:
        """Its last post, by which time it no longer counts as busy."""

        def last() -> None:
            self.jobs.forget(self)
            callback()

        self.post(last)

    def run(self) -> None:
        try:
            self.jobs.take_turn(self)
            self.jobs.checkpoint()
            self._work(self)
        except Cancelled:
            pass
        except Exception as error:
            failure = error
            self.post(lambda: self.jobs.on_error(self, failure))
        finally:
            self.jobs.give_way(self)
            self.post(lambda: self.jobs.forget(self))


class Jobs:
    def __init__(self) -> None:
        #: Has the screen's thread call a function.
        self.post: Callable[[Callable[[], object]], object] = lambda callback: None
        self.on_error: Callable[[Job, Exception], None] = lambda job, error: None
        self.named: dict[str, Job] = {}
        self._changed = threading.Condition()
        self._waiting: list[Job] = []
        self._running: Job | None = None
        self._turn_began = self._hushed_until = 0.0

    def start(self, name: str, label: str, rank: Rank, work: Callable[[Job], None]) -> None:
        """It takes the place of an earlier job of that name. `label` is shown if it takes long."""
        self.cancel(name)
        self.named[name] = Job(self, label, rank, work)
        self.named[name].start()

    def cancel(self, *names: str) -> list[Job]:
        jobs = [self.named.pop(name) for name in names if name in self.named]
        for job in jobs:
            job.is_cancelled = True
        if jobs:
            with self._changed:
                self._changed.notify_all()
        return jobs

    def forget(self, job: Job) -> None:
        for name in [name for name, each in self.named.items() if each is job]:
            del self.named[name]

    def hush(self) -> None:
        self._hushed_until = monotonic() + _HUSH_SECONDS

    # ---------------------------------------------------------------- in a job's thread

    def take_turn(self, job: Job) -> None:
        with self._changed:
            self._waiting.append(job)
            while not job.is_cancelled and (self._running or self._next() is not job):
                self._changed.wait(_URGENT_SECONDS)  # ranks change with age
            self._waiting.remove(job)
            if job.is_cancelled:
                self._changed.notify_all()
                raise Cancelled
            self._running, self._turn_began = job, monotonic()

    def give_way(self, job: Job) -> None:
        with self._changed:
            if self._running is job:
                self._running = None
            self._changed.notify_all()

    def checkpoint(self, records: int = 0) -> None:
        job = threading.current_thread()
        if not isinstance(job, Job):
            return
        job.records_read += records
        if job.is_cancelled:
            raise Cancelled
        job.on_checkpoint()
        now, rank = monotonic(), job.rank
        has_had_its_turn = now - self._turn_began > _TURN_SECONDS
        hushed = self._hushed_until - now if rank > Rank.URGENT else 0
        if hushed > 0 or any(each.rank < rank + has_had_its_turn for each in [*self._waiting]):
            with self.aside():
                sleep(max(hushed, 0))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For work that reads no history, and so need not hold the others up."""
        job = threading.current_thread()
        assert isinstance(job, Job)
        self.give_way(job)
        yield
        self.take_turn(job)

    def _next(self) -> Job:
        return min(self._waiting, key=lambda job: job.rank)


class Polite(History):
    """Another history, with a checkpoint after every little read."""

    def __init__(self, history: History, jobs: Jobs) -> None:
        self.inner, self._jobs, self.merged = history, jobs, history.merged
        self._sources = [Polite(each, jobs) for each in history.sources if each is not history]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        records = self.inner.records(window, reverse=reverse)
        for record in records:
            yield record
            yield from islice(records, _RECORDS_PER_CHECKPOINT - 1)
            self._jobs.checkpoint(_RECORDS_PER_CHECKPOINT)

    def rounds(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Round]:
        if type(self.inner).rounds is Records.rounds:
            yield from super().rounds(window, reverse=reverse)
            return
        for taken in self.inner.rounds(window, reverse=reverse):
            yield taken
            self._jobs.checkpoint(taken.count)

    @property
    def sources(self) -> Sequence[History]:
        return self._sources or [self]

    def tally(self, recorder: RecorderInfo) -> Tally:
        return self.inner.tally(recorder)

    def on_one_clock(self, records: Iterable[Record]) -> Iterable[Record]:
        return self.inner.on_one_clock(records)

    def time_breaks(self) -> Sequence[Key]:
        return self.inner.time_breaks()

    def gapless_from(self) -> int | None:
        return self.inner.gapless_from()

    def attachments(self) -> dict[str, bytes]:
        return self.inner.attachments()
