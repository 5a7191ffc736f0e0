"""The words through which a live program is stopped. native/slow_path/stop.c is the other side."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.stores.layout.anchors import Anchor, anchor_places, find_anchors
from flightrec.stores.layout.own import structs
from flightrec.target import Memory, proc

NEVER = 2**64 - 1

# A recorder's stop_here.
UNDECIDED, STOP, PASS, ASKED_BY_THREAD = 0, 1, 2, 1 << 30

_CHOSEN, _HOLD, _TRACER = range(3)  # the words of stop.state
_MOST_RECORDERS = 1 << 20
_LONGEST_NAME = 4096


class Arrival(NamedTuple):
    """The record that last reached the hook."""

    order: int
    caller: int
    thread: int


class Rule(NamedTuple):
    """What the library itself asks of a record before it stops. 0 and "" stand for any."""

    level: int
    thread: int = 0
    name: str = ""


class _Words:
    """Integers in the target's byte order."""

    def __init__(self, memory: Memory, anchor: Anchor) -> None:
        self.memory = memory
        self._order: Literal["little", "big"] = "little" if anchor.abi.endian == "<" else "big"
        self._pointer_size = anchor.abi.word_size

    def get(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self.memory.read(address, size), self._order)

    def pointer(self, address: int) -> int:
        return self.get(address, self._pointer_size)

    def put(self, address: int, value: int, size: int = 8) -> None:
        self.memory.write(address, value.to_bytes(size, self._order))


class Control:
    """A process's `struct frec_control`. Nothing is cached that the program changes."""

    def __init__(self, memory: Memory, anchor: Anchor) -> None:
        self._words = _Words(memory, anchor)
        self._abi = anchor.abi
        self._address = anchor.control
        self._breaks = anchor.control + structs.CONTROL.offsets["attention.breaks"]
        self.next_order_address = anchor.control + structs.CONTROL.offsets["next_order"]

    @property
    def next_order(self) -> int:
        return self._words.get(self.next_order_address)

    @property
    def exact_order(self) -> bool:
        return not self._words.get(self._in_store("flags"), 4) & structs.ORDER_FROM_CLOCK

    @property
    def watches_breaks(self) -> bool:
        return bool(self._words.get(self._breaks, 1))

    @property
    def hook(self) -> int:
        return self._words.pointer(self._in_stop("hook"))

    @property
    def arrival(self) -> Arrival:
        return Arrival(*(self._words.get(self._in_stop(name)) for name in Arrival._fields))

    def stop_at(self, order: int) -> None:
        """Ask for a stop at that record, or with NEVER for none."""
        if order != NEVER:
            for word in (_CHOSEN, _HOLD):
                self._words.put(self._in_stop("state") + 8 * word, 0)
            self._words.put(self._in_stop("order"), 0)
            self._name_tracer()
        self._words.put(self._in_stop("from"), order)

    def watch_breaks(self, watching: bool) -> None:
        """Have each recorder's next record ask whether to stop, or have none do so."""
        for entry in self._entries():
            self._words.put(entry + structs.RECORDER.offsets["stop_here"], UNDECIDED, 4)
        if watching:
            self._name_tracer()
        self._words.put(self._breaks, watching, 1)

    def set_rules(self, rules: Sequence[Rule], held_by: Mapping[int, int]) -> None:
        """`held_by` has each wanted recorder's entry, and a bit for each rule that holds for it.

        What finds no room is left out in such a way that more records stop, never fewer.
        """
        if not (table := self._break_table()):
            return
        self._words.put(table, 0, 4)
        if not 0 < len(rules) <= structs.BREAK_RULES:
            return
        usual = Counter(held_by.values()).most_common(1)[0][0] if held_by else 0
        listed = [(entry, bits) for entry, bits in held_by.items() if bits != usual]
        for _, bits in listed[structs.BREAK_RECORDERS :]:
            usual |= bits
        del listed[structs.BREAK_RECORDERS :]
        abi, places = self._abi, structs.BREAK_TABLE.offsets
        packed = (
            structs.BREAK_RULE.pack(abi, rule.level, rule.thread, os.fsencode(rule.name))
            for rule in rules
        )
        self._words.memory.write(table + places["rules"], b"".join(packed))
        if listed:
            packed = (structs.BREAK_RECORDER.pack(abi, *each) for each in listed)
            self._words.memory.write(table + places["recorders"], b"".join(packed))
        self._words.put(table + places["usual_rules"], usual)
        self._words.put(table + places["recorder_count"], len(listed), 4)
        self._words.put(table, len(rules), 4)

    def set_stopping(self, stopping: bool) -> None:
        """While this is set, threads whose records fit no rule wait, for two seconds at most."""
        if table := self._break_table():
            self._words.put(table + structs.BREAK_TABLE.offsets["stopping"], stopping, 4)

    def verdicts(self) -> Iterator[tuple[int, int]]:
        """Each recorder's entry and its stop_here."""
        for entry in self._entries():
            yield entry, self._words.get(entry + structs.RECORDER.offsets["stop_here"], 4)

    def decide(self, entry: int, verdict: int) -> None:
        self._words.put(entry + structs.RECORDER.offsets["stop_here"], verdict, 4)

    def name_of(self, entry: int) -> str:
        address = self._words.pointer(entry + structs.RECORDER.offsets["name"])
        return read_text(self._words.memory, address, _LONGEST_NAME)

    def own_thread_id(self, thread: int) -> int:
        """What the program calls a thread: in a container, not what the debugger does."""
        ids = proc.status(f"{self._words.memory.pid}/task/{thread}").get("NSpid", "").split()
        return int(ids[-1]) if ids and _local_tracer(self._words.memory.pid) else thread

    def _break_table(self) -> int:
        return self._words.pointer(self._address + structs.CONTROL.offsets["break_rules"])

    def _name_tracer(self) -> None:
        pid = self._words.memory.pid
        in_our_namespace = len(proc.status(pid).get("NSpid", "").split()) == 1
        tracer = _local_tracer(pid) if in_our_namespace else 0
        self._words.put(self._in_stop("state") + 8 * _TRACER, tracer)

    def _entries(self) -> Iterator[int]:
        entry = self._words.pointer(self._in_store("recorders"))
        seen: set[int] = set()
        while entry:
            if entry in seen or len(seen) > _MOST_RECORDERS:
                raise FlightrecError("the program's list of recorders is damaged")
            seen.add(entry)
            yield entry
            entry = self._words.pointer(entry + structs.RECORDER.offsets["next"])

    def _in_stop(self, field: str) -> int:
        return self._address + structs.CONTROL.offsets[f"stop.{field}"]

    def _in_store(self, field: str) -> int:
        store = self._words.pointer(self._address + structs.CONTROL.offsets["store"])
        return store + structs.STORE.offsets[field]


def find_control(memory: Memory, anchors: list[Anchor] | None = None) -> Control | None:
    """None until an instance of the library has started."""
    started = (anchor for anchor in anchors or find_anchors(memory, scan=False) if anchor.control)
    return next((Control(memory, anchor) for anchor in started), None)


def takes_writes(memory: Memory) -> bool:
    """rr refuses them during a replay. It finds out by writing a byte that is already there."""
    # The end of a stack is no thread's data, which one that runs could change meanwhile.
    address = next((region.start for region in memory.regions() if region.path == "[stack]"), None)
    if address is None:
        return True
    try:
        memory.write(address, memory.read(address, 1))
    except UnreadableError:
        return True
    except FlightrecError:
        return False
    return True


def start_flags(memory: Memory) -> list[int]:
    """For each instance of the library, a word that it sets before its first record."""
    return [place + structs.ANCHOR.offsets["control"] for place in anchor_places(memory)]


def read_text(memory: Memory, address: int, limit: int) -> str:
    """A C string of at most `limit` bytes, read so as not to touch a page beyond its end."""
    data = b""
    while len(data) < limit and b"\0" not in data:
        start = address + len(data)
        try:
            data += memory.read(start, min(limit - len(data), 256 - start % 256))
        except UnreadableError:
            if not data:
                raise
            break
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")


def is_local(pid: int | None) -> bool:
    """Whether the debugger's process is one of this machine, and shares our clock."""
    return bool(_local_tracer(pid))


def started_by_debugger(pid: int) -> bool:
    tracer = _local_tracer(pid)
    return bool(tracer) and proc.status(pid).get("PPid") == proc.status(tracer).get("Tgid")


def _local_tracer(pid: int | None) -> int:
    """The task through which we trace that process: our own, or our lldb-server's. Else 0."""
    tracer = int(proc.status(pid).get("TracerPid", 0))
    fields = proc.status(tracer)
    return tracer if str(os.getpid()) in (fields.get("Tgid"), fields.get("PPid")) else 0
