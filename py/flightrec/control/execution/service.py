"""The little that running to a record asks of a debugger."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from flightrec.control.execution.hook import Hook
    from flightrec.target import Memory


#: The function of the frame that the kernel makes for a signal handler.
SIGNAL_FRAME = "<signal>"
#: Why an expression has no value.
NEEDS_A_CALL = "it needs a call into the program"


class State(Enum):
    NOT_STARTED = auto()  # or it has ended
    LAUNCHED = auto()
    ATTACHED = auto()  # or remote: not the debugger's to start again
    RUNNING = auto()
    CORE = auto()


class Replayed(Enum):
    """How a move through a recording ended."""

    ARRIVED = auto()
    AT_ITS_START = auto()
    ELSEWHERE = auto()


class Frame(NamedTuple):
    """An inlined function has a frame of its own, with its caller's pc."""

    pc: int
    function: str | None


class Listener(Protocol):
    def prepare(self, memory: Memory, module_starts: Iterable[int]) -> list[int]:
        """These modules are loaded, and perhaps not relocated yet. Returns their hooks."""

    def should_stop(self, thread: int, pc: int) -> bool:
        """A thread has hit a trap. Memory may be read and written, but nothing selected."""

    def stopped(self, thread: int) -> None:
        """The program has stopped because `should_stop` said so."""


class Execution(ABC):
    """Threads are named by their kernel ids."""

    service = "execution"

    #: What the common code keeps for the session.
    hook: Hook | None = None

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def trap_hooks(self, listener: Listener, known: Iterable[int]) -> None:
        """Break silently at the known hooks, and at those of every module, in later runs too."""

    @abstractmethod
    def release_hooks(self) -> None:
        """Undo `trap_hooks`, however often that was called."""

    @abstractmethod
    def trap_once(self, listener: Listener, thread: int, pc: int) -> None:
        """From within `should_stop`: break silently when that thread next comes to `pc`."""

    @abstractmethod
    def run_alone(self, thread: int, pc: int, *, quiet: bool) -> None:
        """Run one thread to `pc`, or until something else stops it. The others stay."""

    @abstractmethod
    def continues_line(self, pc: int) -> bool:
        """Whether the instruction there has the line and function of the one before, if any."""

    @abstractmethod
    def resume(self, *, quiet: bool) -> None:
        """Run until the program stops or ends, or Ctrl-C. `quiet` keeps results apart."""

    @abstractmethod
    def start(self, *, ask: bool, quiet: bool) -> None:
        """The same from the beginning. With `ask`, a process ends only if the user confirms."""

    @abstractmethod
    def selected_thread(self) -> int: ...

    @abstractmethod
    def stack(self, thread: int, limit: int) -> list[Frame]:
        """A stopped thread's innermost frames."""

    @abstractmethod
    def is_true(self, thread: int, depth: int, expression: str) -> bool:
        """From within `should_stop`: evaluate in that frame, without calling into the program.

        A FlightrecError gives the debugger's reason why it cannot.
        """

    @abstractmethod
    def select(self, thread: int, depth: int) -> None: ...

    @abstractmethod
    def show_selected_frame(self) -> None:
        """As the debugger does after a stop."""

    def replay(self) -> Replay | None:
        """Reverse execution, while the target has it."""
        return None

    def read_only_moves(self) -> Replay | None:
        """The same moves, if only forward, for a target that refuses writes."""
        return None


class Replay(ABC):
    """Moves by breakpoints and watchpoints alone. A write would discard a recording's future."""

    @abstractmethod
    def run_until_any_set(self, addresses: Sequence[int], *, quiet: bool) -> Replayed:
        """Run until one of these 64-bit words is not 0; without any, until modules are loaded."""

    @abstractmethod
    def run_until_word(self, address: int, value: int, *, backward: bool, quiet: bool) -> Replayed:
        """Run until the 64-bit word there takes this value."""

    @abstractmethod
    def run_until_return(self, pc: int, *, short: bool, quiet: bool) -> Replayed:
        """Run the selected thread on until it returns to `pc`, or one instruction `short`."""
