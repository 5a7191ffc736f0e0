"""Reads the table of each thread's last switch, which lies beside the kernel's events."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace

from flightrec.history.kernel_events import ATTACHMENT, BRIEF_RUN_NS, KernelTable, LastSwitch, State
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.tables import Tables, decode
from flightrec.target.kernel_buffers import Buffers, Switch, Uncollected, read_uncollected

#: By `enum frec_run_state`. A thread that has ended has none.
_STATES = (State.UNKNOWN, State.RUNNING, State.PREEMPTED, State.BLOCKED, State.BLOCKED)
_WAS_BLOCKED = 4


class StoredKernelTable:
    """As it was at one moment. Read it before the lanes, which then have all that it speaks of."""

    def __init__(self, tables: Tables, address: int, pid: int) -> None:
        """Raises UnreadableError."""
        self._tables, self._pid = tables, pid
        shape, start = structs.KERNEL_THREAD, structs.KERNEL_TABLE.offsets["threads"]
        self._address = address
        self._header = read_header(tables, address)
        data = bytes(tables.memory.read(address + start, structs.KERNEL_THREADS * shape.size))
        ids = memoryview(data).cast("I")[shape.offsets["id"] // 4 :: shape.size // 4]
        self._entries = [
            shape.unpack(data, tables.abi, index * shape.size)
            for index, is_used in enumerate(ids)
            if is_used
        ]

    def names(self) -> dict[int, str]:
        return {each.id: name for each in self._entries if (name := decode(each.name))}

    def attachment(self) -> dict[str, bytes]:
        """Nothing if the kernel refused from the start."""
        return {ATTACHMENT: self._table().packed()} if self._header.collected_wall_ns else {}

    def _table(self) -> KernelTable:
        header = self._header
        threads = tuple(
            LastSwitch(
                each.id,
                _STATES[each.state],
                each.since_ns,
                each.state == _WAS_BLOCKED,
                each.wait_began_ns,
                each.wait_ended_ns,
            )
            for each in sorted(self._entries, key=lambda each: each.id)
            if each.state < len(_STATES)
        )
        origin_ns = header.collected_wall_ns - header.collected_ns
        times = header.began_ns, header.unbroken_ns, header.collected_ns, origin_ns
        table = KernelTable(*times, header.unwatched, threads, header.collected_ns, threads)
        memory = self._tables.memory
        if not (memory.live and header.is_on):
            return table
        # A stopped process collects nothing, and a running one is never far behind.
        buffers = Buffers(header.keeper, header.buffer_count, header.buffer_size, header.buffers)
        found = read_uncollected(memory, self._pid, self._tables.abi.word_size, buffers)
        if not found or read_header(self._tables, self._address) != header:
            return table
        shift_ns = header.collected_ns - header.collected_perf_ns
        fault = memory.fault()
        own_ids = {outer: own for own, outer in memory.host_ids(self._pid).items()}
        faulting = own_ids.get(fault.thread, fault.thread) if fault else 0
        return _at_the_stop(table, found, shift_ns, faulting)


def read_header(tables: Tables, address: int) -> SimpleNamespace:
    shape = structs.KERNEL_TABLE
    return shape.unpack(tables.memory.read(address, shape.offsets["threads"]), tables.abi)


def _at_the_stop(table: KernelTable, found: Uncollected, shift_ns: int, fault: int) -> KernelTable:
    """The states as the first thread stopped. Stopping is itself a switch, and wakes who waits."""
    switches = [each._replace(time_ns=each.time_ns + shift_ns) for each in found.switches]
    final = _after(table.threads, switches)
    stops = {t: each.since_ns for t, each in final.items() if t in found.stopped}
    if not stops:
        return table
    stop_ns = min(stops.values())
    states = _after(table.threads, [each for each in switches if each.time_ns < stop_ns])
    for thread in stops.keys() & states.keys():
        last, is_first = final[thread], stops[thread] == stop_ns
        if states[thread].since_ns < stop_ns and not is_first:
            continue
        # The first either stopped by itself, or was woken just before.
        may_have_waited = found.stopped[thread] and thread != fault and last.wait_ended_ns
        if may_have_waited and last.wait_ended_ns > stop_ns - is_first * BRIEF_RUN_NS:
            began = last.wait_began_ns
            states[thread] = LastSwitch(thread, State.BLOCKED, began, began == table.began_ns)
        else:
            states[thread] = LastSwitch(thread, State.RUNNING, stop_ns)
    latest = tuple(states[thread] for thread in sorted(states))
    return table._replace(latest_ns=stop_ns, latest=latest, is_stopped=True)


def _after(threads: Iterable[LastSwitch], switches: Iterable[Switch]) -> dict[int, LastSwitch]:
    states = {each.thread: each for each in threads}
    for at, thread, state in switches:
        known = states.get(thread, LastSwitch(thread, State.UNKNOWN, 0))
        if state == "ended":
            states.pop(thread, None)
        elif at > known.since_ns and state != known.state.value:  # else it was being collected
            if known.state is State.BLOCKED:
                known = known._replace(wait_began_ns=known.since_ns, wait_ended_ns=at)
            states[thread] = known._replace(state=State(state), since_ns=at, or_earlier=False)
    return states
