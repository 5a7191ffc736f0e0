"""The original library's rings as one history."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from flightrec.base.errors import UnreadableError
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.batches import Batch, Column, ColumnBatch
from flightrec.history.model import Key, Module, Process, Record, RecorderInfo, Site, Tally, Tweak
from flightrec.stores.layout.classic.discovery import Found
from flightrec.stores.layout.classic.objects import (
    BUILTIN_RECORDERS,
    BUILTIN_TWEAKS,
    NEW_RING,
    SLOT_WORDS,
    Recorder,
)
from flightrec.stores.layout.classic.rings import ARGUMENTS, FORMAT, ORDER, WHERE, Ring, pick
from flightrec.stores.layout.classic.sites import Statement, read_site, unknown_site
from flightrec.stores.layout.classic.statics import Clock, read_clock, read_custom_letters
from flightrec.stores.layout.classic.timeline import MARKS, Timeline
from flightrec.target import Ranges

#: Of all rings together.
MOST_SLOTS = 1 << 25
_BATCH = 1 << 14
#: Letters that programs register although printf knows them.
_OFTEN_CUSTOM = "EO"

LIMITS_NOTE = (
    "the original c3d/recorder keeps no thread ids and copies no strings: %s shows an address"
)


class ClassicHistory(History):
    """The rings are read at the first need, all at once, since none of them is sorted."""

    def __init__(self, found: Found) -> None:
        self._target = found.target
        self._memory = found.target.memory
        self._clock = read_clock(found)
        self._custom_letters = read_custom_letters(found.target)
        self._statements: dict[tuple[int, int, int], Statement] = {}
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
        places, rings, recorders = self._places(window), self._rings, self.recorders
        for place in reversed(places) if reverse else places:
            which, number, slack = line.rings[place], line.numbers[place], line.slack(place)
            ring = rings[which]
            statement = self._statement(ring, number)
            yield Record(
                line.orders[place],
                line.key(place)[1] if line.repeats else 0,
                None if start_ns is None else start_ns + line.times[place] * tick_ns,
                line.stamps[place] * tick_ns,
                None if start_ns is None or slack is None else (slack + 1) * tick_ns,
                recorders[which],
                statement.site,
                None,
                statement.values(ring.arguments(number)),
                line.depths[place],
                statement.error,
            )
        self._take_memory_notes()

    def batches(self, window: Window = EVERYTHING) -> Iterator[Batch]:
        line, places = self._timeline, self._places(window._replace(recorders=None))
        wanted = set(self.recorders if window.recorders is None else window.recorders)
        if line.repeats:
            yield from super().batches(window)
            return
        for start in range(0, len(places), _BATCH):
            block = places[start : start + _BATCH]
            if len(set(pick(line.rings, block))) == 1:
                groups: list[tuple[int, Sequence[int]]] = [(line.rings[block[0]], block)]
            else:
                by_ring = groupby(sorted(block, key=line.rings.__getitem__), line.rings.__getitem__)
                groups = [(which, list(some)) for which, some in by_ring]
            for which, chosen in groups:
                if self.recorders[which] in wanted:
                    yield from self._batches_of(which, chosen)
        self._take_memory_notes()

    def _batches_of(self, which: int, places: Sequence[int]) -> Iterator[Batch]:
        line, ring = self._timeline, self._rings[which]
        numbers = pick(line.numbers, places)
        kinds = list(zip(*ring.fields(numbers, (FORMAT, WHERE)), pick(ring.parts, numbers)))
        alike = {kinds[0]: places} if kinds.count(kinds[0]) == len(kinds) else {}
        if not alike:
            for kind, some in groupby(sorted(zip(kinds, places)), itemgetter(0)):
                alike[kind] = [place for _, place in some]
        for (_, _, parts), chosen in alike.items():
            numbers = pick(line.numbers, chosen)
            statement = self._statement(ring, numbers[0])
            fields = [n for n in range(parts * SLOT_WORDS) if n % SLOT_WORDS >= ARGUMENTS]
            columns: dict[str, Column] = {
                "order": pick(line.orders, chosen),
                "suborder": [0] * len(chosen),
                "elapsed_ns": list(map(self._clock.tick_ns.__mul__, pick(line.stamps, chosen))),
                "args": statement.columns(ring.fields(numbers, fields)),
            }
            yield ColumnBatch(
                self.recorders[which], statement.site, len(chosen), columns.__getitem__
            )

    def _places(self, window: Window) -> Sequence[int]:
        chosen = None if window.recorders is None else map(self._numbers.get, window.recorders)
        return self._timeline.places(chosen, window.first, window.last)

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
        mapped, held = Ranges(self._memory.mappings()), Ranges(self._memory.regions())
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
    def _timeline(self) -> Timeline:
        line = Timeline()
        for which, ring in self._rings.items():
            line.add(which, ring.column(ORDER), ring.stamps(), ring.borrowed(), self._marks(ring))
        line.finish(10**9 // self._clock.tick_ns)
        if line.repeats:
            self.note("order numbers repeat, as with two instances of the library: repeats are N.k")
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

    def _marks(self, ring: Ring) -> bytes:
        formats, marks = ring.column(FORMAT), {}
        for address in set(formats):
            site = read_site(self._target, address, 0, "")
            marks[address] = MARKS[site.mark] if site else 0
            if site is None:
                self._note_missing_text()
        return bytes(map(marks.__getitem__, formats) if any(marks.values()) else len(formats))

    def _statement(self, ring: Ring, number: int) -> Statement:
        key = address, where, slots = ring.kind(number)
        statement = self._statements.get(key)
        if statement is None:
            site = read_site(self._target, address, where, self._custom_letters or "")
            if site is None:
                site = unknown_site(self._target, address, slots)
            elif guessed := self._guess_custom_letters(site, ring, address):
                site = read_site(self._target, address, where, guessed) or site
            statement = self._statements[key] = Statement(site, self._target, self.note)
        return statement

    def _guess_custom_letters(self, site: Site, ring: Ring, address: int) -> str:
        """Without the table, an address under %E or %O tells: no real or count looks like one."""
        doubtful = [each for each in site.parsed.conversions if each.letter in _OFTEN_CUSTOM]
        if not doubtful or self._custom_letters is not None or self._target.word_size < 8:
            return ""
        words = dict(enumerate(ring.arguments(ring.column(FORMAT).index(address))))
        mapped = Ranges(self._memory.mappings())
        found = {c.letter for c in doubtful if mapped.room(words.get(c.argument or 0, 0))}
        return "".join(sorted(found))

    def _slots_needed(self, format_address: int, where: int) -> int:
        site = read_site(self._target, format_address, where, self._custom_letters or "")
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
        if ring.first_index and ring.parts.count(1) < len(ring.parts):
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
        places=tuple(memory.places()),
    )
    if fault := memory.fault():
        process.fault_thread, process.fault_signal, process.fault_address = fault
    return process
