"""Finds recorders and tweaks. Symbols help, but scanning the modules' data is enough."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.classic.objects import (
    BUILTIN_TWEAKS,
    NEW_RING,
    OLD_RING,
    RING_HEADER_WORDS,
    SLOT_WORDS,
    Node,
    Recorder,
    read_node,
    read_recorder,
)
from flightrec.stores.layout.classic.target import Target
from flightrec.target import Loaded, Memory, Ranges, Region, elf
from flightrec.target.binaries import loaded_modules

MOST_OBJECTS = 1 << 16
#: The most data, rings apart, that is searched.
MOST_SCANNED = 1 << 28
_STEP = 1 << 18
_MOST_LOOK_ALIKES = 1 << 17
#: The library's own tweaks lie this near to its own recorder, and their names to its description.
_NEAR = 1 << 16
_LOCATION = re.compile(r".+:\d")


@dataclass
class Found:
    target: Target
    modules: Sequence[Loaded]
    recorders: list[Recorder] = field(default_factory=list)
    tweaks: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def own_recorder(self) -> Recorder | None:
        """The one that every program has: it lies among the library's other variables."""
        return next((each for each in self.recorders if each.node.name == "recorder"), None)


def discover(memory: Memory) -> Found | None:
    regions = memory.regions()
    named = [region for region in regions if region.path]
    modules = loaded_modules(memory.read, named or regions)
    machines = [(8, "<"), (4, "<"), (8, ">"), (4, ">")]
    if modules and (first := elf.read_module(memory.read, modules[0].start)):
        machines = [(first.header.word_size, first.header.endian)]
    for word_size, endian in machines:
        search = _Search(Found(Target(memory, word_size, endian), modules), regions)
        if search.find_recorders():
            search.find_tweaks()
            return search.found
    return None


class _Search:
    def __init__(self, found: Found, regions: Sequence[Region]) -> None:
        self.found = found
        self._target = found.target
        self._regions = regions
        self._writable = Ranges(region for region in regions if region.writable)
        self._candidates: dict[int, Recorder] = {}
        self._data: list[tuple[int, bytes]] = []  # what was scanned, by address
        self._scanned = self._look_alikes = 0

    def find_recorders(self) -> bool:
        for region in self._data_regions():
            self._scan(region)
        seeds = [self._target.variable("recorders")]
        seeds.append(self._target.memory.symbol("recorder_info_for_recorder") or 0)
        for address in seeds + [each.node.next for each in self._candidates.values()]:
            self._follow(address)

        everyone = list(self._candidates.values())
        links = [each.node for each in everyone if each.node.next in self._candidates]
        linked = {end for node in links for end in (node.address, node.next)}
        sure = [each for each in everyone if each.node.address in linked or self._is_used(each)]
        if not sure and any(each.node.name == "recorder" for each in everyone):
            sure = [each for each in everyone if each.node.name]  # no constructor has run yet
        self.found.recorders = sure
        for each in sure:
            if each.node.next and each.node.next not in self._candidates:
                self.found.notes.append(
                    f"the list of recorders is broken after {each.node.name or 'one of them'}: "
                    f"there is none at {each.node.next:#x}, which was unloaded, lost or damaged"
                )
        return bool(sure)

    def find_tweaks(self) -> None:
        tweaks: dict[int, Node] = {}
        self._follow_tweaks(self._target.variable("tweaks"), tweaks)
        if not any(node.name in BUILTIN_TWEAKS for node in tweaks.values()):
            tweaks = {}  # the symbol is missing, or the program's own
            for address in self._builtin_tweaks():
                self._follow_tweaks(address, tweaks)
            heads = list(tweaks.keys() - {node.next for node in tweaks.values()})
            while heads and len(tweaks) < MOST_OBJECTS:
                for node in self._tweaks_before(heads.pop()):
                    if node.address not in tweaks:
                        tweaks[node.address] = node
                        heads.append(node.address)
        self.found.tweaks = list(tweaks.values())

    def _data_regions(self) -> list[Region]:
        """Rings are initialised data, so a file is behind them. Small regions come first."""
        writable = [region for region in self._regions if region.writable]
        files = [region for region in writable if region.path.startswith("/")]
        return sorted(files or writable, key=lambda region: region.end - region.start)

    def _scan(self, region: Region) -> None:
        word_size = self._target.word_size
        key = self._target.pack(SLOT_WORDS * word_size)
        address = region.start
        while address < region.end and self._scanned < MOST_SCANNED:
            try:
                data = self._target.memory.read(address, min(_STEP, region.end - address))
            except UnreadableError:
                return
            self._scanned += len(data)
            self._data.append((address, data))
            ring_end = at = 0
            while (at := data.find(key, at)) >= 0:
                if (address + at) % word_size == 0 and self._may_be_ring(data, at - word_size):
                    ring_end = self._consider(address + at - word_size, region)
                at = max(at + 1, ring_end - address)
            address = max(address + len(data), ring_end)

    def _may_be_ring(self, data: bytes, at: int) -> bool:
        if not 0 <= at <= len(data) - RING_HEADER_WORDS * self._target.word_size:
            return True
        size, _, reader, writer, commit, _ = self._target.unpack(data, at, RING_HEADER_WORDS)
        return size > 0 and reader <= writer and commit <= writer

    def _consider(self, ring_address: int, region: Region) -> int:
        """Remember the recorder with that ring, if any. Returns how far to skip."""
        self._look_alikes += 1
        if self._look_alikes > _MOST_LOOK_ALIKES:
            return region.end
        # The old layout first: eight words before an old recorder there may well be a tweak.
        for ring_word in (OLD_RING, NEW_RING):
            address = ring_address - ring_word * self._target.word_size
            recorder = read_recorder(self._target, address, ring_word)
            if recorder is not None and (recorder.node.name or self._is_nameless(recorder)):
                self._candidates[address] = recorder
                end = recorder.slots_address + recorder.size * SLOT_WORDS * self._target.word_size
                # Only a large ring is worth the risk that its size is wrong and hides another.
                return end if recorder.slots_address + _STEP < end <= region.end else 0
        return 0

    def _is_nameless(self, recorder: Recorder) -> bool:
        """Whether its texts are in a module's constants, which only its binary would hold."""
        texts = (self._target.words(recorder.node.address, 3) or (0, 0, 0))[1:]
        modules = self.found.modules
        return all(any(each.start <= text < each.end for each in modules) for text in texts)

    def _follow(self, address: int) -> None:
        while address not in self._candidates and len(self._candidates) < MOST_OBJECTS:
            recorder = read_recorder(self._target, address, OLD_RING) or read_recorder(
                self._target, address, NEW_RING
            )
            if recorder is None:
                return
            self._candidates[address] = recorder
            address = recorder.node.next

    def _is_used(self, recorder: Recorder) -> bool:
        slots = self._target.words(recorder.slots_address, 3 * SLOT_WORDS) or ()
        formats = map(self._target.text, slots[::SLOT_WORDS][: min(recorder.writer, recorder.size)])
        return recorder.node.name is not None and any(_LOCATION.match(f or "") for f in formats)

    def _tweak_at(self, address: int) -> Node | None:
        node = read_node(self._target, address)
        return node if node and node.name and address not in self._candidates else None

    def _follow_tweaks(self, address: int, tweaks: dict[int, Node]) -> None:
        while address not in tweaks and len(tweaks) < MOST_OBJECTS:
            node = read_node(self._target, address)
            if node is None or address in self._candidates:
                return
            tweaks[address] = node
            address = node.next

    def _builtin_tweaks(self) -> Iterator[int]:
        own, target = self.found.own_recorder, self._target
        if own is None:
            return
        # Not its name, which a linker may have merged into the tail of some distant string.
        own_text = (target.words(own.node.address, 3) or (0,))[-1]
        for start, data in self._data:
            if start - _NEAR < own.node.address < start + len(data) + _NEAR:
                for index, word in enumerate(target.unpack(data, 0, len(data) // target.word_size)):
                    if abs(word - own_text) < _NEAR and target.text(word) in BUILTIN_TWEAKS:
                        address = start + (index - 1) * target.word_size
                        node = self._tweak_at(address)
                        if node and node.description and self._is_outside_rings(address):
                            yield address

    def _tweaks_before(self, address: int) -> Iterator[Node]:
        key, word_size = self._target.pack(address), self._target.word_size
        for start, data in self._data:
            at = -1
            while (at := data.find(key, at + 1)) >= 0:
                owner = start + at - 3 * word_size
                words = self._target.words(owner, 2)
                if words and not self._writable.room(words[1]) and self._is_outside_rings(owner):
                    node = self._tweak_at(owner)
                    if node and node.description is not None:
                        yield node

    def _is_outside_rings(self, address: int) -> bool:
        slot_size = SLOT_WORDS * self._target.word_size
        return not any(
            0 <= address - each.slots_address < each.size * slot_size <= room
            for each in self.found.recorders
            for room in [self._writable.room(each.slots_address)]
        )
