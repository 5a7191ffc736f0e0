"""The original library's rings as one history."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from flightrec.errors import UnreadableError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.model import Key, Module, Process, Record, RecorderInfo, Tally, Tweak
from flightrec.layout.classic.discovery import Found
from flightrec.layout.classic.objects import (
    BUILTIN_RECORDERS,
    BUILTIN_TWEAKS,
    NEW_RING,
    SLOT_WORDS,
    Recorder,
)
from flightrec.layout.classic.rings import FORMAT, ORDER, WHERE, Ring
from flightrec.layout.classic.sites import Statement, read_site, unknown_site
from flightrec.layout.classic.statics import Clock, read_clock, read_custom_letters
from flightrec.layout.classic.target import Spans
from flightrec.layout.classic.timeline import Timeline

#: Of all rings together.
MOST_SLOTS = 1 << 25
#: The original keeps no errno, so %m has none to show.
_UNKNOWN_ERROR = -1

LIMITS_NOTE = (
    "the original c3d/recorder keeps no thread ids and copies no strings: %s shows an address"
)


class ClassicHistory(History):
    """The rings are copied at the first need, all at once, since none of them is sorted."""

    def __init__(self, found: Found) -> None:
        self._target = found.target
        self._memory = found.target.memory
        self._clock = read_clock(found)
        self._custom_letters = read_custom_letters(found.target)
        self._stored = sorted(found.recorders, key=lambda each: (_name(each), each.node.address))
        self._statements: dict[tuple[int, int, int], Statement] = {}
        self.process = _describe_process(found, self._clock)
        self.recorders = [self._describe(each) for each in self._stored]
        self.tweaks = [
            Tweak(name, node.description or "", node.value, name in BUILTIN_TWEAKS, node.address)
            for name, node in sorted((each.name, each) for each in found.tweaks if each.name)
        ]
        self.notes = [LIMITS_NOTE, *found.notes]
        if self._clock.start_ns is None:
            self.note("its start time cannot be recovered, so records have elapsed times only")
        if any(each.node.name is None for each in self._stored):
            self._note_missing_text()
        self._take_memory_notes()

    def records(self, window: Window = EVERYTHING, *, reverse: bool = False) -> Iterator[Record]:
        rings, line, (tick_ns, start_ns) = self._rings, self._timeline, self._clock
        chosen = set(self.recorders if window.recorders is None else window.recorders)
        wanted = [recorder in chosen for recorder in self.recorders]
        low = 0 if window.first is None else bisect_left(line.orders, window.first[0])
        high = len(line.orders)
        if window.last is not None:
            high = bisect_right(line.orders, window.last[0])
        for place in reversed(range(low, high)) if reverse else range(low, high):
            which, number = line.rings[place], line.numbers[place]
            ring, key = rings[which], line.key(place)
            if not (
                wanted[which] and ring and (window.first or key) <= key <= (window.last or key)
            ):
                continue
            statement = self._statement(ring, number)
            slack = line.slack[place]
            yield Record(
                *key,
                None if start_ns is None else start_ns + line.times[place] * tick_ns,
                ring.stamps[ring.starts[number]] * tick_ns,
                None if start_ns is None or slack < 0 else (slack + 1) * tick_ns,
                self.recorders[which],
                statement.site,
                None,
                statement.values(ring.arguments(number)),
                line.depths[place],
                _UNKNOWN_ERROR if statement.site.parsed.uses_errno else 0,
            )
        self._take_memory_notes()

    def tally(self, recorder: RecorderInfo) -> Tally:
        which = self._numbers[recorder]
        ring = self._rings[which]
        if ring is None:
            return Tally(0, 0)
        false_starts = self._timeline.false_starts[which]
        kept, unfinished = len(ring.starts) - false_starts, ring.unfinished + false_starts
        return Tally(ring.first_index + ring.missing + kept + unfinished, kept, 0, unfinished)

    def time_breaks(self) -> Sequence[Key]:
        return [self._timeline.key(place) for place in self._timeline.breaks]

    def close(self) -> None:
        self._memory.close()

    @cached_property
    def _numbers(self) -> dict[RecorderInfo, int]:
        return {recorder: number for number, recorder in enumerate(self.recorders)}

    @cached_property
    def _rings(self) -> list[Ring | None]:
        mapped, held = Spans(self._memory.mappings()), Spans(self._memory.regions())
        addresses = sorted(each.node.address for each in self._stored)
        slot_size = SLOT_WORDS * self._target.word_size
        rings: list[Ring | None] = []
        slots_left = MOST_SLOTS
        for each in self._stored:
            start, size = each.slots_address, each.size * slot_size
            neighbours = bisect_left(addresses, start + size) - bisect_left(addresses, start)
            try:
                if neighbours or not each.size or (mapped and size > mapped.room(start)):
                    raise UnreadableError(f"its size of {each.size:,} slots cannot be right")
                if each.size > slots_left:
                    raise UnreadableError(f"the rings are over {MOST_SLOTS:,} slots, the limit")
                ring = Ring(self._target, each, held.room(start) if held else size)
            except UnreadableError as error:
                self.note(f"recorder {_name(each)} is left out: {error}")
                rings.append(None)
                continue
            slots_left -= each.size
            ring.find_records(self._slots_needed)
            self._note_losses(_name(each), ring)
            rings.append(ring)
        return rings

    @cached_property
    def _timeline(self) -> Timeline:
        line = Timeline()
        for which, ring in enumerate(self._rings):
            if ring is not None:
                orders = ring.words[ORDER::SLOT_WORDS]
                marks = [self._statement(ring, n).site.mark for n in range(len(ring.starts))]
                line.add(
                    which, ring.starts, orders, ring.stamps, marks, wrapped=ring.first_index > 0
                )
        line.finish(10**9 // self._clock.tick_ns)
        if line.repeats:
            self.note("order numbers repeat, as with two copies of the library: repeats are N.k")
        self._take_memory_notes()
        return line

    def _describe(self, stored: Recorder) -> RecorderInfo:
        node = stored.node
        return RecorderInfo(
            _name(stored),
            node.description or "",
            stored.size,
            self.process,
            node.value,
            scheme="shared",
            builtin=node.name in BUILTIN_RECORDERS,
            value_address=node.address,
        )

    def _statement(self, ring: Ring, number: int) -> Statement:
        at = ring.starts[number] * SLOT_WORDS
        key = ring.words[at + FORMAT], ring.words[at + WHERE], ring.parts[number]
        statement = self._statements.get(key)
        if statement is None:
            site = read_site(self._target, key[0], key[1], self._custom_letters)
            if site is None:
                self._note_missing_text()
                site = unknown_site(self._target, key[0], key[2])
            statement = self._statements[key] = Statement(site, self._target, self.note)
        return statement

    def _slots_needed(self, format_address: int, where: int) -> int:
        site = read_site(self._target, format_address, where, self._custom_letters)
        return 1 if site is None else max(1, (site.parsed.argument_count + 3) // 4)

    def _note_missing_text(self) -> None:
        self.note(
            "some names and formats are shown as addresses: the original library leaves them "
            "in the binaries, which must be the very ones that ran"
        )

    def _note_losses(self, name: str, ring: Ring) -> None:
        if ring.missing:
            self.note(f"{name}: {ring.missing:,} slots lie beyond the end of the core")
        if ring.lapped:
            self.note(f"{name}: the program overwrote {ring.lapped:,} slots while they were read")
        if ring.first_index and max(ring.parts, default=1) > 1:
            self.note(f"{name}: an overwritten record of over four arguments counts as 2 or 3")

    def _take_memory_notes(self) -> None:
        for note in self._memory.notes():
            self.note(note)


def _name(recorder: Recorder) -> str:
    return recorder.node.name or f"recorder_at_{recorder.node.address:#x}"


def _describe_process(found: Found, clock: Clock) -> Process:
    memory = found.target.memory
    new = any(each.ring_word == NEW_RING for each in found.recorders)
    process = Process(
        pid=memory.pid,
        program=next((module.path or None for module in found.modules), None),
        start_ns=clock.start_ns,
        word_size=found.target.word_size,
        byte_order="little" if found.target.endian == "<" else "big",
        layout="c3d/recorder 1.2" if new else "c3d/recorder 1.0 or 1.1",
        clock="time of day",
        modules=tuple(Module(*module) for module in found.modules if module.path),
        mappings=tuple(memory.mappings()),
    )
    if fault := memory.fault():
        process.fault_thread, process.fault_signal, process.fault_address = fault
    return process
