"""Writes a schedule as the scheduler takes it in: `struct frec_plan` of stored.h."""

from __future__ import annotations

import os
import signal
import struct
from array import array
from bisect import bisect_left

from flightrec.control.schedules.model import NO_THREAD, TURN_SHAPE, Schedule, Verdict
from flightrec.history.base import History, Window

HEAD_SHAPE = "=8sQQQQQIIIIIBB2x256s"
_MAGIC = b"frplan1"
_EXPECTED_ORDER_SHIFT = 24
#: More would delay the start; the schedule itself still tells of a difference, a little later.
_MOST_EXPECTED = 200_000
_LEAST_PATIENCE_MS, _MOST_PATIENCE_MS = 3_000, 120_000
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


def pack_plan(schedule: Schedule, program: str, history: History | None) -> bytes:
    """`program` is the name, without its directory, of the process that is to follow it."""
    if schedule.serial:
        turn = struct.Struct("=" + TURN_SHAPE)
        entries = b"".join(
            turn.pack(each.order, each.steps, each.thread, each.timed_out, each.why, *[0] * 13)
            for each in schedule.turns
        )
    else:
        entries = array("Q", schedule.runs).tobytes()
    expected, formats = _expected_records(schedule, history) if history else ([], [])
    offsets, text = array("I"), bytearray()
    for each in formats:
        offsets.append(len(text))
        text += each.encode("utf-8", "surrogateescape") + b"\0"
    parents = [NO_THREAD if each.parent is None else each.parent for each in schedule.threads]
    head = struct.pack(
        HEAD_SHAPE,
        _MAGIC,
        schedule.lineage,
        schedule.first_order,
        schedule.exit_order,
        len(schedule.turns if schedule.serial else schedule.runs),
        len(expected),
        len(parents),
        len(formats),
        len(text),
        _patience_ms(history),
        _faulting_thread(schedule, history),
        schedule.serial,
        schedule.full,
        os.fsencode(program)[:255],
    )
    tables = array("Q", expected), array("I", parents), offsets
    return b"".join((head, entries, *(table.tobytes() for table in tables), text))


def _expected_records(schedule: Schedule, history: History) -> tuple[list[int], list[str]]:
    """The formats of the records that are still there, from the earliest."""
    expected: list[int] = []
    formats: dict[str, int] = {}
    for each in history.rounds(Window(first=(schedule.first_order, 0))):
        for batch in each.batches:
            site = batch.site
            text = site.format if site.printf_format is None else site.printf_format
            index = formats.setdefault(text, len(formats))
            orders = batch.orders
            if suborders := batch.suborders:
                orders = [order for order, aside in zip(orders, suborders) if not aside]
            expected += [order << _EXPECTED_ORDER_SHIFT | index for order in orders]
        if len(expected) > _MOST_EXPECTED:
            break
    expected.sort()
    del expected[bisect_left(expected, 1 << 64) :]
    return expected, list(formats)


def _patience_ms(history: History | None) -> int:
    """No thread of the saved run can have been awaited for longer than that run took."""
    newest = history.newest() if history else None
    lasted_ms = max(0, newest.elapsed_ns // 1_000_000) if newest else 0
    return min(_LEAST_PATIENCE_MS + 3 * lasted_ms, _MOST_PATIENCE_MS)


def _faulting_thread(schedule: Schedule, history: History | None) -> int:
    if not history or history.process.fault_signal not in _FAULTS:
        return NO_THREAD
    if schedule.verdict is Verdict.DEADLOCK:
        return NO_THREAD
    faulting = history.process.fault_thread
    numbers = [number for number, each in enumerate(schedule.threads) if each.tid == faulting]
    return numbers[-1] if numbers else NO_THREAD
