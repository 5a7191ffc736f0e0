"""Records as lines of text. native/print/line.c makes the same lines in the program.

`LineStyle.line` defines a line. `LineStyle.text` gives the lines of a whole round, and in the
default style takes a shortcut to the same result.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from functools import cached_property, lru_cache

from flightrec.base.escaping import escape
from flightrec.base.levels import level_name
from flightrec.base.printf.spec import Field
from flightrec.base.times.units import EPOCH, SECOND
from flightrec.history.base import History
from flightrec.history.batches import Batch, Column, Round
from flightrec.history.model import TEXT_LOG, Process, Record, Site

#: Tweaks come from the target, so wider columns count as this.
MAX_COLUMN = 4096
#: The value of `recorder_abstime` that adds the date to the time of day.
WITH_DATE = 2

_WIDEST_LABEL = 40
#: A template for fewer lines than this costs more than it saves.
_LEAST_BATCH = 4
#: Python pads with zeros slowly. So a template's decimals get a leading 1, and this, which no
#: escaped text holds, becomes the point at the end.
_POINT = "\x001"


@dataclass(frozen=True)
class LineStyle:
    """`[label ][file:line:][function:][ORDER TIME SECONDS] [{thread} ][indent]NAME: message`.

    A record that has a level has that and a colon before its message.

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

    def line(self, record: Record) -> str:
        """The record's line, escaped, with no newline."""
        site, head = record.site, ""
        if self.label:
            head += f"{process_label(record.origin.process, record.pid):{self.label}} "
        if self.location:
            head += _column(f"{site.file or '?'}:{site.line or 0}:", self.location)
        if self.function:
            head += _column(site.function or "?", self.function) + ":"
        head += self._stamp(record)
        if self.threads:
            head += _thread(record)
        if record.depth:
            head += indentation(record.depth, self.indent)
        return escape(f"{head}{record.origin.name}: {level_prefix(site)}{record.message}")

    def text(self, taken: Round) -> str:
        """Each record's `line` and a newline."""
        if self._is_default and taken.count >= _LEAST_BATCH * len(taken.batches):
            return "".join(taken.in_order(self._default_lines)).replace(_POINT, ".")
        return "\n".join([*map(self.line, taken.records()), ""])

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
        whole, nanoseconds = divmod(time_ns, SECOND)
        date, time, offset = _calendar(whole, self.zone)
        time += seconds(nanoseconds, self.decimals)[1:]
        return f"{date}T{time}{offset}" if self.abstime == WITH_DATE else time

    @cached_property
    def _is_default(self) -> bool:
        return self == LineStyle(decimals=self.decimals)

    def _default_lines(self, batch: Batch) -> Iterator[str]:
        """The shortcut: a whole batch goes through one template."""
        template = "[%d"
        columns: list[Column] = [batch.orders]
        if suborders := batch.suborders:
            template += "%s"
            columns.append([f".{each}" if each else "" for each in suborders])
        elapsed, parts = _elapsed_template(batch, self.decimals)
        template += f" {elapsed}] "
        columns += parts
        if depths := batch.unless_zero("depth"):
            template += "%s"
            indents = {depth: indentation(depth, self.indent) for depth in set(depths)}
            columns.append(list(map(indents.__getitem__, depths)))
        message, values = batch.template(escape)
        template += f"{escape(batch.origin.name).replace('%', '%%')}: "
        template += f"{level_prefix(batch.site)}{message}\n"
        return map(template.__mod__, zip(*columns, *values))


def _elapsed_template(batch: Batch, decimals: int) -> tuple[str, list[Column]]:
    unit, per_second = 10 ** (9 - decimals), 10**decimals
    first, last = (each // SECOND for each in batch.elapsed_range())
    if first < 0 or not decimals:
        return "%s", [[seconds(each, decimals) for each in batch.elapsed_ns]]
    if first == last:
        return f"{first}{_POINT[0]}%d", [batch.elapsed_in(unit, (1 - first) * per_second)]
    counts = batch.elapsed_in(unit, 0)
    wholes = [count // per_second for count in counts]
    return f"%d{_POINT[0]}%d", [wholes, [count % per_second + per_second for count in counts]]


def level_prefix(site: Site) -> str:
    name = level_name(site.level)
    return f"{name}: " if name and not site.spells_level else ""


def _thread(record: Record) -> str:
    number, name = "?" if record.thread is None else record.thread, record.thread_name
    return f"{{{number} {name}}} " if name else f"{{{number}}} "


@lru_cache(maxsize=4096)
def process_label(process: Process, pid: int | None) -> str:
    if process.layout == TEXT_LOG:
        return "/".join((process.program or "").split("/")[-2:])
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
        text = (EPOCH + timedelta(seconds=whole_seconds)).astimezone(zone).isoformat()
    except OverflowError:
        return "?", "?", ""
    return text[:10], text[11:19], text[19:].replace("+00:00", "Z")
