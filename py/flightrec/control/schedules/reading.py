"""Reads the schedule that a history carries."""

from __future__ import annotations

import os
import struct
import sys
from array import array
from bisect import bisect_left
from collections.abc import Sequence

from flightrec.base.errors import FlightrecError
from flightrec.control.schedules import model
from flightrec.control.schedules.model import Schedule, Thread, Turn, Verdict, Why
from flightrec.history.base import History
from flightrec.stores.layout.own import schedule as stored
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tables import decode

VERSION = 1
_MOST_LISTED = 8
# By enum frec_object, enum frec_action and enum frec_point_kind.
_OBJECTS = ("", "mutex", "rwlock", "rwlock", "condition", "barrier", "semaphore", "thread")
_ACTIONS = {0: "init", 1: "destroy", 2: "wait", 3: "lock", 4: "unlock", 5: "broadcast"}
_ACTIONS |= {7: "consistent", 8: "open", 9: "close", 10: "detach", 11: "cancel"}
_OWN_ACTIONS = {
    (2, 3): "read-lock",
    (3, 3): "write-lock",
    (4, 4): "signal",
    (6, 3): "take",
    (6, 4): "post",
    (7, 0): "create",
    (7, 1): "end",
    (7, 2): "join",
    (7, 3): "join",
    (7, 4): "exit",
}
_BEFORE, _AFTER, _WAITING = 1, 2, 3
_OTHER_POINTS = {
    4: "before a record",
    5: "before a load",
    6: "before a store",
    7: "before an atomic operation",
    8: "in a sleep",
    9: "at a yield",
    10: "at pthread_once",
    11: "at a futex",
    12: "at its start",
    13: "at the program's exit",
}


def read_schedule(history: History) -> Schedule:
    """Raises FlightrecError if it has none."""
    attachments = history.attachments()
    data = attachments.get(stored.NAME)
    if data is None and any(stored.NAME in each.attachments() for each in history.sources):
        raise _several_processes(history)
    if data is None:
        raise FlightrecError(
            "this source has no schedule: take one from `flightrec hunt`, or from a program "
            "started with `flightrec run --schedule`"
        )
    process = history.process
    abi = Abi(process.word_size, process.byte_order)
    if len(data) < stored.HEAD.size:
        raise _damaged()
    head = stored.HEAD.unpack(data, abi)
    if VERSION < head.version < 256:
        raise FlightrecError(
            f"the schedule has format {head.version}, newer than {VERSION}: upgrade flightrec"
        )
    entries_at = stored.HEAD.size + head.thread_count * stored.BIRTH_SIZE
    entries = data[entries_at:]
    entry_size = struct.calcsize("<" + model.TURN_SHAPE) if head.serial else 8
    if head.version != VERSION or entries_at > len(data) or head.verdict > max(Verdict):
        raise _damaged()
    entries = entries[: len(entries) - len(entries) % entry_size]
    births = struct.iter_unpack(abi.endian + "II", data[stored.HEAD.size : entries_at])
    arguments = attachments.get(stored.ARGUMENTS)
    return Schedule(
        serial=bool(head.serial),
        threads=tuple(_thread(*birth) for birth in births),
        serial_turns=_turns(entries, abi) if head.serial else (),
        runs=() if head.serial else _runs(entries, abi, head.first_order, bool(head.full)),
        first_order=head.first_order,
        exit_order=head.exit_order,
        lineage=head.lineage,
        full=bool(head.full),
        seed=head.seed,
        verdict=Verdict(head.verdict),
        message=decode(head.message),
        program=process.program,
        arguments=tuple(map(os.fsdecode, arguments.split(b"\0")[:-1])) if arguments else None,
    )


def _several_processes(history: History) -> FlightrecError:
    pids = [str(each.process.pid) for each in history.sources if stored.NAME in each.attachments()]
    listed = ", ".join(pids[:_MOST_LISTED]) + ", ..." * (len(pids) > _MOST_LISTED)
    return FlightrecError(
        f"this source holds several processes, and a schedule is of one: name the ring file or "
        f"core of one of {listed}"
    )


def _damaged() -> FlightrecError:
    return FlightrecError("the schedule is damaged: get the whole file, or record the run again")


def _thread(parent: int, tid: int) -> Thread:
    """Without an id, a thread that the followed schedule had and this run did not."""
    return Thread(
        None if parent == model.NO_THREAD or not tid else parent,
        None if tid in (0, model.NO_THREAD) else tid,
    )


def _turns(entries: bytes, abi: Abi) -> tuple[Turn, ...]:
    turns = []
    for row in struct.iter_unpack(abi.endian + model.TURN_SHAPE, entries):
        order, steps, thread, timed_out, why, point, kind, action, count, unwound = row[:10]
        if why > max(Why):
            raise _damaged()
        place = _place(point, kind, action), row[10:][:count], bool(unwound)
        turns.append(Turn(thread, steps, order, bool(timed_out), Why(why), *place))
    return tuple(turns)


def _place(point: int, kind: int, action: int) -> str:
    if point not in (_BEFORE, _AFTER, _WAITING) or not 0 < kind < len(_OBJECTS):
        return _OTHER_POINTS.get(point, "")
    noun = _OBJECTS[kind]
    if point == _WAITING:
        return f"waiting {'on' if noun == 'condition' else 'for'} a {noun}"
    verb = _OWN_ACTIONS.get((kind, action)) or _ACTIONS.get(action, "error")
    # An object's beginning and end have their point once the C library has done them.
    is_done = point == _AFTER or (noun != "thread" and action in (0, 1, 7, 8, 9))
    return f"{'after' if is_done else 'before'} {noun} {verb}"


def _runs(entries: bytes, abi: Abi, first_order: int, full: bool) -> Sequence[int]:
    """Unused words are zero, or a forked child's parent's. When full, some are missing."""
    words = array("Q", entries)
    if abi.byte_order != sys.byteorder:
        words.byteswap()
    runs = sorted(filter(None, words))
    del runs[: bisect_left(runs, first_order << model.RUN_ORDER_SHIFT)]
    if full:
        end = first_order
        for index, run in enumerate(runs):
            if run >> model.RUN_ORDER_SHIFT != end:
                del runs[index:]
                break
            end += run & model.RUN_LONGEST
    return array("Q", runs)
