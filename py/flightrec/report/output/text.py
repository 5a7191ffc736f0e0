"""A record as one line of text. native/print/line.c makes the same line in the program."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache

from flightrec.base.escaping import escape
from flightrec.base.printf.spec import Field
from flightrec.history.base import History
from flightrec.history.model import Process, Record

NANOSECONDS = 1_000_000_000
#: Tweaks come from the target, so wider columns count as this.
MAX_COLUMN = 4096
#: The value of `recorder_abstime` that adds the date to the time of day.
WITH_DATE = 2

_WIDEST_LABEL = 40
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class LineStyle:
    """`[label ][file:line:][function:][ORDER TIME SECONDS] [{thread} ][indent]NAME: message`.

    The label is `HOST PROGRAM.PID`. The other numbers are the display tweaks of the same names.
    """

    location: int = 0
    function: int = 0
    order: bool = True
    abstime: int = 0
    reltime: bool = True
    decimals: int = 6
    indent: int = 20
    threads: bool = False
    zone: tzinfo = timezone.utc
    #: In a timeline of several processes, the width of each line's label.
    label: int = 0

    @classmethod
    def of(
        cls,
        history: History,
        *,
        location: bool = False,
        function: bool = False,
        threads: bool = False,
        abstime: bool = False,
        zone: tzinfo | None = None,
    ) -> LineStyle:
        """The target's own style, and the fields that the flags add. `zone` is for `abstime`."""
        decimals = history.tweak(
            "recorder_time_precision", 6 if history.process.word_size > 4 else 3
        )
        return cls(
            location=history.tweak("recorder_location", 0) or int(location),
            function=history.tweak("recorder_function", 0) or int(function),
            order=bool(history.tweak("recorder_order", 1)),
            abstime=WITH_DATE if abstime else history.tweak("recorder_abstime", 0),
            reltime=bool(history.tweak("recorder_reltime", 1)),
            decimals=min(max(decimals, 0), 9),
            indent=history.tweak("recorder_indent", 20),
            threads=threads,
            zone=zone if abstime and zone else timezone.utc,
            label=_label_width(history),
        )

    @cached_property
    def is_plain(self) -> bool:
        """Whether everything but `decimals` has its default."""
        return self == LineStyle(decimals=self.decimals)

    def line(self, record: Record) -> str:
        """The record's line, escaped, with no newline."""
        if self.is_plain:
            head = f"[{record.number} {seconds(record.elapsed_ns, self.decimals)}] "
        else:
            head = self._source(record) + self._stamp(record) + self._thread(record)
            if self.label:
                head = f"{process_label(record.origin.process, record.pid):{self.label}} {head}"
        if record.depth:
            head += indentation(record.depth, self.indent)
        return escape(f"{head}{record.origin.name}: {record.message}")

    def _source(self, record: Record) -> str:
        site, text = record.site, ""
        if self.location:
            text += _column(f"{site.file or '?'}:{site.line or 0}:", self.location)
        if self.function:
            text += _column(site.function or "?", self.function) + ":"
        return text

    def _stamp(self, record: Record) -> str:
        fields = []
        if self.order:
            fields.append(record.number)
        if self.abstime:
            fields.append("?" if record.time_ns is None else self._wall_time(record.time_ns))
        if self.reltime:
            fields.append(seconds(record.elapsed_ns, self.decimals))
        return f"[{' '.join(fields)}] " if fields else ""

    def _wall_time(self, time_ns: int) -> str:
        whole, nanoseconds = divmod(time_ns, NANOSECONDS)
        date, time, offset = _calendar(whole, self.zone)
        time += seconds(nanoseconds, self.decimals)[1:]
        return f"{date}T{time}{offset}" if self.abstime == WITH_DATE else time

    def _thread(self, record: Record) -> str:
        if not self.threads:
            return ""
        number, name = "?" if record.thread is None else record.thread, record.thread_name
        return f"{{{number} {name}}} " if name else f"{{{number}}} "


@lru_cache(maxsize=4096)
def process_label(process: Process, pid: int | None) -> str:
    return f"{process.host or '?'} {process.program_name(pid) or '?'}.{pid or '?'}"


def _label_width(history: History) -> int:
    if not history.merged:
        return 0
    processes = {history.process, *(recorder.process for recorder in history.recorders)}
    return min(max(len(process_label(each, each.pid)) for each in processes), _WIDEST_LABEL)


def seconds(nanoseconds: int, decimals: int) -> str:
    """Truncated, so that a time is never shown as later than it was."""
    if nanoseconds < 0:
        return "-" + seconds(-nanoseconds, decimals)
    digits = str(nanoseconds).zfill(10)
    return f"{digits[:-9]}.{digits[-9:][:decimals]}" if decimals else digits[:-9]


def indentation(depth: int, modulus: int) -> str:
    if modulus <= 0:
        return ""
    laps, spaces = divmod(depth, modulus)
    return (f"({laps})" if laps else "") + " " * min(spaces, MAX_COLUMN)


def _column(text: str, width: int) -> str:
    return Field("-" * (width < 0), min(abs(width), MAX_COLUMN), None).pad(text)


@lru_cache(maxsize=16)
def _calendar(whole_seconds: int, zone: tzinfo) -> tuple[str, str, str]:
    try:
        text = (_EPOCH + timedelta(seconds=whole_seconds)).astimezone(zone).isoformat()
    except OverflowError:
        return "?", "?", ""
    return text[:10], text[11:19], text[19:].replace("+00:00", "Z")
