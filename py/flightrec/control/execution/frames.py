"""Finding the user's frame on a stack that ends in the library. It needs no symbols."""

from __future__ import annotations

from collections.abc import Sequence

from flightrec.control.execution.control import find_control
from flightrec.control.execution.service import SIGNAL_FRAME, Execution, Frame
from flightrec.history.model import Record
from flightrec.report.analysis.operations import traced_caller
from flightrec.stores.layout.anchors import Anchor, find_anchors
from flightrec.target import Memory

_DEEPEST = 24
#: Functions of our headers, which the compiler inlines into the user's.
_OURS = ("flightrec_", "_recorder_arg")


def statement_depth(execution: Execution, memory: Memory, thread: int) -> int:
    """The depth of the record statement's frame, for a thread at the hook."""
    frames = execution.stack(thread, _DEEPEST)
    anchors = find_anchors(memory, scan=False)
    control = find_control(memory, anchors)
    pcs = [frame.pc for frame in frames]
    if control:
        arrival = control.arrival
        # Without tail calls, the library takes one of its own functions for the caller.
        is_users = arrival.caller in pcs and not _in_library(arrival.caller, anchors)
        if is_users and arrival.thread == control.own_thread_id(thread):
            return _past_our_headers(frames, pcs.index(arrival.caller))
    return _caller_of_library(frames, anchors)


def way_out(execution: Execution, memory: Memory, thread: int) -> int | None:
    """Where a thread at the hook returns to its record statement.

    None if a stop there would show another statement. Then the frame can only be selected.
    """
    depth = statement_depth(execution, memory, thread)
    pc = execution.stack(thread, depth + 1)[depth].pc
    anchors = find_anchors(memory, scan=False)
    # LLDB 19 may not unwind into a function that GCC has split in two, as it does for a span's
    # clean-up. Then there is no frame to select, but the library knows where it returns to.
    if _in_library(pc, anchors) and (control := find_control(memory, anchors)):
        arrival = control.arrival
        is_own = arrival.thread == control.own_thread_id(thread)
        if is_own and not _in_library(arrival.caller, anchors):
            return arrival.caller
    return pc if depth and execution.continues_line(pc) else None


def depth_after_return(execution: Execution, thread: int) -> int:
    """The depth of the statement's frame, for a thread that has taken its `way_out`."""
    return _past_our_headers(execution.stack(thread, _DEEPEST), 0)


def depth_for(execution: Execution, thread: int, depth: int, record: Record | None) -> int:
    """The statement's `depth`, or for a record of the thread tracer that of the program's call."""
    caller = record and traced_caller(record)
    pcs = [frame.pc for frame in execution.stack(thread, depth + _DEEPEST)] if caller else []
    return pcs.index(caller, depth) if caller and caller in pcs[depth:] else depth


def library_caller(execution: Execution, memory: Memory, thread: int) -> tuple[int, int]:
    """The depth and pc of the statement's frame, for a thread anywhere in a record."""
    frames = execution.stack(thread, _DEEPEST)
    depth = _caller_of_library(frames, find_anchors(memory, scan=False))
    return depth, frames[depth].pc


def _caller_of_library(frames: Sequence[Frame], anchors: Sequence[Anchor]) -> int:
    depth = 0
    for index, frame in enumerate(frames[:-1]):
        if frame.function == SIGNAL_FRAME and depth:
            break  # what lies beyond is a record that a handler interrupted
        if _in_library(frame.pc, anchors):
            depth = index + 1
    return _past_our_headers(frames, depth)


def _in_library(pc: int, anchors: Sequence[Anchor]) -> bool:
    return any(anchor.code_start <= pc < anchor.code_end for anchor in anchors)


def _past_our_headers(frames: Sequence[Frame], depth: int) -> int:
    while depth + 1 < len(frames) and (frames[depth].function or "").startswith(_OURS):
        depth += 1
    return depth
