"""Finds the store of a running process or a ring file."""

from __future__ import annotations

import os
from contextlib import closing

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host
from flightrec.sources.open_directory import ring_files_in
from flightrec.stores.layout.anchors import find_anchors
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tables import decode
from flightrec.stores.layout.own.tailing import Tail
from flightrec.target import Memory
from flightrec.target.image import RING_FILE, ImageMemory
from flightrec.target.process import ProcessMemory
from flightrec.target.ring_files import find_ring_file

_NO_NEWS = "gets no new records: give a process id or a ring file, or use `dump`"


def live_memory(host: Host, source: str) -> Memory:
    """A directory stands for its only ring file, or for the only one that is still written."""
    if os.path.isdir(source) and (files := ring_files_in(source)):
        files = [path for path in files if _is_written(path)] or files
        if len(files) > 1:
            raise FlightrecError(
                f"{source} has the ring files of {len(files):,} processes, and this reads one: "
                f"name it, as in {files[0]}"
            )
        return ImageMemory(files[0], host.exe, host.sysroot)
    try:
        return host.memory()
    except FlightrecError:
        host.history()  # raises if it is no source at all
        raise FlightrecError(f"{source} {_NO_NEWS}") from None


def _is_written(path: str) -> bool:
    try:
        with closing(ImageMemory(path)) as file:
            return file.running
    except FlightrecError:  # what a process that died early has left
        return False


def open_tail(memory: Memory) -> Tail | None:
    """None for a process without one store of ours: it may have the original library."""
    if isinstance(memory, ImageMemory) and memory.header.kind == RING_FILE:
        return _tail_of_file(memory)
    if not isinstance(memory, ProcessMemory):
        raise FlightrecError(f"{memory.label} {_NO_NEWS}")
    anchors = find_anchors(memory, scan=False)
    started = {
        a.control: a for a in anchors if a.version in structs.READABLE_VERSIONS and a.control
    }
    if len(started) != 1:
        return None
    (anchor,) = started.values()
    control = structs.CONTROL.unpack(memory.read(anchor.control, structs.CONTROL.size), anchor.abi)
    if control.has_ring_file:  # it outlives the process, so the last records can be read too
        path = decode(control.ring_file)
        try:
            file = find_ring_file(path, control.identity, f"/proc/{memory.pid}/root{path}")
        except FlightrecError:
            pass
        else:
            return _tail_of_file(file)
    return Tail(memory, anchor.abi, control.store, memory.has_ended)


def _tail_of_file(file: ImageMemory) -> Tail:
    assert file.image
    abi = Abi(file.image.word_size, file.image.byte_order)
    tail = Tail(file, abi, file.image.store, file.has_ended)
    tail.process.ring_file, tail.process.parent_ring_file = file.path, file.image.parent_file
    return tail
