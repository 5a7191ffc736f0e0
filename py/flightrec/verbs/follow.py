"""Print a running program's records as they come, in order.

SOURCE is a process id, a ring file or a text log. What it already holds comes first; --tail limits
that part only. It ends with the program, at Ctrl-C, or when --head or --until is reached, and
counts the records that were overwritten before it could read them. The program never waits for it.
With --slower-than, a record is held back until its span has ended or has lasted that long.
"""

from __future__ import annotations

import select
import signal
import time
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.commands.host import Host
from flightrec.commands.printing import OUTPUT_FLAGS, RecordWriter, open_output
from flightrec.commands.selecting import SELECTING_FLAGS
from flightrec.commands.verb import Completes, Operands, Verb, Where

if TYPE_CHECKING:
    from flightrec.control.following.choosing import Chooser
    from flightrec.history.base import History


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.control.following.choosing import Chooser
    from flightrec.control.following.feeds import open_feed
    from flightrec.control.following.logs import LogFeed
    from flightrec.control.following.opening import live_memory
    from flightrec.control.following.watching import VANISHED, Misses, Pace, stop_requests
    from flightrec.history.losses import records_text
    from flightrec.history.stand_ins import DESTROYED, is_stand_in
    from flightrec.sources import is_log

    source, misses = arguments.source, Misses(host.note)
    feed = LogFeed(source, host.logs) if is_log(source) else open_feed(live_memory(host, source))
    while (backlog := feed.backlog()) is None:
        time.sleep(feed.poll_seconds)
    described, chooser = feed.history, Chooser(host, backlog, arguments)
    notes_shown = 0
    with open_output(host, arguments.output, growing=True) as output, stop_requests() as stop:
        writer = RecordWriter(output, described, arguments, chooser.selection.names)
        misses.report(described, chooser.recorders)
        writer.write(chooser.records(backlog, is_backlog=True))
        chooser.check_for_end(backlog)
        del backlog
        is_last, pace = False, Pace(feed.poll_seconds)
        while not (is_last or chooser.is_done):
            is_last, part = bool(stop) or feed.has_ended, None
            for part in feed.news(last=is_last):
                if not chooser.is_done:
                    _print(writer, chooser, part)
            is_idle = part is None and feed.is_idle
            is_over = is_last or chooser.is_done
            writer.write(chooser.overdue(is_idle=is_idle and not is_last, is_last=is_over))
            pause = pace.pause(is_idle=is_idle)
            if part is None:
                chooser.check_for_end(None)
                _pause(pause, watch_pipe=arguments.output in (None, "-"))
            misses.count_gone(chooser.forget(feed.release()))
            misses.report(described, chooser.recorders)
            for note in described.notes[notes_shown:]:
                host.note(note)
            notes_shown = len(described.notes)
    misses.report(described, chooser.recorders, now=True)
    for each in described.recorders:
        if is_stand_in(each, DESTROYED) and each not in chooser.recorders:
            missed = records_text(described.tally(each).written)
            host.note(f"destroyed recorders, whose names may have matched, lost {missed} more")
    if feed.has_vanished and not chooser.is_done:
        host.note(VANISHED)
    if chooser.given_up:
        host.note(f"{records_text(chooser.given_up)} could not wait to see if their span was slow")
    if misses.total:
        host.note(f"{records_text(misses.total)} in all could not be read: a larger ring helps")
    return 128 + signal.SIGINT if signal.SIGINT in stop else 0


def _print(writer: RecordWriter, chooser: Chooser, part: History) -> None:
    if chooser.takes_whole_window:
        writer.write_rounds(part.rounds(chooser.window))
    else:
        writer.write(chooser.records(part))
    chooser.check_for_end(part)


def _pause(seconds: float, *, watch_pipe: bool) -> None:
    """Notices a reader that has left, even while the program records nothing."""
    waiting = select.poll()
    if watch_pipe:
        waiting.register(1, 0)
    if waiting.poll(1000 * seconds):
        raise BrokenPipeError


VERB = Verb(
    run,
    Operands("[PATTERN...]", 0, None, Completes.RECORDERS),
    (*SELECTING_FLAGS, *OUTPUT_FLAGS),
    examples=(
        ("", "what the rings hold, and all that comes"),
        ("'net.*' --tail 0", "only new records of some recorders"),
        ("--grep timeout --tail 0 --head 1", "wait for the next such record"),
        ("--until +10s --format json -o ten.json", "until ten seconds from now"),
    ),
    where=Where.SHELL_WITH_SOURCE,
    examples_are_live=True,
)
