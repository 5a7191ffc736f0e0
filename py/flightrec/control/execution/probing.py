"""What probes ask of a debugger."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.values import Value

if TYPE_CHECKING:
    from flightrec.control.execution.probes import Probes

#: So much of an array of characters is read.
LONGEST_ARRAY = 256


class Hit(NamedTuple):
    """A thread at a probe. An array of characters is Text; a value that cannot be had is Lost."""

    pid: int
    thread: int
    file: str | None
    line: int | None
    function: str | None
    values: Sequence[Value]


class Placed(NamedTuple):
    #: Where the debugger put it; empty while no loaded module has the location.
    places: Sequence[str]
    remove: Callable[[], None]


class Probing(ABC):
    service = "probing"

    #: What the common code keeps for the session.
    probes: Probes | None = None

    @abstractmethod
    def place(
        self, location: str, expressions: Sequence[str], on_hit: Callable[[Hit], None]
    ) -> Placed:
        """Set a breakpoint that never stops, and evaluates without calling into the program."""

    @abstractmethod
    def module_count(self) -> int:
        """It changes when a module is loaded, which may bring the library."""
