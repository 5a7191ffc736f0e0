"""How the kernel's events appear in a history. native/slow_path/kernel_records.c writes them."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.history.base import History
from flightrec.history.model import RecorderInfo, Site

ATTACHMENT = "kernel"
#: Longer than a waiting thread takes to stop for a debugger.
BRIEF_RUN_NS = 1_000_000


class State(Enum):
    """A thread is blocked until it runs again: no unprivileged process sees it being woken."""

    RUNNING = "running"
    PREEMPTED = "preempted"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


class Kind(Enum):
    """By its format."""

    BLOCKS = "Thread %u blocks after running for %llu ns"
    IS_PREEMPTED = "Thread %u is preempted after running for %llu ns"
    ENDS = "Thread %u ends after running for %llu ns"
    WAS_BLOCKED = "Thread %u runs after being blocked for %llu ns"
    WAS_PREEMPTED = "Thread %u runs after being preempted for %llu ns"
    RUNS = "Thread %u runs"
    STARTS = "Thread %u starts"
    FAULTS = "Thread %u faults at %p in %p"
    GAP = "Events are lost for the next %llu ns"
    WATCHING_BEGINS = "Watching begins"
    WATCHING_ENDS = "Watching ends"


_KINDS = {kind.value: kind for kind in Kind}


class LastSwitch(NamedTuple):
    """What a thread has been doing since when. Times are elapsed ones."""

    thread: int
    state: State
    since_ns: int
    #: It was blocked already when watching began.
    or_earlier: bool = False
    #: The last time that it was blocked and ran again; both 0 if that is not known.
    wait_began_ns: int = 0
    wait_ended_ns: int = 0


class KernelTable(NamedTuple):
    """What the library keeps beside the events. Times are elapsed ones."""

    began_ns: int
    #: No event since then was lost.
    unbroken_ns: int
    #: The history has the events up to here.
    collected_ns: int
    #: What makes an elapsed time of about then a time of day.
    origin_ns: int
    #: How many threads the kernel refused to watch.
    unwatched: int
    #: Of the threads that have not ended, as of `collected_ns`.
    threads: tuple[LastSwitch, ...]
    #: For a live process, whose uncollected events can be read: the same as of `latest_ns`.
    latest_ns: int
    latest: tuple[LastSwitch, ...]
    #: A debugger or a signal had stopped the process at `latest_ns`.
    is_stopped: bool = False

    def packed(self) -> bytes:
        import json

        return json.dumps(self._asdict(), default=lambda state: state.value).encode()


def is_kernel(recorder: RecorderInfo) -> bool:
    return recorder.builtin and recorder.name == "kernel"


def kernel_recorder(history: History) -> RecorderInfo | None:
    """That of the history's own process."""
    found = [each for each in history.recorders if is_kernel(each)]
    return next(
        (each for each in found if each.process is history.process), next(iter(found), None)
    )


def kind_of(site: Site) -> Kind | None:
    return _KINDS.get(site.format)


def kernel_table(history: History) -> KernelTable | None:
    from flightrec.base.shapes import SIGNED, parsed

    packed = history.attachments().get(ATTACHMENT)
    if packed is None:
        return None
    switches = [(SIGNED, frozenset(each.value for each in State), SIGNED, bool, SIGNED, SIGNED)]
    shape: dict[str, object] = dict.fromkeys(KernelTable._fields, SIGNED)
    shape.update(threads=switches, latest=switches, is_stopped=bool)
    try:
        fields = parsed(packed, shape)
    except UnreadableError:
        history.note("the table of the threads' last switches is damaged")
        return None
    for name in ("threads", "latest"):
        fields[name] = tuple(
            LastSwitch(thread, State(state), *rest) for thread, state, *rest in fields[name]
        )
    return KernelTable._make(fields[name] for name in KernelTable._fields)
