"""The original library's rings as one history."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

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
        line, (tick_ns, start_ns) = self._timeline, self._clock
        chosen = None if window.recorders is None else map(self._numbers.get, window.recorders)
        places = line.places(chosen, window.first, window.last)
        rings, recorders, statements = self._rings, self.recorders, self._statements_of
        for place in reversed(places) if reverse else places:
            which, number, slack = line.rings[place], line.numbers[place], line.slack[place]
            ring, statement = rings[which], statements[which][number]
            yield Record(
                line.orders[place],
                line.key(place)[1] if line.repeats else 0,
                None if start_ns is None else start_ns + line.times[place] * tick_ns,
                ring.stamps[ring.starts[number]] * tick_ns,
                None if start_ns is None or slack < 0 else (slack + 1) * tick_ns,
                recorders[which],
                statement.site,
                None,
                statement.values(ring.arguments(number)),
                line.depths[place],
                statement.error,
            )
        self._take_memory_notes()

    def tally(self, recorder: RecorderInfo) -> Tally:
        which = self._numbers[recorder]
        ring = self._rings.get(which)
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
    def _rings(self) -> dict[int, Ring]:
        """By the number of their recorder; a damaged one has none."""
        mapped, held = Spans(self._memory.mappings()), Spans(self._memory.regions())
        addresses = sorted(each.node.address for each in self._stored)
        slot_size = SLOT_WORDS * self._target.word_size
        rings = {}
        slots_left = MOST_SLOTS
        for which, each in enumerate(self._stored):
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
                continue
            slots_left -= each.size
            ring.find_records(self._slots_needed)
            self._note_losses(_name(each), ring)
            rings[which] = ring
        return rings

    @cached_property
    def _statements_of(self) -> dict[int, list[Statement]]:
        """For each ring, the statement of each record."""
        statement = lru_cache(maxsize=None)(self._statement)
        found = {}
        for which, ring in self._rings.items():
            formats, functions = (ring.words[field::SLOT_WORDS] for field in (FORMAT, WHERE))
            columns = (map(column.__getitem__, ring.starts) for column in (formats, functions))
            found[which] = list(map(statement, *columns, ring.parts))
        return found

    @cached_property
    def _timeline(self) -> Timeline:
        line = Timeline()
        for which, ring in self._rings.items():
            orders = ring.words[ORDER::SLOT_WORDS]
            marks = [statement.site.mark for statement in self._statements_of[which]]
            line.add(which, ring.starts, orders, ring.stamps, marks, wrapped=ring.first_index > 0)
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

    def _statement(self, format_address: int, where: int, slots: int) -> Statement:
        site = read_site(self._target, format_address, where, self._custom_letters)
        if site is None:
            self._note_missing_text()
            site = unknown_site(self._target, format_address, slots)
        return Statement(site, self._target, self.note)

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
