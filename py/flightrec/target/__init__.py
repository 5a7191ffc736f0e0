"""The memory of processes, cores and images: bytes and regions, with no idea of records.

It uses only `base`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Optional

from flightrec.base.errors import FlightrecError

#: Is told how many bytes of long work are done, and of how many if that is known.
Progress = Callable[[int, Optional[int]], None]


class Loaded(NamedTuple):
    """A module in an address space; the first fields of `history.model.Module`."""

    path: str
    start: int
    end: int
    bias: int
    build_id: str | None


class Region(NamedTuple):
    """A range of addresses whose bytes the source really holds."""

    start: int
    end: int
    writable: bool
    path: str = ""
    file_offset: int = 0


class Ranges:
    """Ranges of addresses, joined where they touch."""

    def __init__(self, regions: Iterable[Region]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        for region in sorted(regions):
            if self._ends and region.start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], region.end)
            else:
                self._starts.append(region.start)
                self._ends.append(region.end)

    def __bool__(self) -> bool:
        return bool(self._starts)

    def room(self, address: int) -> int:
        """How many bytes there are from `address` on."""
        index = bisect_right(self._starts, address) - 1
        return max(0, self._ends[index] - address) if index >= 0 else 0


class Fault(NamedTuple):
    """The signal that ended or stopped the process."""

    thread: int
    signal: int
    address: int | None = None


class ImageInfo(NamedTuple):
    """What a file that holds only the library's store says about it."""

    store: int
    identity: int
    version: int
    word_size: int
    byte_order: str
    parent_file: str | None = None


class Memory(ABC):
    """The address space of a process, alive or dead. Its contents are untrusted."""

    #: What to call it in a message: "process 811", "core.1234".
    label: str = "the program"
    #: The process goes on while we read, so what was read must be checked afterwards.
    running: bool = False
    #: There is a process to write to.
    live: bool = False
    #: The file behind it, for finding a ring file beside a core.
    path: str | None = None
    #: The process id, where the source itself tells.
    pid: int | None = None
    #: The file ends early, so what cannot be found may have been cut off.
    is_cut: bool = False
    #: Set for a ring file or a program's own snapshot, which need no search for an anchor.
    image: ImageInfo | None = None

    @abstractmethod
    def read(self, address: int, size: int) -> bytes:
        """Return exactly these bytes of the process, or raise UnreadableError."""

    @abstractmethod
    def regions(self) -> Sequence[Region]:
        """List what can be read, by rising address; empty where the target does not tell."""

    def mappings(self) -> Sequence[Region]:
        """The process's whole memory map, with what a core leaves out."""
        return self.regions()

    def expect_modules(  # noqa: B027 - only sources that open binaries care
        self, modules: Iterable[Loaded]
    ) -> None:
        """Learn of modules whose ELF headers may be missing, before any read_constant."""

    def read_constant(self, address: int, size: int) -> bytes:
        """Like read, but what a core leaves out may come from a binary whose build id matches."""
        return self.read(address, size)

    def anchor_hints(self) -> Sequence[int]:
        """Addresses where symbols place an anchor. They are checked, not believed."""
        return ()

    def symbol(self, name: str) -> int | None:
        """The address of a symbol, if the source knows symbols."""
        return None

    def shows_faults(self) -> bool:
        """Whether `fault` giving None means that there was none."""
        return True

    def fault(self) -> Fault | None:
        """The faulting thread, by the source's id, if the source records one."""
        return None

    def thread_names(self, own_pid: int) -> Mapping[int, str]:
        """The latest names that the source knows, by the ids that the process itself sees."""
        return {}

    def host_ids(self, own_pid: int) -> Mapping[int, int]:
        """For a process in a container: the source's id for each that the process itself sees."""
        return {}

    def places(self) -> Sequence[str]:
        """Directories that may be the process's root, and files that may be its program."""
        return ()

    def notes(self) -> Sequence[str]:
        """What is wrong with the source itself, such as a truncated core."""
        return ()

    def write(self, address: int, data: bytes) -> None:
        """Change the process's memory."""
        raise FlightrecError(f"{self.label} cannot be changed: this needs a live process")

    def close(self) -> None:  # noqa: B027 - most sources hold nothing open
        """Release files."""
