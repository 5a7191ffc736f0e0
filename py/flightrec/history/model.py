"""Typed records and what they belong to. Nothing here knows where they were read from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Optional

from flightrec.base.levels import level_name
from flightrec.base.printf import Format, parse_format
from flightrec.base.values import Value
from flightrec.history.incidents import Incident, Incidents
from flightrec.target import Region

#: A record's place in its history: (order, suborder).
Key = tuple[int, int]
#: The layout of a log's process, and the scheme of its recorder.
TEXT_LOG = "text log"


class Module(NamedTuple):
    """An executable or shared object that the process had loaded."""

    path: str
    start: int
    end: int
    bias: int
    build_id: str | None
    loaded_order: int = 0
    unloaded_order: int | None = None


class Ancestor(NamedTuple):
    """A process that this one was forked from; records numbered below `fork_order` are its."""

    identity: int
    fork_order: int
    pid: int


@dataclass(eq=False)
class Process:
    """The process that wrote a history. What is unknown is None."""

    pid: int | None = None
    host: str | None = None
    program: str | None = None
    system: str | None = None
    boot_id: str | None = None
    start_ns: int | None = None
    identity: int | None = None
    #: How long the machine had been up at `start_ns`, where that vouches for the counter.
    uptime_ns: int | None = None
    word_size: int = 8
    byte_order: str = "little"
    layout: str = ""  # "flightrec 2", "c3d/recorder 1.2"
    clock: str = ""  # "cycle counter", "monotonic clock"
    exact_order: bool = True
    ring_file: str | None = None
    parent_ring_file: str | None = None
    fault_thread: int | None = None
    fault_signal: int | None = None
    fault_address: int | None = None
    #: Whether the source would show a fault. A core does; a ring file only if a handler ran.
    fault_known: bool = True
    #: Only in the snapshot of an incident.
    incident: Incident | None = None
    incidents: Incidents | None = None
    ancestors: tuple[Ancestor, ...] = ()  # the parent first
    modules: tuple[Module, ...] = field(default=(), repr=False)
    mappings: tuple[Region, ...] = field(default=(), repr=False)
    thread_names: dict[int, str] = field(default_factory=dict)
    #: For a process in a container: the host's id for each of its own, where the source tells.
    host_ids: dict[int, int] = field(default_factory=dict, repr=False)
    #: Where its files may be on this machine, as `Memory.places` says. It is never saved.
    places: tuple[str, ...] = field(default=(), repr=False)
    #: In a timeline, for its own pid or an ancestor's: 2 if it is the second with that label.
    namesakes: dict[int, int] = field(default_factory=dict, repr=False)

    def program_name(self, pid: int | None = None) -> str:
        """Without its directory; given a pid, with what tells it from others of that pid."""
        namesake = self.namesakes.get(pid or -1)
        name = (self.program or "").rpartition("/")[2]
        return f"{name}#{namesake}" if namesake else name

    def own_id(self, thread: int) -> int:
        """What the process itself calls the thread that the host calls so."""
        return next((own for own, host in self.host_ids.items() if host == thread), thread)

    def pid_at(self, order: int, thread: int | None = None) -> int | None:
        """Which process took that record: this one, or one that it inherited it from.

        A child's first asides follow its parent's last record; their thread tells them apart.
        """
        pid = self.pid
        for ancestor in self.ancestors:
            if order >= ancestor.fork_order or thread == pid:
                break
            pid = ancestor.pid
        return pid


@dataclass(eq=False)
class Site:
    """A record statement. `format` has neither its indentation mark nor a final newline."""

    format: str
    file: str | None = None
    line: int | None = None
    function: str | None = None
    mark: str = ""
    word_size: int = 8
    custom_letters: str = ""
    long_arguments: int = 0  # a bit for each 64-bit integer or pointer
    #: Its records have a link. That of a span's end is its beginning's order number, and that of a
    #: traced function's entry or exit is a place on its stack.
    linked: bool = False
    #: 1 for trace, up to 6 for critical, as in `enum flightrec_level`; 0 for none.
    level: int = 0
    #: Where `format` is a {} format: a printf format that lists the values, and their types.
    printf_format: str | None = field(default=None, repr=False)
    argument_types: str = field(default="", repr=False)
    #: Its messages name the level themselves, as the lines of most text logs do.
    spells_level: bool = field(default=False, repr=False)

    @cached_property
    def parsed(self) -> Format:
        text = self.format
        if self.printf_format is not None:
            from flightrec.base.braces import parse_braces

            if braces := parse_braces(text, self.argument_types, self.word_size):
                return braces
            text = self.printf_format
        return parse_format(text, self.word_size, self.custom_letters, self.long_arguments)

    def with_braces(self, format: str, argument_types: str) -> Site:
        """Its present format becomes the `printf_format`."""
        return replace(
            self, format=format, printf_format=self.format, argument_types=argument_types
        )


@dataclass(eq=False)
class RecorderInfo:
    """A recorder. Two may have one name."""

    name: str
    description: str
    size: int
    process: Process = field(repr=False)
    trace: int = 0
    scheme: str = "adaptive"
    builtin: bool = False
    loaded: bool = True
    argument_names: tuple[str, ...] = ()
    #: Where a live process keeps the trace value, and the library its entry.
    value_address: int | None = None
    entry_address: int | None = None


@dataclass(eq=False)
class Tweak:
    """A named setting of the program."""

    name: str
    description: str
    value: int
    builtin: bool = False
    value_address: int | None = None


class Tally(NamedTuple):
    """What became of a recorder's records: written = kept + overwritten + dropped + unfinished."""

    written: int
    kept: int
    dropped: int = 0
    unfinished: int = 0

    @property
    def overwritten(self) -> int:
        return self.written - self.kept - self.dropped - self.unfinished

    @classmethod
    def sum_of(cls, tallies: Iterable[Tally]) -> Tally:
        return cls(*map(sum, zip(cls(0, 0), *tallies)))


class Extras(NamedTuple):
    """What a recorder was asked to add to each record."""

    stack: tuple[int, ...] = ()
    counters: tuple[tuple[int, int], ...] = ()  # (counter number, value)


class Record(NamedTuple):
    """One call of `record`. Records sort by (order, suborder), their first two fields."""

    order: int
    suborder: int
    time_ns: int | None  # since the epoch
    elapsed_ns: int  # since the program started, unaffected by clock steps
    uncertainty_ns: int | None
    origin: RecorderInfo
    site: Site
    thread: int | None
    args: tuple[Value, ...]
    depth: int = 0  # indentation of its line
    error: int = 0  # errno, for %m; for a linked site, the link
    ticks: int | None = None  # the machine's counter, common to the processes of one boot
    extras: Extras | None = None

    @property
    def key(self) -> Key:
        return self.order, self.suborder

    @property
    def number(self) -> str:
        """The order number as it is printed: "41" or "41.2"."""
        return f"{self.order}.{self.suborder}" if self.suborder else str(self.order)

    @property
    def link(self) -> int:
        """0 if there is none. A record with a suborder has lost its own process's numbering."""
        return self.error if self.site.linked and not self.suborder else 0

    @property
    def recorder(self) -> str:
        return self.origin.name

    @property
    def level(self) -> str | None:
        """From "trace" to "critical", or None for a record that has none."""
        return level_name(self.site.level)

    @property
    def message(self) -> str:
        """The formatted text, with nothing escaped; invalid UTF-8 is kept as surrogates."""
        return self.site.parsed.render(self.args, self.error)

    @property
    def format(self) -> str:
        return self.site.mark + self.site.format

    @property
    def file(self) -> str | None:
        return self.site.file

    @property
    def line(self) -> int | None:
        return self.site.line

    @property
    def function(self) -> str | None:
        return self.site.function

    @property
    def pid(self) -> int | None:
        return self.origin.process.pid_at(self.order, self.thread)

    @property
    def host(self) -> str | None:
        return self.origin.process.host

    @property
    def thread_name(self) -> str | None:
        return None if self.thread is None else self.origin.process.thread_names.get(self.thread)


#: Ids alone do not tell the threads of a timeline apart.
Thread = tuple[Process, Optional[int]]


def thread_of(record: Record) -> Thread:
    return record.origin.process, record.thread
