"""What --since and --until mean in a history."""

from __future__ import annotations

from datetime import tzinfo

from flightrec.history.base import History
from flightrec.history.model import Key
from flightrec.history.numbers import (
    FIRST_KEY,
    LAST_KEY,
    key_after,
    key_before,
    parse_key,
    record_under,
)

#: From September 2001 on, epoch times are at least this.
_EPOCH_LIKE = 10**9


def resolve_bound(
    history: History, text: str, zone: tzinfo, cursor: Key | None, *, upper: bool
) -> Key:
    """The first key to include, or with `upper` the last. It need not be a record's.

    A time outside the history is no error: it selects everything or nothing.
    """
    newest = history.newest()
    key = parse_key(text)
    if key is not None:
        if newest and newest.order < _EPOCH_LIKE <= key[0]:
            history.note(f"{text} is taken as an order number; an epoch time starts with @")
        return min(key, LAST_KEY)
    if newest and text in ("start", "end"):
        return newest.key if text == "end" else (history.oldest() or newest).key

    from flightrec.base.times.parse import parse_time
    from flightrec.history.placing import other_readings, places_of

    stamp = parse_time(text)
    if newest is None:
        return LAST_KEY if upper else FIRST_KEY
    places = places_of(history, stamp, zone, record_under(history, cursor))
    for note in other_readings(places, places[0], zone):
        history.note(note)
    interval, stretch = places[0]
    if upper:
        within = [r.key for r in stretch.around(interval.end) if stretch.clock(r) < interval.end]
        return within[-1] if within else max(key_before(stretch.first.key), FIRST_KEY)
    within = [r.key for r in stretch.around(interval.start) if stretch.clock(r) >= interval.start]
    return within[0] if within else key_after(stretch.last.key)
