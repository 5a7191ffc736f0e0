"""Reads each thread's held locks and current wait: native/tracers/threads/lock_table.h."""

from __future__ import annotations

import struct
from typing import NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History

VERSION = 1
HOLDS, CONTENDED, FRAMES = 32, 16, 8
_HEAD, _USE, _CONTENTION = "IHHIIIIQQQ", f"QQQqqIIIIHHI{FRAMES}Q", "6Q"
_HEAD_SIZE, _USE_SIZE, _CONTENTION_SIZE = (
    struct.calcsize("<" + shape) for shape in (_HEAD, _USE, _CONTENTION)
)
TABLE_SIZE = _HEAD_SIZE + (1 + HOLDS) * _USE_SIZE + CONTENDED * _CONTENTION_SIZE

_KINDS = {
    1: ("mutex", ""),
    2: ("rwlock", "read"),
    3: ("rwlock", "write"),
    4: ("condition", ""),
    5: ("barrier", ""),
    6: ("semaphore", ""),
    7: ("thread", ""),
}
_LIVES = ("running", "exited", "cancelled", "left in the parent")
_TIMED, _UNWOUND = 1, 2


class Use(NamedTuple):
    """A hold or a wait."""

    kind: str
    mode: str  # "read" or "write", for a read-write lock
    address: int
    partner: int  # a condition's mutex; for a reader, 1 if waiting writers go first
    thread: int
    order: int | None
    elapsed_ns: int
    time_ns: int
    depth: int  # of recursive acquisitions
    timed: bool
    frames: tuple[int, ...]
    unwound: bool  # else the frames after the first came from frame pointers


class Contention(NamedTuple):
    """Finished waits for one lock."""

    kind: str
    address: int
    waits: int
    total_ns: int
    longest_ns: int
    longest_order: int


class LockTable(NamedTuple):
    """One thread. `holds` and `contended` include what earlier, ended threads left in it."""

    thread: int
    life: str
    handle: int
    start: int
    wait: Use | None
    holds: tuple[Use, ...]
    contended: tuple[Contention, ...]
    untracked: int
    evicted_contention: int


def lock_tables(history: History) -> list[LockTable]:
    """Every traced thread's table; none if the tracer was not there."""
    tables, whole = parse_tables(
        history.attachments().get("locks", b""), history.process.byte_order
    )
    if not whole:
        history.note("a thread's lock table is damaged: some holders and waiters may be missing")
    return tables


def parse_tables(data: bytes, byte_order: str) -> tuple[list[LockTable], bool]:
    """The tables, and whether all could be read."""
    endian = "<" if byte_order == "little" else ">"
    tables: list[LockTable] = []
    at = 0
    while at + TABLE_SIZE <= len(data):
        size, version = struct.unpack_from(endian + "IH", data, at)
        if VERSION < version < 256:
            raise FlightrecError(
                f"the lock tables have format {version}, newer than {VERSION}: upgrade flightrec"
            )
        if (size, version) != (TABLE_SIZE, VERSION):
            break
        tables.append(_table(data[at : at + size], endian))
        at += size
    return tables, at == len(data)


def _table(data: bytes, endian: str) -> LockTable:
    _, _, life, thread, held, untracked, _, handle, start, evicted = struct.unpack_from(
        endian + _HEAD, data
    )
    holds = (_use(data, endian, 1 + index) for index in range(HOLDS) if held >> index & 1)
    rows = struct.iter_unpack(endian + _CONTENTION, data[-CONTENDED * _CONTENTION_SIZE :])
    contended = tuple(
        Contention(_KINDS[kind][0], address, waits, total, longest, order)
        for address, waits, total, longest, order, kind in rows
        if waits and kind in _KINDS
    )
    return LockTable(
        thread,
        _LIVES[life] if life < len(_LIVES) else _LIVES[0],
        handle,
        start,
        _use(data, endian, 0),
        tuple(filter(None, holds)),
        contended,
        untracked,
        evicted,
    )


def _use(data: bytes, endian: str, index: int) -> Use | None:
    fields = struct.unpack_from(endian + _USE, data, _HEAD_SIZE + index * _USE_SIZE)
    address, partner, order, elapsed_ns, time_ns, thread, serial, voided = fields[:8]
    depth, kind, flags, frame_count = fields[8:12]
    if kind not in _KINDS or (index and serial == voided):
        return None
    return Use(
        *_KINDS[kind],
        address,
        partner,
        thread,
        order or None,
        elapsed_ns,
        time_ns,
        depth,
        bool(flags & _TIMED),
        fields[12:][:frame_count],
        bool(flags & _UNWOUND),
    )
