"""Reads what a store says about its process, threads and tweaks."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import UnreadableError
from flightrec.history.incidents import Incident, Incidents
from flightrec.history.model import Ancestor, Module, Process, Tweak
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.clock import Clock, read_level
from flightrec.stores.layout.own.schedule import LARGEST, schedule_attachments
from flightrec.stores.layout.own.sites import Sites
from flightrec.stores.layout.own.structs import Abi
from flightrec.stores.layout.own.tables import Tables, decode
from flightrec.target import Loaded, Memory, Region

if TYPE_CHECKING:
    from flightrec.stores.layout.own.kernel_table import StoredKernelTable

_LARGEST_LOCK_TABLE = 1 << 16


class Store:
    """Its header is as the last `refresh` found it, and all else is read when it is asked for."""

    def __init__(self, memory: Memory, abi: Abi, address: int, note: Callable[[str], None]):
        self.tables, self._address = Tables(memory, abi, note), address
        self.refresh()
        pages = address + structs.STORE.offsets["site_pages"]
        self.sites = Sites(self.tables, pages, _custom_letters(self.header))

    def refresh(self) -> None:
        """Raises UnreadableError if the process has gone."""
        tables = self.tables
        tables.forget()
        data = bytes(tables.memory.read(self._address, structs.STORE.offsets["site_pages"]))
        self.header = structs.STORE.unpack(data.ljust(structs.STORE.size, b"\0"), tables.abi)
        tables.file_error = self.header.file_error
        self._kernel: StoredKernelTable | None = None

    def clock(self) -> Clock:
        address = self._address + structs.STORE.offsets["clock"]
        return Clock(partial(read_level, self.tables, address), self.tables.note)

    def threads(self) -> list[SimpleNamespace]:
        tables, count = self.tables, min(self.header.thread_count, structs.MAX_THREADS)
        threads = []
        try:
            for entry in tables.pointers(self._address + structs.STORE.offsets["threads"], count):
                if entry:
                    threads.append(tables.structure(structs.THREAD, entry))
        except UnreadableError:
            tables.note("the table of threads is damaged; some names may be missing")
        return threads

    def kernel(self) -> StoredKernelTable | None:
        """As it was when it was first asked for."""
        if self.header.kernel and not self._kernel:
            from flightrec.stores.layout.own.kernel_table import StoredKernelTable

            try:
                self._kernel = StoredKernelTable(self.tables, self.header.kernel, self.header.pid)
            except UnreadableError:
                self.tables.note("the table of the threads' last switches is unreadable")
        return self._kernel

    def kernel_settled(self) -> int | None:
        """The order number after which the kernel's next events will come, if any will."""
        if not self.header.kernel:
            return None
        from flightrec.stores.layout.own.kernel_table import read_header

        table = read_header(self.tables, self.header.kernel)
        return int(table.settled_order) if table.is_on else None

    def process(self) -> Process:
        tables, store, abi = self.tables, self.header, self.tables.abi
        ancestors = (
            structs.ANCESTOR.unpack(store.ancestors, abi, index * structs.ANCESTOR.size)
            for index in range(min(store.ancestor_count, structs.MAX_ANCESTORS))
        )
        modules = list(_modules(tables, store.modules))[::-1]
        mappings = tuple(tables.memory.mappings())
        process = Process(
            pid=store.pid,
            host=decode(store.host) or None,
            program=decode(store.program) or None,
            system=decode(store.system) or None,
            boot_id=decode(store.boot_id) or None,
            start_ns=store.start_ns,
            identity=store.identity,
            uptime_ns=store.uptime_ns or None,
            word_size=abi.word_size,
            byte_order=abi.byte_order,
            layout=f"flightrec {structs.VERSION if store.newer_instances else 1}",
            clock=_clock_name(store.flags),
            exact_order=not store.flags & structs.ORDER_FROM_CLOCK,
            ancestors=tuple(
                Ancestor(each.identity, each.fork_order, each.pid) for each in ancestors
            ),
            modules=(*modules, *_unlisted_modules(tables.memory, modules, mappings)),
            mappings=mappings,
            thread_names=_thread_names(tables.memory, store.pid, self.threads()),
            host_ids=dict(tables.memory.host_ids(store.pid)),
            places=tuple(tables.memory.places()),
        )
        if kernel := self.kernel():
            process.thread_names.update({**kernel.names(), **tables.memory.thread_names(store.pid)})
        if store.incidents:
            self._read_incidents(process)
        if store.fault_signal:
            process.fault_thread, process.fault_signal = store.fault_thread, store.fault_signal
            process.fault_address = (
                None if store.fault_address == 2**64 - 1 else store.fault_address
            )
        elif fault := tables.memory.fault():
            process.fault_thread, process.fault_signal, process.fault_address = fault
            process.fault_thread = process.own_id(fault.thread)
            if process.host_ids and process.fault_thread not in process.host_ids:
                tables.note(f"the faulting thread is known only by the host's id, {fault.thread}")
        else:
            process.fault_known = tables.memory.shows_faults()
        return process

    def _read_incidents(self, process: Process) -> None:
        tables = self.tables
        try:
            raw = tables.structure(structs.INCIDENTS, self.header.incidents)
        except UnreadableError:
            tables.note("the counts of incidents are damaged")
            return
        settings = label(tables, raw.directory), label(tables, raw.rules) or None, raw.limit
        counts = raw.saved, raw.too_soon, raw.no_room, raw.failed
        process.incidents = Incidents(*settings, *counts, raw.error or None)
        if raw.cause_order:
            span = raw.cause_began or None, raw.cause_duration_ns or None
            process.incident = Incident(
                raw.cause_order, label(tables, raw.cause_rule) or None, *span
            )
            if any(thread.locks for thread in self.threads()):
                tables.note("holders and waiters of locks are those of a moment after the incident")

    def expect_modules(self, process: Process) -> None:
        """Tells the source where constant strings can be found."""
        self.tables.memory.expect_modules(
            Loaded(each.path, each.start, each.end, each.bias, each.build_id)
            for each in process.modules
            if each.unloaded_order is None
        )

    def tweaks(self) -> list[Tweak]:
        """Those of the library's first instance come first, so they shape the output."""
        tables = self.tables
        entries = [raw for _, raw in tables.walk(structs.TWEAK, self.header.tweaks, "tweaks")]
        entries.reverse()
        return [
            Tweak(
                label(tables, raw.name),
                label(tables, raw.description),
                tables.value(raw),
                bool(raw.flags & structs.RECORDER_BUILTIN),
                raw.value or None,
            )
            for raw in sorted(entries, key=lambda raw: not raw.value)
        ]

    def attachments(self, largest_schedule: int = LARGEST) -> dict[str, bytes]:
        """Each thread's table of locks starts with its own size."""
        tables, found = self.tables, []
        for thread in self.threads():
            try:
                if thread.locks:
                    (size,) = struct.unpack(tables.abi.endian + "I", tables.read(thread.locks, 4))
                    if 4 <= size <= _LARGEST_LOCK_TABLE:
                        found.append(tables.read(thread.locks, size))
            except UnreadableError:
                tables.note(f"the locks of thread {thread.id} are unreadable")
        locks = {"locks": b"".join(found)} if found else {}
        schedule = schedule_attachments(tables, self.header.schedule, largest_schedule)
        return {**locks, **self._kernel_attachment(), **schedule}

    def _kernel_attachment(self) -> dict[str, bytes]:
        kernel = self.kernel()
        return kernel.attachment() if kernel else {}


def _thread_names(memory: Memory, pid: int, threads: list[SimpleNamespace]) -> dict[int, str]:
    """A thread may have been renamed since the library asked."""
    latest = memory.thread_names(pid)
    return {each.id: name for each in threads if (name := latest.get(each.id) or decode(each.name))}


def _modules(tables: Tables, first: int) -> Iterator[Module]:
    for _, raw in tables.walk(structs.MODULE, first, "modules"):
        yield Module(
            label(tables, raw.path),
            raw.start,
            raw.end,
            raw.bias,
            raw.build_id[: raw.build_id_size].hex() or None,
            raw.loaded_order,
            raw.unloaded_order or None,
        )


def _unlisted_modules(
    memory: Memory, listed: Sequence[Module], mappings: Sequence[Region]
) -> list[Module]:
    """The library hears of a plugin only if that has a recorder; the memory map has the others."""
    loaded = [module for module in listed if module.unloaded_order is None]
    regions = [
        region
        for region in mappings
        if region.path.startswith("/")
        and not region.file_offset
        and not any(module.start <= region.start < module.end for module in loaded)
    ]
    if not regions:
        return []
    from flightrec.target.binaries import loaded_modules

    return [Module(*module) for module in loaded_modules(memory.read, regions)]


def label(tables: Tables, address: int) -> str:
    try:
        return tables.text(address)[: structs.PATH_SIZE]
    except UnreadableError:
        return "?"


def _custom_letters(store: SimpleNamespace) -> str:
    bits = int.from_bytes(store.custom_letters, "little")
    return "".join(chr(code) for code in range(256) if bits >> code & 1)


def _clock_name(flags: int) -> str:
    if not flags & structs.COUNTER_IS_CLOCK:
        return "cycle counter"
    reasons = {
        structs.COUNTER_FORBIDDEN: ", as the process may not read the cycle counter",
        structs.COUNTER_DISTRUSTED: ", as the kernel does not trust the cycle counter",
        structs.COUNTER_UNCHECKED: ", as /sys did not say that the kernel trusts the cycle counter",
    }
    return "monotonic clock" + next((why for flag, why in reasons.items() if flags & flag), "")
