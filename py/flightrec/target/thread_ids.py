"""Matches the thread ids in a core that was taken from outside a container with the process's own.

The C library keeps each thread's own id in its descriptor, beside the thread pointer. Where exactly
differs between libraries, so the place is learnt: it is the one that holds the process id in the
main thread, and a different id in each other thread.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.target import elf

_HIGHEST_ID = 1 << 22


class Descriptor(NamedTuple):
    """Addresses that include a thread's descriptor."""

    start: int
    size: int


def match_threads(
    read: elf.Reader, endian: str, descriptors: Mapping[int, Descriptor], pid: int, own_pid: int
) -> dict[int, int]:
    """The core's id for each of the process's own. `descriptors` and `pid` are by the core's."""
    if pid not in descriptors:
        return {own_pid: pid}

    def id_at(descriptor: Descriptor, offset: int) -> int:
        try:
            data = read(descriptor.start + offset, 4)
        except UnreadableError:
            return 0
        return int.from_bytes(data, "little" if endian == "<" else "big")

    main = descriptors[pid]
    # The kernel's own workers, such as io_uring's, have their maker's thread pointer.
    owners = {descriptors[thread]: thread for thread in sorted(descriptors, reverse=True)}
    owners[main] = pid
    readings = []
    for offset in range(0, main.size, 4):
        if id_at(main, offset) == own_pid:
            ids = {id_at(descriptor, offset): thread for descriptor, thread in owners.items()}
            if len(ids) == len(owners) and all(0 < own <= _HIGHEST_ID for own in ids):
                readings.append(ids)
    is_certain = readings and all(each == readings[0] for each in readings)
    return readings[0] if is_certain else {own_pid: pid}
