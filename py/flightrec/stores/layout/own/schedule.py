"""Gathers a store's schedule into attachments: native/tracers/schedule/stored.h."""

from __future__ import annotations

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own.structs import Structure
from flightrec.stores.layout.own.tables import Tables

HEAD = Structure(
    "frec_schedule",
    600,
    """version:H@0 serial:B@2 full:B@3 verdict:I@4 seed:Q@8 lineage:Q@16 first_order:Q@24
    capacity:Q@32 used:Q@40 thread_count:I@48 arguments_size:I@52 births:P@56 entries:P@64
    arguments:P@72 message:512s@80 exit_order:Q@592""",
)
BIRTH_SIZE = 8
MOST_THREADS = 1 << 16
LARGEST = 1 << 30
#: The head, the births and the entries in use; and the program's arguments, which may be private.
NAME, ARGUMENTS = "schedule", "schedule-arguments"


def schedule_attachments(tables: Tables, address: int, largest: int) -> dict[str, bytes]:
    """Nothing if the address is null, or if the entries take more than `largest` bytes."""
    if not address:
        return {}
    read = tables.memory.read
    try:
        data = bytes(read(address, HEAD.size))
        head = HEAD.unpack(data, tables.abi)
        sizes = head.thread_count * BIRTH_SIZE, min(head.used, head.capacity), head.arguments_size
        if largest < sizes[1] <= LARGEST:
            return {}
        if head.thread_count <= MOST_THREADS and max(sizes) <= LARGEST:
            births, entries, arguments = (
                bytes(read(start, size)) if size else b""
                for start, size in zip((head.births, head.entries, head.arguments), sizes)
            )
            return {NAME: data + births + entries, ARGUMENTS: arguments}
    except UnreadableError:
        pass
    tables.note("the schedule is damaged or cut off")
    return {}
