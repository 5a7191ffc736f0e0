"""Layouts turn a process's bytes into a history. They know no debugger."""

from __future__ import annotations

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History
from flightrec.stores.layout.anchors import (
    Anchor,
    awaits_relocation,
    find_anchors,
    scan_for_anchors,
)
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.history import StoredHistory, open_control, open_image
from flightrec.target import Memory

#: Enough for the data of most programs, whose recorders look much like the original library's.
_QUICK_SCAN = 1 << 23


def read_history(memory: Memory) -> History:
    """The history in a process's memory, whichever library wrote it."""
    if memory.image:
        _check_version(memory, memory.image.version)
        return open_image(memory, memory.image)
    anchors = find_anchors(memory, scan=False) or scan_for_anchors(memory, _QUICK_SCAN)
    if not anchors:
        if memory.live and awaits_relocation(memory):
            raise _not_started(memory)
        from flightrec.stores.layout.classic import read_classic

        classic = read_classic(memory)
        if classic is not None:
            return classic
        anchors = scan_for_anchors(memory)
    return _read_anchored(memory, anchors)


def _read_anchored(memory: Memory, anchors: list[Anchor]) -> History:
    if not anchors and memory.is_cut:
        raise FlightrecError(
            f"no flight recorder is in what is left ({memory.notes()[0]}): raise the limit on "
            "the size of cores, or run the program with FLIGHTREC_DIR=DIR"
        )
    if not anchors:
        cause = "".join(f" ({note})" for note in memory.notes()[:1])
        raise FlightrecError(
            f"{memory.label} has no flight recorder{cause}: link the program with "
            "`flightrec config --libs`, or start it with `flightrec run`"
        )
    known = [anchor for anchor in anchors if anchor.version in structs.READABLE_VERSIONS]
    if not known:
        _check_version(memory, anchors[0].version)
    by_control = {anchor.control: anchor for anchor in known if anchor.control}
    if not by_control:
        raise _not_started(memory)
    histories: list[StoredHistory] = []
    failures: list[FlightrecError] = []
    for anchor in by_control.values():
        try:
            histories.append(open_control(memory, anchor))
        except FlightrecError as failure:
            failures.append(failure)
    if not histories:
        raise failures[0]
    main = histories[0]
    for reason in failures:
        main.note(f"another instance of the library cannot be read: {reason}")
    for version in sorted({anchor.version for anchor in anchors if anchor not in known}):
        main.note(
            f"an instance of the library with format {version} is left out: upgrade flightrec"
        )
    if len(histories) == 1:
        return main
    from flightrec.stores.layout.instances import with_other_instances

    return with_other_instances(main, histories[1:])


def _not_started(memory: Memory) -> FlightrecError:
    return FlightrecError(
        f"the recorder in {memory.label} has not started yet: let the program run to main"
    )


def _check_version(memory: Memory, version: int) -> None:
    if version not in structs.READABLE_VERSIONS:
        raise FlightrecError(
            f"{memory.label} has format version {version}, and this flightrec reads up to "
            f"{structs.VERSION}: upgrade flightrec"
        )
