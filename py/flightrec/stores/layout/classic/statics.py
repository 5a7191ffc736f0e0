"""The library's static variables: when its clock started, and the custom conversions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.base.times.units import SECOND
from flightrec.stores.layout.classic.discovery import Found
from flightrec.stores.layout.classic.objects import SLOT_WORDS
from flightrec.stores.layout.classic.target import Target
from flightrec.target import Ranges

_DAY_IN_MICROSECONDS = 86_400 * 10**6
#: Seconds since the epoch at which a program may have started: 2010 to 2080.
_PLAUSIBLE = range(1_262_304_000, 3_471_292_800)
_START_SYMBOLS = (
    "initialTick",
    "recorder_tick.initialTick",
    *(f"initialTick.{number}" for number in range(16)),
)
_STEP = 1 << 20
#: From each end of the data.
_MOST_STEPS = 16
#: Two statics of one source file are no further apart than this.
_NEAR = 1 << 17


class Clock(NamedTuple):
    tick_ns: int
    start_ns: int | None


def read_clock(found: Found) -> Clock:
    target = found.target
    if target.word_size == 4:
        return Clock(10**6, None)  # the start is cut to 32 bits, which is 49.7 days
    start = _search_for_start(found) or next(filter(None, map(target.variable, _START_SYMBOLS)), 0)
    for tick_ns in (10**3, 10**6, 1):
        if start * tick_ns // SECOND in _PLAUSIBLE:
            return Clock(tick_ns, start * tick_ns)
    return Clock(10**3, None)


def _search_for_start(found: Found) -> int:
    """The library keeps its first time and also that time modulo a day, which no chance does."""
    target = found.target
    high_bytes = re.compile(rb"[\x04-\x0c]\0" if target.endian == "<" else rb"\0[\x04-\x0c]")
    starts = set()
    for data in _zeroed_data(found):
        if high_bytes.search(data):
            words = set(target.unpack(data, 0, len(data) // 8)) - {0}
            starts |= {
                word
                for word in words
                if word % _DAY_IN_MICROSECONDS in words and word // 10**6 in _PLAUSIBLE
            }
    return starts.pop() if len(starts) == 1 else 0


def _zeroed_data(found: Found) -> Iterator[bytes]:
    """Overlapping pieces of what follows the last ring in the library's module: its .bss."""
    own, target = found.own_recorder, found.target
    if own is None:
        return
    start = own.node.address
    end = start + Ranges(target.memory.regions()).room(start)
    end = next((min(end, m.end) for m in found.modules if m.start <= start < m.end), end)
    ring_ends = (each.slots_address + each.size * SLOT_WORDS * 8 for each in found.recorders)
    start = max((each for each in ring_ends if start < each <= end), default=start)
    # The library's variables come before or after the program's, as the linker was told.
    steps = range(start, end, _STEP - _NEAR)
    for place in sorted({*steps[:_MOST_STEPS], *steps[-_MOST_STEPS:]}):
        try:
            yield target.memory.read(place, min(_STEP, end - place) & ~7)
        except UnreadableError:
            return


def read_custom_letters(target: Target) -> str | None:
    """The letters that have a callback; None unless the table has kept its symbol."""
    table = target.words(target.memory.symbol("recorder_types") or 0, 256)
    if table is None:
        return None
    letters = "".join(chr(code) for code, callback in enumerate(table) if callback)
    return letters if letters.isascii() and letters.isprintable() else None
