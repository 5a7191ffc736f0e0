"""Keep a running program's records on disk, for longer than its rings can.

SOURCE is a process id or a ring file. DIR gets compressed, checksummed and indexed segments, and
is a SOURCE for every other verb, even while it is written. The program never waits for the
spooler. It ends with the program or at Ctrl-C; started again, it goes on where it was.
With PATTERNs it keeps only those recorders, so that a chatty one need not fill the disk.
"""

from __future__ import annotations

import os
from contextlib import closing
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.commands.converters import seconds, size
from flightrec.commands.host import Host
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

if TYPE_CHECKING:
    from flightrec.control.following.watching import Misses
    from flightrec.stores.spool.writer import SpoolWriter


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.control.following.opening import live_memory, open_tail
    from flightrec.control.following.spooling import keep_up
    from flightrec.control.following.watching import Misses, stop_requests
    from flightrec.stores.spool.directory import Limits
    from flightrec.stores.spool.writer import SpoolWriter

    directory = os.path.expanduser(arguments.operands[0])
    tail = open_tail(live_memory(host, arguments.source))
    if tail is None:
        raise FlightrecError(
            f"{host.memory().label} has {host.history().process.layout} rings that cannot be "
            "spooled: link it with one instance of flightrec, or use `follow -o FILE`"
        )
    tail.choose(arguments.operands[1:])
    limits = Limits(arguments.max_size, arguments.max_age, arguments.segment_size)
    misses = Misses(host.note)
    with stop_requests() as stop:
        try:
            writer = SpoolWriter(directory, tail, limits, host.note)
        except OSError as error:
            raise FlightrecError(f"cannot write to {directory}: {error.strerror}") from None
        with closing(writer):
            try:
                keep_up(tail, writer, misses, stop)
                writer.conclude()
            except OSError as error:
                writer.give_up(str(error.strerror))
                misses.report(tail, tail.recorders, now=True)
                last = writer.last and writer.last[0]
                kept = f"; records up to {last} are kept" if last and not writer.deleted else ""
                later = "" if tail.has_ended else " so far"
                raise FlightrecError(
                    f"cannot write to {directory}: {error.strerror}{kept}; "
                    f"{_summary(writer, misses)}{later}. Make room or give --max-size, and run "
                    "this again to go on"
                ) from None
    misses.report(tail, tail.recorders, now=True)
    for note in tail.notes:
        host.note(note)
    host.note(_summary(writer, misses))


def _summary(writer: SpoolWriter, misses: Misses) -> str:
    from flightrec.history.losses import records_text

    directory = writer.directory
    return (
        f"spooled {records_text(writer.spooled)} to {directory.path} and missed {misses.total:,}"
        + (f"; removed {directory.removed:,} old segments" if directory.removed else "")
        + (f"; somebody deleted {records_text(writer.deleted)}" if writer.deleted else "")
    )


VERB = Verb(
    run,
    Operands("DIR [PATTERN...]", 1, None, Completes.FILES),
    (
        Flag(("--max-size",), "remove the oldest segments to stay below this", "SIZE", size),
        Flag(("--max-age",), "remove segments that are older than this", "AGE", seconds),
        Flag(("--segment-size",), "start a new segment at this size; else 16M", "SIZE", size),
    ),
    examples=(
        ("history", "everything, until the program ends"),
        ("history --max-size 2G --max-age 7d", "the last week, in at most 2 GB"),
        ("history 'net.*'", "only the recorders whose names start so"),
    ),
    where=Where.SHELL_WITH_SOURCE,
    examples_are_live=True,
)
