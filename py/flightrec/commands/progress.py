"""Shows that long work is going on, after its first second, and lets Ctrl-C end it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from flightrec.commands.host import Host

if TYPE_CHECKING:
    from flightrec.history.batches import Batch, Round

T = TypeVar("T")
Bulk = TypeVar("Bulk", "Batch", "Round")

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_ITEMS_PER_UPDATE = 256


class Progress:
    """`with Progress(host, "saving", total) as progress: ... progress.advance(n)`."""

    def __init__(
        self, host: Host, label: str, total: int | None = None, unit: str = "records"
    ) -> None:
        self._host = host
        self._label = label
        self._total = total
        self._unit = unit
        self._done = 0
        self._next_draw = monotonic() + _QUIET_SECONDS

    def advance(self, count: int = 1) -> None:
        self.update(self._done + count, self._total)

    def update(self, done: int, total: int | None = None) -> None:
        self._done = done
        self._host.check_interrupt()
        now = monotonic()
        if now >= self._next_draw:
            self._next_draw = now + _REDRAW_SECONDS
            amount = f"{min(100, 100 * done // total)}%" if total else f"{done:,} {self._unit}"
            self._host.show_progress(f"{self._label}: {amount} (Ctrl-C stops)")

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self._host.clear_progress()


def track(
    host: Host, items: Iterable[T], label: str = "reading", total: int | None = None
) -> Iterator[T]:
    """Yield the items, never reading ahead, with progress shown meanwhile."""
    remaining = iter(items)
    with Progress(host, label, total) as progress:
        for item in remaining:
            yield item
            yield from islice(remaining, _ITEMS_PER_UPDATE - 1)
            progress.advance(_ITEMS_PER_UPDATE)


def track_bulk(host: Host, items: Iterable[Bulk], label: str = "reading") -> Iterator[Bulk]:
    """As `track`, for items that each hold many records."""
    with Progress(host, label) as progress:
        for item in items:
            yield item
            progress.advance(item.count)
