"""A Pajé trace, for ViTE and pj_dump: the NPTL Trace Tool's picture of threads and locks."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import accumulate
from typing import Any

from flightrec.base.escaping import escape
from flightrec.history.model import Process, Record, thread_of
from flightrec.history.spans import Span, SpanStack
from flightrec.report.analysis.operations import ENDING_A_WAIT, Operation
from flightrec.report.analysis.wakeups import Wakeups
from flightrec.report.exports import Timeline
from flightrec.report.exports._draft import Draft
from flightrec.report.exports._paje_file import (
    DESTROY,
    EVENT,
    POP,
    PUSH,
    SET_STATE,
    SET_VARIABLE,
    PajeFile,
    Place,
)
from flightrec.report.exports._paje_objects import Objects, object_change
from flightrec.report.exports._walk import (
    STILL_WAITING,
    Handler,
    Walk,
    finite_number,
    process_label,
)
from flightrec.report.output.text import level_prefix

_LONGEST_TEXT = 2000


def write(path: str, timeline: Timeline) -> None:
    with closing(Draft()) as draft, open(path, "a", encoding="utf-8") as stream:
        file = PajeFile(
            draft,
            thread_states=timeline.thread_states,
            thread_attributes=timeline.thread_attributes,
        )
        _Paje(file, timeline).run()
        file.write_older(everything=True)
        stream.writelines(text + "\n" for text in draft.texts("\n"))


def _quote(text: str) -> str:
    """Pajé has no escapes, and its readers take an empty field for a quote."""
    return '"' + (text[:_LONGEST_TEXT].replace('"', "'") or " ") + '"'


class _Process:
    def __init__(self, alias: str, objects: Objects, locks_known_from: int) -> None:
        self.alias = alias
        self.locks_known_from = locks_known_from
        #: The threads that were first seen before that.
        self.unrecorded: list[_Thread] = []
        self.objects = objects
        self.wakeups: Wakeups[Place] = Wakeups()
        self.channels: dict[str, str] = {}
        #: Containers for spans that do not nest: the order at which each fell free, and its alias.
        self.rows: list[tuple[int, str]] = []
        #: By pthread_t: the threads that may yet be joined, and those detached before they started.
        self.handles: dict[Any, _Thread] = {}
        self.detached_early: set[Any] = set()


class _Thread:
    def __init__(
        self, first: Record, alias: str, label: str, process: _Process, spans: SpanStack
    ) -> None:
        self.key = first.origin.process, first.thread
        self.alias = alias
        self.label = label
        self.process = process
        self.functions: str | None = None  # the containers that are made when they are needed
        self.attributes: str | None = None
        self.spans = spans
        self.waits_for: object = None
        self.state = ""
        #: The kernel's events tell its state, which lock records could only hint at.
        self.is_watched = False
        self.detached = False
        self.ended = False


class _Paje(Walk[_Thread]):
    clean = staticmethod(escape)
    quote = staticmethod(_quote)

    def __init__(self, file: PajeFile, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._file = file
        self._processes: dict[Process, _Process] = {}
        self._latest_ns = 0
        self._life_changes: dict[str, Callable[[Record, _Thread, str], None]] = {
            "start": self._on_start,
            "detach": self._on_detach,
            "ended": self._on_ended,
            "cancelled": self._on_cancelled,
            "join": self._on_join,
        }

    def stamps(self, times_ns: list[int]) -> list[str]:
        # Between threads, time may lag a little behind order, and going backwards is fatal.
        times_ns[0] = max(times_ns[0], self._latest_ns)
        if times_ns != sorted(times_ns):
            times_ns = list(accumulate(times_ns, max))
        self._latest_ns = times_ns[-1]
        return [f"{time / 1e9:.9f}" for time in times_ns]

    def end_batch(self) -> None:
        self._file.write_older()

    def mark_end(self, stamp: str) -> None:
        for thread in self.threads.values():
            if thread.waits_for is not None:
                self._file.lines.append(f'{EVENT} {stamp} O {thread.alias} "{STILL_WAITING}"')

    def new_thread(self, record: Record, stamp: str) -> _Thread:
        process = self._processes.get(record.origin.process) or self._new_process(record, stamp)
        label = escape(f"{record.thread_name or 'thread'} {record.thread or ''}".rstrip())
        alias = self._file.create(stamp, "T", process.alias, _quote(label))
        thread = _Thread(record, alias, label, process, self.stacks[thread_of(record)])
        thread.is_watched = record.origin.process in self.states.processes
        if thread.is_watched:
            self._set_state(thread, stamp, "unrecorded")
        elif record.order < process.locks_known_from:
            process.unrecorded.append(thread)
        self._resume(thread, record, stamp)
        if record.thread == record.pid:
            self._set_attribute(thread, stamp, detached=False)
        return thread

    def _new_process(self, record: Record, stamp: str) -> _Process:
        source = record.origin.process
        label = f"{process_label(record, self.timeline.merged)} {source.pid or ''}".rstrip()
        alias = self._file.create(stamp, "P", "0", _quote(escape(label)))

        def name_of(record: Record, kind: str, address: int) -> str:
            return _quote(escape(f"{kind} {self.timeline.names.variable(record, address)}"))

        known_from = self.timeline.locks_known_from.get(source, 0)
        self._processes[source] = _Process(alias, Objects(self._file, alias, name_of), known_from)
        return self._processes[source]

    # ---------------------------------------------------------------- records, spans and calls

    def record_handler(self, first: Record) -> Handler:
        file = self._file

        def event(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            file.lines.append(f"{EVENT} {stamp} R {thread.alias} {prefix}{text[1:]}")

        def begin(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            span, suspended = thread.spans.begin(record)
            if suspended:
                self._cut(suspended, stamp)
            self._push(thread, stamp, text)
            span.data = [thread, text, file.place(stamp, "")]

        def end(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            span, suspended = thread.spans.end(record)
            if suspended:
                self._cut(suspended, stamp)
            if span is None:
                event(record, thread, stamp, text)
            elif span.stack:
                self._pop(thread, stamp)
            else:
                self._move_off_thread(span, record, stamp)

        prefix = _quote(escape(f"{first.recorder}: {level_prefix(first.site)}"))[:-1]
        handler = {"": event, ">": begin}.get(first.site.mark, end)
        channels = [
            (index, _quote(escape(f"{first.recorder}.{label}")))
            for index, label in self.channels_of(first)
        ]

        def with_channels(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            handler(record, thread, stamp, text)
            aliases = thread.process.channels
            for index, name in channels:
                if number := finite_number(record.args[index]):
                    if name not in aliases:
                        aliases[name] = file.create(stamp, "H", thread.process.alias, name)
                    file.lines.append(f"{SET_VARIABLE} {stamp} V {aliases[name]} {number}")

        return with_channels if channels else handler

    def _cut(self, spans: Sequence[Span], stamp: str) -> None:
        for span in spans:
            self._pop(span.data[0], stamp)
            span.data.append(self._file.place(stamp, ""))

    def _move_off_thread(self, span: Span, end: Record, stamp: str) -> None:
        """Gives it a row that is free for as long as it lasts."""
        thread, text, pushed, cut = span.data
        rows, lines = thread.process.rows, []
        if free := bisect_left(rows, (span.begin.order, "")):
            _, row = rows.pop(free - 1)
        else:
            name = f'"interleaved spans {len(rows) + 1}"'
            row = self._file.create(pushed.stamp, "C", thread.process.alias, name)
            lines.append(self._file.lines.pop())
        rows.append((end.order, row))
        lines.append(f"{PUSH} {pushed.stamp} F {row} {text}")
        self._file.draft.replace(pushed.page, pushed.position, "\n".join(lines))
        self._file.draft.replace(cut.page, cut.position, "")
        self._file.lines.append(f"{POP} {stamp} F {row}")

    def _push(self, thread: _Thread, stamp: str, text: str) -> None:
        if thread.functions is None:
            name = _quote(f"{thread.label} functions")
            thread.functions = self._file.create(stamp, "C", thread.process.alias, name)
        self._file.lines.append(f"{PUSH} {stamp} F {thread.functions} {text}")

    def _pop(self, thread: _Thread, stamp: str) -> None:
        self._file.lines.append(f"{POP} {stamp} F {thread.functions}")

    # ---------------------------------------------------------------- threads and locks

    def operation_text(self, title: str, caller: str | None) -> str:
        return _quote(title if caller is None else f"{title}, in {caller}")

    def operation_handler(self, first: Record, operation: Operation) -> Handler:
        file, kind = self._file, operation.kind
        waits, may_end_wait = operation.action == "wait", operation.action in ENDING_A_WAIT
        always_follow = waits or kind == "thread"
        change_life = self._life_changes.get(operation.action) if kind == "thread" else None
        change_object = None if kind == "thread" else object_change(operation)

        def handle(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            process = thread.process
            if process.unrecorded and record.order >= process.locks_known_from:
                self._end_unrecorded_time(process, stamp)
            address, wakeups = record.args[0], process.wakeups
            if thread.waits_for is not None and (
                waits or (may_end_wait and thread.waits_for == address)
            ):
                thread.waits_for = None
                self._pop(thread, stamp)
                self._resume(thread, record, stamp)
            file.lines.append(f"{EVENT} {stamp} O {thread.alias} {text}")
            if always_follow or address in wakeups.queues:
                here = file.place(stamp, thread.alias)
                if waker := wakeups.follow(record, operation, here):
                    file.link(waker, here, process.alias, kind)
            if waits:
                thread.waits_for = address
                self._push(thread, stamp, f'"wait for {kind}"')
                if not thread.is_watched:
                    self._set_state(thread, stamp, "blocked")
            if change_object:
                change_object(process.objects, record, kind, stamp)
            elif change_life:
                change_life(record, thread, stamp)

        return handle

    def change_state(self, change: Record, thread: _Thread, stamp: str, state: str) -> None:
        self._set_state(thread, stamp, state)

    def _set_state(self, thread: _Thread, stamp: str, state: str) -> None:
        if self.timeline.thread_states and not thread.ended and state != thread.state:
            self._file.lines.append(f"{SET_STATE} {stamp} S {thread.alias} {state}")
            thread.state = state

    def _resume(self, thread: _Thread, record: Record, stamp: str) -> None:
        known = record.order >= thread.process.locks_known_from
        if not thread.is_watched:
            self._set_state(thread, stamp, "running" if known else "unrecorded")

    def _end_unrecorded_time(self, process: _Process, stamp: str) -> None:
        for thread in process.unrecorded:
            if thread.state == "unrecorded":
                self._set_state(thread, stamp, "running")
        process.unrecorded.clear()

    def _set_attribute(self, thread: _Thread, stamp: str, *, detached: bool) -> None:
        thread.detached = detached
        if self.timeline.thread_attributes:
            if thread.attributes is None:
                name = _quote(f"{thread.label} attributes")
                thread.attributes = self._file.create(stamp, "D", thread.process.alias, name)
            value = "detached" if detached else "joinable"
            self._file.lines.append(f"{SET_STATE} {stamp} A {thread.attributes} {value}")

    def _on_start(self, record: Record, thread: _Thread, stamp: str) -> None:
        process, handle = thread.process, record.args[0]
        thread.ended = False  # its id may have been an ended thread's
        self._resume(thread, record, stamp)
        process.handles[handle] = thread
        detached = record.site.format.endswith("detached") or handle in process.detached_early
        process.detached_early.discard(handle)
        self._set_attribute(thread, stamp, detached=detached)

    def _on_detach(self, record: Record, detacher: _Thread, stamp: str) -> None:
        thread = detacher.process.handles.get(record.args[0])
        if thread is None:
            detacher.process.detached_early.add(record.args[0])
            return
        self._set_attribute(thread, stamp, detached=True)
        if thread.ended:
            self._vanish(thread, record, stamp)

    def _on_ended(self, record: Record, thread: _Thread, stamp: str, state: str = "zombie") -> None:
        process, handle = thread.process, record.args[0]
        if handle in process.detached_early:  # its start has been overwritten
            process.detached_early.remove(handle)
            thread.detached = True
        process.handles[handle] = thread
        self._cut(thread.spans.close_all(), stamp)
        if state == "cancelled" or not thread.detached:
            self._set_state(thread, stamp, state)
        thread.ended = True
        if thread.detached:
            self._vanish(thread, record, stamp)

    def _on_cancelled(self, record: Record, thread: _Thread, stamp: str) -> None:
        self._on_ended(record, thread, stamp, "cancelled")

    def _vanish(self, thread: _Thread, record: Record, stamp: str) -> None:
        """Its container stays, as the destructors of its thread-local data may still record."""
        del thread.process.handles[record.args[0]]
        if thread.state:
            self._file.lines.append(f"{POP} {stamp} S {thread.alias}")
        thread.state = ""
        if thread.attributes:
            self._file.lines.append(f"{POP} {stamp} A {thread.attributes}")

    def _on_join(self, record: Record, joiner: _Thread, stamp: str) -> None:
        thread = joiner.process.handles.get(record.args[0])
        # Before this record was taken, a new thread may have been given the handle.
        if thread is None or not thread.ended or self.threads.get(thread.key) is not thread:
            return
        del joiner.process.handles[record.args[0]], self.threads[thread.key]
        self.gone.add(thread.key)
        for kind, alias in (("C", thread.functions), ("D", thread.attributes), ("T", thread.alias)):
            if alias:
                self._file.lines.append(f"{DESTROY} {stamp} {kind} {alias}")
