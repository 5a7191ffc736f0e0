"""Order numbers as people write them, and the records around one."""

from __future__ import annotations

import re
from itertools import islice
from operator import attrgetter

from flightrec.base.errors import FlightrecError
from flightrec.history.base import History, Window
from flightrec.history.model import Key, Record

LAST_SUBORDER = 2**32 - 1
FIRST_KEY: Key = (0, 0)
LAST_KEY: Key = (2**64 - 1, LAST_SUBORDER)

#: A record's key in its own process, even where a merged history has given it another.
own_key = attrgetter("order", "suborder")

#: 1234, 1,234, 1_234 or 41.2; `key_of` reads a match.
NUMBER = r"(?P<order>\d{1,3}(?:[,_']\d{3}){1,6}(?!\d)|\d{1,20})(?:\.(?P<suborder>\d{1,10}))?"


def key_of(match: re.Match[str]) -> Key:
    return int(re.sub(r"\D", "", match["order"])), int(match["suborder"] or 0)


def parse_key(text: str) -> Key | None:
    """The key, if the text is an order number and nothing else."""
    match = re.fullmatch(rf"#?{NUMBER}", text.strip(" \t\r\n'\"[]"), re.ASCII)
    return key_of(match) if match else None


def spell_key(key: Key) -> str:
    order, suborder = key
    return f"{order}.{suborder}" if suborder else str(order)


def key_after(key: Key) -> Key:
    """In a merged history, a key's second part lies above every suborder."""
    order, suborder = key
    return (order, suborder + 1) if suborder != LAST_SUBORDER else (order + 1, 0)


def key_before(key: Key) -> Key:
    order, suborder = key
    return (order, suborder - 1) if suborder else (order - 1, LAST_SUBORDER)


def record_at(history: History, key: Key) -> Record | None:
    return history.oldest(Window(first=key, last=key)) if key <= LAST_KEY else None


def ends_of(history: History) -> tuple[Record, Record]:
    """The oldest and the newest record."""
    oldest, newest = history.oldest(), history.newest()
    if oldest is None or newest is None:
        raise FlightrecError("the history has no records yet: let the program run first")
    return oldest, newest


def record_under(history: History, cursor: Key | None) -> Record:
    """The cursor's record; None stands for the newest."""
    return history.newest(Window(last=cursor)) or ends_of(history)[0]


def records_beside(
    history: History, record: Record, count: int, *, backward: bool = False
) -> list[Record]:
    """The nearest first."""
    if backward and record.key <= (0, 0):
        return []
    window = (
        Window(last=key_before(record.key)) if backward else Window(first=key_after(record.key))
    )
    return list(islice(history.records(window, reverse=backward), count))
