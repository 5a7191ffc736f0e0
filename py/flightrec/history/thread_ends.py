"""When threads ended, as the thread tracer or the kernel's events tell."""

from __future__ import annotations

from collections.abc import Container, Iterable

from flightrec.history.base import History, Window
from flightrec.history.batches import Round
from flightrec.history.kernel_events import Kind, is_kernel, kind_of
from flightrec.history.model import Record, RecorderInfo, Site, Thread, thread_of
from flightrec.history.numbers import own_key

#: The description of the thread tracer's recorder `threads`, and its last words for a thread.
THREAD_LIVES = "Creation, exit and joining of threads"
_ENDINGS = ("thread %#lx ended", "thread %#lx cancelled")


def tells_of_ends(recorder: RecorderInfo) -> bool:
    return is_kernel(recorder) or (recorder.name, recorder.description) == ("threads", THREAD_LIVES)


def is_ending(site: Site) -> bool:
    """For the sites of those recorders."""
    return kind_of(site) is Kind.ENDS or site.format in _ENDINGS


class ThreadEnds:
    def __init__(self) -> None:
        #: Several for an id that was used again.
        self._ends: dict[Thread, list[Record]] = {}

    @classmethod
    def of(cls, history: History, records: Iterable[Record]) -> ThreadEnds:
        """For the threads that took these records."""
        ends, threads = cls(), set(map(thread_of, records))
        witnesses = list(filter(tells_of_ends, history.recorders))
        for taken in history.rounds(Window(witnesses)) if threads and witnesses else ():
            ends.add(taken, threads)
        return ends

    def add(self, taken: Round, threads: Container[Thread]) -> None:
        for batch in taken.batches:
            if tells_of_ends(batch.origin) and is_ending(batch.site):
                for end in batch.records():
                    if thread_of(end) in threads:
                        self._ends.setdefault(thread_of(end), []).append(end)

    def after(self, record: Record) -> Record | None:
        """The end of the thread that took it."""
        ends = self._ends.get(thread_of(record), ())
        return min((e for e in ends if own_key(e) > own_key(record)), key=own_key, default=None)
