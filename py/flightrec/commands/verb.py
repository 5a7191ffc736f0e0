"""How a verb declares itself. Parsing, help, completion and the reference page follow from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, NamedTuple

from flightrec.commands.host import Host


class Where(Enum):
    """Which front ends have a verb, and whether the shell's form starts with a SOURCE."""

    EVERYWHERE = auto()  # flightrec VERB SOURCE ARGS, and both debuggers
    DEBUGGERS = auto()
    SHELL_WITH_SOURCE = auto()
    SHELL = auto()


class Completes(Enum):
    """What Tab offers for an operand or a flag's value."""

    NOTHING = auto()
    RECORDERS = auto()
    RECORDERS_AND_TWEAKS = auto()
    VERBS = auto()
    FILES = auto()
    ZONES = auto()


class Flag(NamedTuple):
    """An option. Its value is the attribute named after the last of `names`, with _ for -."""

    names: tuple[str, ...]
    help: str
    metavar: str | None = None  # None: a switch, True when given
    convert: Callable[[str], Any] = str  # raises ValueError with the reason
    choices: tuple[str, ...] = ()
    default: Any = None
    repeats: bool = False
    completes: Completes = Completes.NOTHING
    needs_debugger: bool = False  # so the shell's help leaves out the examples that use it


class Operands(NamedTuple):
    """The words that are no flags; a verb finds them in the list `arguments.operands`."""

    usage: str = ""
    least: int = 0
    most: int | None = 0
    completes: Completes = Completes.NOTHING
    #: Whatever is not a known flag is one operand, joined by spaces; --base64 may carry it.
    free_text: bool = False
    #: From the first word that is no known flag, or after --, all is passed on untouched.
    #: If an operand is required, that is a program, and so an unknown flag before it is an error.
    passed_on: bool = False


class Verb(NamedTuple):
    """A command. `run` may return the shell's exit status."""

    run: Callable[[Host, SimpleNamespace], int | None]
    operands: Operands = Operands()
    flags: Sequence[Flag] = ()
    #: Arguments only, without the verb or SOURCE, and what they do.
    examples: Sequence[tuple[str, str]] = ()
    where: Where = Where.EVERYWHERE
    #: The shell's examples then have a process id as their SOURCE, and not a core.
    examples_are_live: bool = False
    #: For a verb of the shell alone: it prints a report and ends, so that may go through a pager.
    reports: bool = False

    @property
    def is_paged(self) -> bool:
        """Never one that goes on for ever, or runs a program on the terminal."""
        return self.reports or (self.where is Where.EVERYWHERE and not self.operands.passed_on)
