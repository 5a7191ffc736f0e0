"""Finds the anchors from which everything else in a process's memory is reached."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.structs import Abi
from flightrec.target import Memory, Region, elf

_SCAN_BLOCK = 1 << 22
#: An anchor lies in a module's data or starts a mapping, so a heap's far end holds none.
_MOST_SCANNED_IN_REGION = 1 << 26
_MOST_SCANNED = 1 << 30


class Anchor(NamedTuple):
    """A `struct frec_anchor` that points to itself. An address is 0 where there is none."""

    address: int
    version: int
    abi: Abi
    control: int = 0
    startup: int = 0
    stop_hook: int = 0
    code_start: int = 0
    code_end: int = 0


def find_anchors(memory: Memory, *, scan: bool = True) -> list[Anchor]:
    """Every anchor, also of instances that have not started; the executable's comes first."""
    places = anchor_places(memory)
    anchors = _anchors_at(memory, places)
    if not any(anchor.stop_hook for anchor in anchors):
        anchors = _anchors_at(memory, [*memory.anchor_hints(), *places])
    return anchors or (scan_for_anchors(memory) if scan else [])


def anchor_places(memory: Memory) -> list[int]:
    """Where the modules' notes say that anchors lie, whether or not they are relocated yet."""
    return [place for region in memory.regions() for place in _places_in(memory, region)]


def awaits_relocation(memory: Memory) -> bool:
    """Whether a program that links the library stands at its very first instruction."""
    places = anchor_places(memory)
    return any(next(_magic_between(memory, at, at + len(structs.MAGIC)), 0) for at in places)


def scan_for_anchors(memory: Memory, budget: int = _MOST_SCANNED) -> list[Anchor]:
    """The slow way, for a core that lacks both the notes and the lasting anchor's page."""
    found: list[Anchor] = []
    writable = [region for region in memory.regions() if region.writable]
    for region in sorted(writable, key=lambda each: (not each.path, each.end - each.start)):
        end = min(region.end, region.start + min(budget, _MOST_SCANNED_IN_REGION))
        if not budget or (found and (not region.path or end < region.end)):
            break
        budget -= end - region.start
        found += _anchors_at(memory, list(_magic_between(memory, region.start, end)))
    return found


def _magic_between(memory: Memory, start: int, end: int) -> Iterator[int]:
    for block in range(start, end, _SCAN_BLOCK):
        try:
            data = bytes(memory.read(block, min(_SCAN_BLOCK, end - block)))
        except UnreadableError:
            continue
        at = data.find(structs.MAGIC)
        while at >= 0:
            yield block + at
            at = data.find(structs.MAGIC, at + 1)


def _places_in(memory: Memory, region: Region) -> Iterator[int]:
    """The lasting anchor starts a read-only mapping; the others are named by ELF notes."""
    if region.file_offset or (region.writable and not region.path):
        return
    try:
        head = memory.read(region.start, len(structs.MAGIC))
    except UnreadableError:
        return
    if head == structs.MAGIC:
        yield region.start
    elif head[:4] == elf.MAGIC and (module := elf.read_module(memory.read, region.start)):
        yield from (note.subject for note in module.instance_notes(elf.ANCHOR_OWNER))


def _anchors_at(memory: Memory, places: list[int]) -> list[Anchor]:
    found = (read_anchor(memory, place) for place in dict.fromkeys(places))
    return sorted(filter(None, found), key=lambda anchor: not anchor.stop_hook)


def read_anchor(memory: Memory, address: int) -> Anchor | None:
    """The anchor at this address; None for anything else, such as a stray duplicate of one."""
    try:
        data = memory.read(address, structs.ANCHOR.size)
    except UnreadableError:
        return None
    byte_order = {b"\4\3\2\1": "little", b"\1\2\3\4": "big"}.get(bytes(data[16:20]))
    if data[:16] != structs.MAGIC or byte_order is None:
        return None
    word_size = structs.ANCHOR.unpack(data, Abi(8, byte_order)).word_size
    if word_size not in (4, 8):
        return None
    abi = Abi(word_size, byte_order)
    raw = structs.ANCHOR.unpack(data, abi)
    if raw.self != address:
        return None
    if raw.version not in structs.READABLE_VERSIONS:
        return Anchor(address, raw.version, abi)
    return Anchor(
        address,
        raw.version,
        abi,
        raw.control,
        raw.startup,
        raw.stop_hook,
        raw.code_start,
        raw.code_end,
    )
