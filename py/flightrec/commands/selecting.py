"""The flags that select records, for every verb that has them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import UsageError
from flightrec.base.levels import level_number
from flightrec.commands.converters import count, duration
from flightrec.commands.host import Host
from flightrec.commands.progress import track, track_bulk
from flightrec.commands.verb import Completes, Flag

if TYPE_CHECKING:
    from flightrec.history.base import History, Window
    from flightrec.history.model import Key, RecorderInfo
    from flightrec.history.selection import Selection


THREAD_FLAG = Flag(("--thread",), "only this thread; may be repeated", "TID|NAME", repeats=True)
GREP_FLAG = Flag(("--grep",), "only messages in which Python's REGEX is found", "REGEX")
LEVEL_FLAG = Flag(
    ("--level",),
    "only this level and above, from trace to critical; a record without one counts as info",
    "LEVEL",
    level_number,
)
NO_KERNEL_FLAG = Flag(("--no-kernel",), "leave out the events of `flightrec run --kernel`")
NAMES_FLAG = Flag(
    ("--names",),
    "name a recorder's arguments, as in 'SpeedTest=iter,duration'",
    "SPEC",
    repeats=True,
    completes=Completes.RECORDERS,
)
SELECTING_FLAGS = (
    Flag(("--tail",), "only the last N of the selected records", "N", count),
    Flag(("--per-thread",), "with --tail: each thread's last N"),
    Flag(("--head",), "only the first N; applies before --tail", "N", count),
    Flag(("--since",), "from this order number or time on; an epoch time starts with @", "X"),
    Flag(("--until",), "up to and including this order number or time", "X"),
    THREAD_FLAG,
    GREP_FLAG,
    LEVEL_FLAG,
    NO_KERNEL_FLAG,
    Flag(
        ("--slower-than",),
        "only spans that took longer, with their thread's records inside them",
        "TIME",
        duration,
    ),
    NAMES_FLAG,
)


def selection_from(
    host: Host, history: History, arguments: SimpleNamespace, patterns: Sequence[str] = ()
) -> Selection:
    """What the patterns and flags select. A verb may have only some of the flags."""
    from flightrec.history.selection import Selection, argument_names, compile_grep, window_of

    given = vars(arguments).get
    if given("per_thread") and given("tail") is None:
        raise UsageError("--per-thread needs --tail N")
    window = _narrowed(history, window_of(history, patterns), partial(flags_admit, arguments))
    if given("since") is not None or given("until") is not None:
        window = bounded(
            history, window, given("since"), given("until"), given("timezone"), host.session.cursor
        )
    threads = given("thread") or ()
    note_unknown_threads(host, history, threads)
    return Selection(
        window=window,
        threads=threads,
        grep=None if given("grep") is None else compile_grep(arguments.grep),
        level=given("level") or 0,
        slower_than_ns=given("slower_than"),
        head=given("head"),
        tail=given("tail"),
        per_thread=bool(given("per_thread")),
        names=argument_names(history, host.session.names, given("names") or ()),
        watch=partial(track, host),
        watch_rounds=partial(track_bulk, host),
    )


def flags_admit(arguments: SimpleNamespace, recorder: RecorderInfo) -> bool:
    """Whether a recorder that the patterns select stays selected."""
    if not getattr(arguments, "no_kernel", False):
        return True
    from flightrec.history.kernel_events import is_kernel

    return not is_kernel(recorder)


def _narrowed(history: History, window: Window, stays: Callable[[RecorderInfo], bool]) -> Window:
    chosen = history.recorders if window.recorders is None else window.recorders
    left = list(filter(stays, chosen))
    return window if len(left) == len(chosen) else window._replace(recorders=left)


def around_thread_states(history: History, selection: Selection) -> Selection:
    """For reports that make states of the kernel's events, unless a pattern picks those out."""
    from flightrec.history.kernel_events import is_kernel

    if selection.window.recorders is not None:
        return selection
    window = _narrowed(history, selection.window, lambda each: not is_kernel(each))
    return replace(selection, window=window)


def bounded(
    history: History,
    window: Window,
    since: str | None,
    until: str | None,
    timezone: str | None,
    cursor: Key | None,
) -> Window:
    """The window, narrowed to bounds as a user writes them."""
    from flightrec.base.times.zones import zone_named
    from flightrec.history.bounds import resolve_bound

    zone = zone_named(timezone)
    if since is not None:
        window = window._replace(first=resolve_bound(history, since, zone, cursor, upper=False))
    if until is not None:
        window = window._replace(last=resolve_bound(history, until, zone, cursor, upper=True))
    return window


def note_unknown_threads(host: Host, history: History, threads: Sequence[str]) -> None:
    from flightrec.history.patterns import suggestion

    processes = {recorder.process for recorder in history.recorders} if threads else ()
    known = {name for process in processes for name in process.thread_names.values()}
    lowest = min((number for process in processes for number in process.thread_names), default=0)
    for thread in threads:
        if thread in known:
            continue
        if not thread.isdecimal():
            hint = suggestion(thread, known, "--threads shows the names")
            host.note(f"no thread is called '{thread}': {hint}")
        elif len(thread) < 4 and int(thread) < lowest:
            host.note("--thread takes the kernel's id, which --threads shows, not a debugger's")
