"""Chrome's JSON trace format, which ui.perfetto.dev opens."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from json.encoder import encode_basestring

from flightrec.history.model import Process, Record, thread_of
from flightrec.history.spans import Span, SpanStack, function_of
from flightrec.report.analysis.counters import counter_name
from flightrec.report.analysis.operations import ENDING_A_WAIT, Operation
from flightrec.report.analysis.wakeups import Wakeups
from flightrec.report.exports import Timeline
from flightrec.report.exports._draft import Draft
from flightrec.report.exports._walk import (
    STILL_WAITING,
    Handler,
    Walk,
    finite_number,
    process_label,
)
from flightrec.report.output.json_lines import valid_text

_BEYOND_PIDS = 1 << 22
#: A thread's states overlap its spans, so they get a row of their own, as a thread of another id.
_STATE_ROWS = 1 << 30

#: Where an arrow starts: a thread's fields, and a time.
_Mark = tuple[str, str]


def write(path: str, timeline: Timeline) -> None:
    with closing(Draft()) as draft, open(path, "a", encoding="utf-8") as file:
        _Perfetto(draft, timeline).run()
        file.write('{"displayTimeUnit":"ns","traceEvents":[')
        for index, text in enumerate(draft.texts(",\n")):
            file.write((",\n" if index else "\n") + text)
        file.write("\n]}\n")


def _quote(text: str) -> str:
    # Perfetto 52 rejects the whole file if a string ends in an escaped backslash, or has
    # an escaped surrogate pair.
    quoted = encode_basestring(text)
    return quoted[:-3] + '\\u005c"' if text.endswith("\\") else quoted


def _string(text: str) -> str:
    return _quote(valid_text(text))


class _Thread:
    def __init__(self, pid: int, tid: int, wakeups: Wakeups[_Mark], spans: SpanStack) -> None:
        self.fields = f'"pid":{pid},"tid":{tid}'
        self.state_fields = f'"pid":{pid},"tid":{tid + _STATE_ROWS}'
        self.has_states = False
        self.wakeups = wakeups
        self.spans = spans
        self.waits_for: object = None


class _Perfetto(Walk[_Thread]):
    clean = staticmethod(valid_text)
    quote = staticmethod(_quote)

    def __init__(self, draft: Draft, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._draft = draft
        self._events: list[str] = []
        self._pids: dict[object, int] = {}
        self._wakeups: dict[Process, Wakeups[_Mark]] = {}
        self._arrows = 0
        self._moved = 0

    def stamps(self, times_ns: list[int]) -> list[str]:
        return [f"{time / 1000:.3f}" for time in times_ns]

    def end_batch(self) -> None:
        self._draft.add_page(self._events)
        self._events.clear()

    def mark_end(self, stamp: str) -> None:
        if waiting := [each for each in self.threads.values() if each.waits_for is not None]:
            self._events.append(
                f'{{"ph":"i","s":"p","name":"{STILL_WAITING}",{waiting[0].fields},"ts":{stamp}}}'
            )

    def new_thread(self, record: Record, stamp: str) -> _Thread:
        pid = self._pid_of(record)
        tid = pid if record.thread is None else record.thread + pid - pid % _BEYOND_PIDS
        wakeups = self._wakeups.setdefault(record.origin.process, Wakeups())
        thread = _Thread(pid, tid, wakeups, self.stacks[thread_of(record)])
        self._name("thread_name", thread.fields, record.thread_name or "thread")
        return thread

    def change_state(self, change: Record, thread: _Thread, stamp: str, state: str) -> None:
        if not thread.has_states:
            thread.has_states = True
            name = f"{change.thread_name or 'thread'} {change.thread} state"
            self._name("thread_name", thread.state_fields, name)
        length_ns = change.args[1]
        if isinstance(length_ns, int) and length_ns:
            self._events.append(
                f'{{"ph":"X","name":"{state}","cat":"thread state",{thread.state_fields},'
                f'"ts":{stamp},"dur":{length_ns / 1000:.3f}}}'
            )

    def _pid_of(self, record: Record) -> int:
        key = record.host, record.origin.process.program_name(record.pid), record.pid
        if key not in self._pids:
            pid = record.pid or 1
            while pid in self._pids.values():  # another machine or container has the same
                pid += _BEYOND_PIDS
            self._pids[key] = pid
            self._name("process_name", f'"pid":{pid}', process_label(record, self.timeline.merged))
        return self._pids[key]

    def _name(self, what: str, fields: str, name: str) -> None:
        self._events.append(
            f'{{"ph":"M","name":"{what}",{fields},"args":{{"name":{_string(name)}}}}}'
        )

    # ---------------------------------------------------------------- records, spans and calls

    def record_handler(self, first: Record) -> Handler:
        events, emit, site = self._events, self._events.append, first.site
        category = f'"cat":{_string(first.recorder)}'
        has_place = site.file and function_of(first) is None
        place = f',"at":{_string(f"{site.file}:{site.line}")}' if has_place else ""
        place += f',"level":"{first.level}"' if first.level else ""

        def instant(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            more = self._details(record) if record.suborder or record.extras else ""
            emit(
                f'{{"ph":"i","s":"t","name":{text},{category},{thread.fields},"ts":{stamp},'
                f'"args":{{"order":{record.order}{place}{more}}}}}'
            )

        def begin(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            span, suspended = thread.spans.begin(record)
            if suspended:
                self._cut(suspended, stamp)
            more = self._details(record) if record.extras else ""
            label = f'"name":{text},{category},{thread.fields}'
            event = f'{label},"ts":{stamp},"args":{{"order":{record.order}{place}{more}}}}}'
            span.data = [thread, label, event, (self._draft.pages, len(events))]
            emit('{"ph":"B",' + event)

        def end(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            span, suspended = thread.spans.end(record)
            if suspended:
                self._cut(suspended, stamp)
            if span is None:
                instant(record, thread, stamp, text)
                return
            start = f'{{"ph":"E",{thread.fields}' if span.stack else self._move_off_thread(span)
            emit(f'{start},"ts":{stamp},"args":{{"end":{text},"end_order":{record.order}}}}}')

        handler = {"": instant, ">": begin}.get(site.mark, end)
        channels = [(index, _string(label)) for index, label in self.channels_of(first)]
        if not channels:
            return handler
        track = f'"name":{_string(first.recorder)}'

        def with_channels(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            handler(record, thread, stamp, text)
            samples = [
                f"{label}:{number}"
                for index, label in channels
                if (number := finite_number(record.args[index]))
            ]
            if samples:
                values = ",".join(samples)
                emit(f'{{"ph":"C",{track},{thread.fields},"ts":{stamp},"args":{{{values}}}}}')

        return with_channels

    def _cut(self, spans: Sequence[Span], stamp: str) -> None:
        for span in spans:
            span.data.append((self._draft.pages, len(self._events)))
            fields = span.data[0].fields
            self._events.append(
                f'{{"ph":"E",{fields},"ts":{stamp},"args":{{"end":"not recorded"}}}}'
            )

    def _move_off_thread(self, span: Span) -> str:
        """Begins it again as an asynchronous slice, and returns the start of that one's end."""
        _, label, event, begun_at, cut_at = span.data
        for page, position in (begun_at, cut_at):
            self._draft.replace(page, position, "")
        self._moved += 1
        identity = f'"id2":{{"local":"{self._moved:#x}"}}'
        self._events.append(f'{{"ph":"b",{identity},{event}')
        return f'{{"ph":"e",{identity},{label}'

    def _details(self, record: Record) -> str:
        details = f',"suborder":{record.suborder}' if record.suborder else ""
        if record.extras is None:
            return details
        for counter, value in record.extras.counters:
            details += f',"{counter_name(counter)}":{value}'
        if stack := [self.timeline.names.caller(record, each) for each in record.extras.stack]:
            details += f',"stack":[{",".join(map(_string, stack))}]'
        return details

    # ---------------------------------------------------------------- threads and locks

    def operation_text(self, title: str, caller: str | None) -> str:
        place = "" if caller is None else f'"at":{self.quote(caller)},'
        return f'"name":{self.quote(title)},"args":{{{place}"order":'

    def operation_handler(self, first: Record, operation: Operation) -> Handler:
        emit, category = self._events.append, f'"cat":{_string(first.recorder)}'
        waits, may_end_wait = operation.action == "wait", operation.action in ENDING_A_WAIT
        phase = '"ph":"B"' if waits else '"ph":"i","s":"t"'
        always_follow = waits or operation.kind == "thread"

        def handle(record: Record, thread: _Thread, stamp: str, text: str) -> None:
            if thread.waits_for is not None and (
                waits or (may_end_wait and thread.waits_for == record.args[0])
            ):
                emit(f'{{"ph":"E",{thread.fields},"ts":{stamp}}}')
                thread.waits_for = None
            emit(f'{{{phase},{category},{thread.fields},"ts":{stamp},{text}{record.order}}}}}')
            if waits:
                thread.waits_for = record.args[0]
            if always_follow or record.args[0] in thread.wakeups.queues:
                here = thread.fields, stamp
                if waker := thread.wakeups.follow(record, operation, here):
                    self._arrow(waker, here, operation)

        return handle

    def _arrow(self, start: _Mark, end: _Mark, operation: Operation) -> None:
        self._arrows += 1
        common = f'"cat":"wake-up","name":"{operation.kind}","id":{self._arrows}'
        # Between threads, time may lag a little behind order; an arrow never points backwards.
        if float(start[1]) <= float(end[1]):
            self._events.append(f'{{"ph":"s",{common},{start[0]},"ts":{start[1]}}}')
            self._events.append(f'{{"ph":"f","bp":"e",{common},{end[0]},"ts":{end[1]}}}')
