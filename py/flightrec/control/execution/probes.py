"""Record statements that the debugger adds. Their records live here, not in the program."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.values import CutText, Lost, Pointer, Text, Value
from flightrec.commands.host import Host
from flightrec.control.execution.control import Control, find_control, is_local, read_text
from flightrec.control.execution.probing import Hit, Probing
from flightrec.history.base import History, Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, listed
from flightrec.history.model import Process, Record, RecorderInfo, Site, Tally
from flightrec.history.numbers import LAST_SUBORDER
from flightrec.history.search import stretches_of
from flightrec.stores.layout.anchors import Anchor, find_anchors
from flightrec.target import Memory

#: The records that each of the probes' recorders keeps.
SIZE = 65536
_STRING_SIZE = 128


@dataclass
class Probe:
    number: int
    location: str
    format: str
    expressions: Sequence[str]
    recorder: str
    places: Sequence[str] = ()
    hits: int = 0
    remove: Callable[[], None] = lambda: None
    sites: dict[object, Site] = field(default_factory=dict)


class _Taken(NamedTuple):
    """A hit. They sort by their first two fields."""

    order: int | None  # of the program's newest record; None where only the time tells
    serial: int
    time_ns: int
    uncertainty_ns: int | None
    recorder: str
    site: Site
    thread: int
    args: tuple[Value, ...]


class _Run:
    """The probes' records of one process."""

    def __init__(self, pid: int, memory: Memory) -> None:
        self.pid = pid
        self.memory = memory
        self.local = is_local(pid)
        self.began_ns = time.time_ns()
        self.taken: dict[str, deque[_Taken]] = {}
        self.written: Counter[str] = Counter()
        self.anchors: list[Anchor] = []
        self.control: Control | None = None
        self.module_count = -1


def probes_of(host: Host) -> Probes:
    probing = host.service(Probing)
    if probing.probes is None:
        probing.probes = Probes(host, probing)
    return probing.probes


class Probes:
    """A session's probes. They stay from run to run; their records do not."""

    def __init__(self, host: Host, probing: Probing) -> None:
        self._host = host
        self._probing = probing
        self._run: _Run | None = None
        self._last_number = 0
        self._names: list[str] = []
        self.active: dict[int, Probe] = {}
        host.session.overlays.append(self._overlay)
        host.session.fallback = self._bare_history

    def add(self, probe: Probe, *, pending: bool) -> None:
        placed = self._probing.place(probe.location, probe.expressions, partial(self._take, probe))
        if not placed.places and not pending:
            placed.remove()
            raise FlightrecError(
                f"no code is at '{probe.location}': give a function or FILE:LINE,"
                " or add --pending if its library is loaded later"
            )
        probe.places, probe.remove = placed
        probe.number = self._last_number = self._last_number + 1
        self.active[probe.number] = probe
        if probe.recorder not in self._names:
            self._names.append(probe.recorder)
        self._host.forget()

    def delete(self, number: int) -> None:
        self.active.pop(number).remove()

    # ------------------------------------------------------------ taking records

    def _take(self, probe: Probe, hit: Hit) -> None:
        if self._run is None or self._run.pid != hit.pid:
            self._run = _Run(hit.pid, self._host.memory())
        run = self._run
        before = time.time_ns()
        order = self._newest_order(run)
        after = time.time_ns()
        place = hit.file, hit.line, hit.function
        site = probe.sites.get(place)
        if site is None:
            mark = probe.format[:1] if probe.format[:1] in "><=" else ""
            site = probe.sites[place] = Site(probe.format[len(mark) :], *place, mark)
        args = tuple(
            _string_at(run.memory, value) if site.parsed.string_conversions(index) else value
            for index, value in enumerate(hit.values)
        )
        # The thread stands at the probe all this while. Another machine's clock is not ours.
        uncertainty = after - before if run.local else None
        serial = sum(run.written.values())
        thread = hit.thread
        taken = _Taken(order, serial, after, uncertainty, probe.recorder, site, thread, args)
        run.taken.setdefault(probe.recorder, deque(maxlen=SIZE)).append(taken)
        run.written[probe.recorder] += 1
        probe.hits += 1

    def _newest_order(self, run: _Run) -> int | None:
        with suppress(FlightrecError):
            if run.control is None:
                modules = self._probing.module_count()
                if run.anchors or modules != run.module_count:
                    run.memory, run.module_count = self._host.memory(), modules
                    run.anchors = find_anchors(run.memory, scan=False)
                    run.control = find_control(run.memory, run.anchors) if run.anchors else None
            if run.control:
                return run.control.next_order - 1 if run.control.exact_order else None
        run.control = None
        return 0

    # ------------------------------------------------------------ showing them

    def _current_run(self) -> _Run | None:
        """The run that was probed, unless another process or a core has taken its place."""
        with suppress(FlightrecError):
            if self._run and self._host.memory().pid != self._run.pid:
                return None
        return self._run

    def _bare_history(self) -> History | None:
        run = self._current_run()
        if run is None:
            return None
        host = os.uname().nodename if run.local else None
        process = Process(
            run.pid, host, self._host.exe, start_ns=run.began_ns, layout="probes only"
        )
        why = "only the probes' records are here: the program has ended, or has no recorder"
        return EmptyHistory(process, [why])

    def _overlay(self, base: History) -> History:
        run = self._current_run()
        taken = run.taken if run else {}
        origins = {
            name: RecorderInfo(name, "Probes of the debugger", SIZE, base.process, scheme="shared")
            for name in self._names
        }
        tallies = {
            origin: Tally(run.written[name] if run else 0, len(taken.get(name, ())))
            for name, origin in origins.items()
        }
        hits = sorted((hit for hits in taken.values() for hit in hits), key=lambda hit: hit.serial)
        records = sorted(_numbered(base, hits, origins), key=lambda record: record.key)
        return JoinedHistory(base, [listed(records)], tallies) if origins else base


def _numbered(
    base: History, hits: Sequence[_Taken], origins: dict[str, RecorderInfo]
) -> Iterator[Record]:
    """Each hit as N.k: after the program's record N, and after the library's asides on it."""
    if not hits:
        return
    builtin = [recorder for recorder in base.recorders if recorder.builtin]
    orders = [_order_at(base, hit.time_ns) if hit.order is None else hit.order for hit in hits]
    among = Window(builtin, (min(orders), 1), (max(orders), LAST_SUBORDER))
    last = {aside.order: aside.suborder for aside in base.records(among) if aside.suborder}
    newest = base.newest()
    if newest and newest.time_ns is not None:
        origin_ns = newest.time_ns - newest.elapsed_ns
    else:
        origin_ns = base.process.start_ns or hits[0].time_ns
    for order, hit in zip(orders, hits):
        last[order] = last.get(order, 0) + 1
        elapsed = max(hit.time_ns - origin_ns, 0)
        yield Record(
            *(order, last[order], hit.time_ns, elapsed, hit.uncertainty_ns),
            *(origins[hit.recorder], hit.site, hit.thread, hit.args),
        )


def _order_at(base: History, time_ns: int) -> int:
    for stretch in reversed(stretches_of(base)):
        if earlier := [r.order for r in stretch.around(time_ns) if stretch.clock(r) <= time_ns]:
            return earlier[-1]
    return 0


def _string_at(memory: Memory, value: Value) -> Value:
    """Copied now, as `record` would."""
    if isinstance(value, Pointer) and value:
        try:
            text = read_text(memory, value, _STRING_SIZE + 1)
        except UnreadableError:
            return Lost(f"unreadable at {value:#x}")
    elif isinstance(value, str):
        text = value
    else:
        return value
    return CutText(text[:_STRING_SIZE]) if len(text) > _STRING_SIZE else Text(text)
