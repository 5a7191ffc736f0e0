"""Finds the ring file of a core, which leaves shared files out, and reads the two as one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.target import Fault, Loaded, Memory, Region
from flightrec.target.core_views import CoreViews
from flightrec.target.files import PlainFile
from flightrec.target.image import RING_FILE, ImageMemory, read_header
from flightrec.target.places import container_roots, under_root

_MOST_NEIGHBOURS = 2000


def find_ring_file(
    path: str, identity: int, beside: str | None, roots: Iterable[str] = ()
) -> ImageMemory:
    """That run's ring file: at `path`, here or under a root, or by any name next to `beside`."""
    trouble = f"its ring file {path} was not found"
    for place, is_named in _places(path, beside, roots):
        try:
            file = PlainFile(place)
            header = read_header(file, place)
        except FlightrecError as error:
            trouble = str(error) if is_named and os.path.lexists(place) else trouble
            continue
        if (header.kind, header.identity) == (RING_FILE, identity):
            return ImageMemory(place, content=file)
        if is_named:
            trouble = f"{place} is the ring file of another run"
    raise FlightrecError(trouble)


def with_ring_file(core: Memory, path: str, identity: int, store: int) -> Memory:
    """A core together with the ring file that it names; `store` is the address of the store."""
    roots = chain(core.places(), container_roots())
    try:
        return _CoreWithRingFile(core, find_ring_file(path, identity, core.path, roots))
    except FlightrecError as trouble:
        views = CoreViews(core)
        try:
            views.read(store, 8)  # a core also holds a file that had been deleted, in its place
        except UnreadableError:
            raise FlightrecError(
                f"the records of {core.label} are not in it, and {trouble}: "
                f"put that run's {os.path.basename(path)} beside the core, or give --sysroot. "
                "With FLIGHTREC_DIR_IN_CORE=1, later cores need no such file"
            ) from None
    return _CoreWithRingFile(core, views) if views.regions() else core


def _places(path: str, beside: str | None, roots: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each place, and whether it has the file's own name."""
    yield path, True
    yield from ((under_root(root, path), False) for root in roots)
    if beside is None:
        return
    directory = os.path.dirname(beside) or "."
    yield os.path.join(directory, os.path.basename(path)), True
    try:
        with os.scandir(directory) as entries:
            others = [entry.path for entry in islice(entries, _MOST_NEIGHBOURS)]
    except OSError:
        return
    yield from ((other, False) for other in sorted(others))


class _CoreWithRingFile(Memory):
    """What the core holds comes first: it is as at the moment of the core."""

    def __init__(self, core: Memory, file: Memory) -> None:
        self._core, self._file = core, file
        self.label, self.path, self.pid = core.label, core.path, core.pid
        self.is_cut = core.is_cut
        self.running = file.running  # a program goes on after gcore

    def read(self, address: int, size: int) -> bytes:
        try:
            return self._core.read(address, size)
        except UnreadableError:
            return self._file.read(address, size)

    def read_constant(self, address: int, size: int) -> bytes:
        return self._core.read_constant(address, size)

    def regions(self) -> Sequence[Region]:
        held = {region.start: region for region in (*self._file.regions(), *self._core.regions())}
        return sorted(held.values())

    def mappings(self) -> Sequence[Region]:
        return self._core.mappings()

    def expect_modules(self, modules: Iterable[Loaded]) -> None:
        self._core.expect_modules(modules)

    def symbol(self, name: str) -> int | None:
        return self._core.symbol(name)

    def shows_faults(self) -> bool:
        return self._core.shows_faults()

    def fault(self) -> Fault | None:
        return self._core.fault()

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        return {**self._core.thread_names(own_pid), **self._file.thread_names(own_pid)}

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        return self._core.host_ids(own_pid)

    def places(self) -> Sequence[str]:
        return self._core.places()

    def notes(self) -> Sequence[str]:
        return [*self._core.notes(), *self._file.notes()]

    def close(self) -> None:
        self._file.close()
        self._core.close()
