"""Moves records from a running program to a spool, until it ends or a stop is asked for."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from flightrec.control.following.watching import VANISHED, Misses
from flightrec.stores.layout.own.tailing import Tail

if TYPE_CHECKING:
    from flightrec.stores.spool.writer import SpoolWriter

_POLL_SECONDS = 0.01
#: Records wait at most this long for a block to fill.
_FLUSH_SECONDS = 0.5


def keep_up(tail: Tail, writer: SpoolWriter, misses: Misses, stop: list[int]) -> None:
    flushed, is_last = 0.0, False
    while not is_last:
        started, is_last = time.monotonic(), bool(stop)
        tail.poll()
        if is_last := is_last or tail.has_ended:
            tail.settle_all()
        if tail.has_vanished:
            tail.note(VANISHED)
        is_due = is_last or started - flushed > _FLUSH_SECONDS
        while (is_due or tail.ready() >= writer.block_slots) and (
            kept := tail.take(writer.block_slots)
        ):
            writer.add(kept)
            flushed = started
        writer.maintain()
        misses.count_gone(tail.ledger.release())
        misses.report(tail, tail.recorders)
        time.sleep(max(started + _POLL_SECONDS - time.monotonic(), 0))
