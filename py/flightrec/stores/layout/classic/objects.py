"""The original library's recorders and tweaks, as they lie in memory."""

from __future__ import annotations

import re
from typing import NamedTuple

from flightrec.stores.layout.classic.target import Target

SLOT_WORDS = 8
RING_HEADER_WORDS = 6
#: The word at which a recorder's ring header starts: before release 1.2, and since.
OLD_RING, NEW_RING = 8, 16

BUILTIN_RECORDERS = frozenset(
    {"recorder", "recorder_warning", "recorder_error", "recorder_signals", "recorder_traces"}
)
BUILTIN_TWEAKS = frozenset(
    f"recorder_{name}"
    for name in (
        *("location", "function", "order", "reltime", "abstime", "time_precision", "indent"),
        *("dump_sleep", "configuration_sleep", "export_size", "alt_stack_size"),
        *("signals_mask", "signals_repeating", "signals_exiting"),
    )
)

_IDENTIFIER = re.compile(r"(?!\d)[\w$]{1,256}")


class Node(NamedTuple):
    """The four words that a recorder and a tweak both start with. Unreadable texts are None."""

    address: int
    value: int
    name: str | None
    description: str | None
    next: int


class Recorder(NamedTuple):
    node: Node
    ring_word: int
    ring_address: int
    slots_address: int
    size: int
    writer: int


def read_node(target: Target, address: int) -> Node | None:
    """None unless the name is an identifier, or is not there to be read."""
    value, name_at, description_at, following = target.words(address, 4) or (0, 0, 0, 0)
    if not name_at:
        return None
    name = target.text(name_at)
    if name is not None and not _IDENTIFIER.fullmatch(name):
        return None
    texts = [None if text is None else str(text) for text in (name, target.text(description_at))]
    return Node(address, target.signed(value), texts[0], texts[1], following)


def read_recorder(target: Target, address: int, ring_word: int) -> Recorder | None:
    """The recorder there, if there is one of that layout. Its size is not checked."""
    ring_address = address + ring_word * target.word_size
    ring = target.words(ring_address, RING_HEADER_WORDS)
    size, slot_size, _, writer, *_ = ring or (0, 0, 0, 0)
    if slot_size != SLOT_WORDS * target.word_size:
        return None
    node = read_node(target, address)
    slots_address = ring_address + RING_HEADER_WORDS * target.word_size
    return node and Recorder(node, ring_word, ring_address, slots_address, size, writer)
