"""All that a command may ask of its front end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from flightrec.errors import FlightrecError

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Key
    from flightrec.memory import Memory

T = TypeVar("T")


@dataclass
class Session:
    """What lasts from one command to the next in a debugger."""

    #: None is the newest record. The front end resets it whenever the program has run.
    cursor: Key | None = None
    timezone: str | None = None
    #: Argument names that `trace` gave, by recorder name.
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Each wraps the target's history before commands see it, as probes do.
    overlays: list[Callable[[History], History]] = field(default_factory=list)


class Host(ABC):
    """GDB, LLDB or the shell."""

    name: str  # "gdb", "lldb" or "shell"
    session: Session
    #: Output goes to a terminal; and colour is wanted there.
    terminal: bool = False
    colour: bool = False
    columns: int = 80
    #: --exe and --sysroot, or the debugger's own.
    exe: str | None = None
    sysroot: str | None = None

    @abstractmethod
    def history(self) -> History:
        """The target's history, kept until the program runs again or `forget` is called."""

    @abstractmethod
    def forget(self) -> None:
        """Drop the kept history, after writing to the target."""

    @abstractmethod
    def memory(self) -> Memory:
        """The target's memory; a FlightrecError if there is no process, or only a snapshot."""

    @abstractmethod
    def write(self, text: str) -> None:
        """Print results."""

    @abstractmethod
    def note(self, text: str) -> None:
        """Print one line on the error stream."""

    @abstractmethod
    def spell(self, verb: str) -> str:
        """How the user types a verb here: "fr-dump", "fr dump" or "flightrec dump"."""

    def find_service(self, kind: type[T]) -> T | None:
        """This front end's implementation of an abstract class, such as execution control.

        A class whose attribute `service` is "execution" is implemented by `create(host)` in
        the module gdbext/execution.py or lldbext/execution.py. It is made once for a session.
        """
        return None

    def service(self, kind: type[T]) -> T:
        found: Any = self.find_service(kind)
        if found is None:
            raise FlightrecError("this needs a debugger: start one with `flightrec gdb PROGRAM`")
        return found  # type: ignore[no-any-return]
