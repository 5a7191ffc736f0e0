"""Records as strict JSON, one object a line, in ASCII so that no terminal acts on it."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from json.encoder import encode_basestring_ascii
from typing import Any, NamedTuple

from flightrec.history.model import Record
from flightrec.values import Blob, Lost, Pointer, Value

Names = Mapping[str, Sequence[str]]

_BILLION = 1_000_000_000
_NO_NAMES: Names = {}
_INTEGER = frozenset({int})


def record_object(record: Record, names: Names = _NO_NAMES) -> dict[str, Any]:
    """A record as plain values. `names` holds argument names by recorder name."""
    args = [plain_value(value) for value in record.args]
    labels = names.get(record.recorder, record.origin.argument_names)
    return {
        "order": record.order,
        "time": None if record.time_ns is None else rfc3339(record.time_ns),
        "elapsed": record.elapsed_ns / _BILLION,
        "recorder": valid_text(record.recorder),
        "suborder": record.suborder,
        "uncertainty_ns": record.uncertainty_ns,
        "host": record.host and valid_text(record.host),
        "fields": {valid_text(label): value for label, value in zip(labels, args) if label},
        "pid": record.pid,
        "thread": record.thread,
        "file": record.file and valid_text(record.file),
        "line": record.line,
        "function": record.function and valid_text(record.function),
        "format": valid_text(record.format),
        "args": args,
        "message": valid_text(record.message),
    }


def record_lines(records: Iterable[Record], names: Names = _NO_NAMES) -> Iterator[str]:
    """The lines of `record_object`, several times sooner."""
    for record, site, moment, elapsed, pid, fields, args in encoded_parts(records, names, _site):
        uncertainty, thread = record.uncertainty_ns, record.thread
        moment = f'"{moment}"' if moment else "null"
        yield (
            f'{{"order": {record.order}, "time": {moment}, "elapsed": {elapsed}, '
            f'"recorder": {site.recorder}, "suborder": {record.suborder}, '
            f'"uncertainty_ns": {"null" if uncertainty is None else uncertainty}, '
            f'"host": {site.host}, "fields": {fields}, "pid": {"null" if pid is None else pid}, '
            f'"thread": {"null" if thread is None else thread}, {site.place}, "args": {args}, '
            f'"message": {encode_basestring_ascii(valid_text(record.message))}}}\n'
        )


class SiteText(NamedTuple):
    """What all records of one site and recorder share, encoded once."""

    recorder: str
    host: str
    place: str  # file, line, function and format


def _site(record: Record) -> SiteText:
    whole = record_object(record)
    place = json.dumps({key: whole[key] for key in ("file", "line", "function", "format")})[1:-1]
    return SiteText(json.dumps(whole["recorder"]), json.dumps(whole["host"]), place)


def encoded_parts(
    records: Iterable[Record], names: Names, site_text: Callable[[Record], SiteText]
) -> Iterator[tuple[Record, SiteText, str, str, int | None, str, str]]:
    """Each record with its site, time (or ""), seconds, pid, and `fields` and `args` as JSON.

    JSON and CSV spend their time in this loop, so the usual case calls no Python function.
    """
    by_site: dict[object, tuple[SiteText, list[str]]] = {}
    second, date = "", ""
    for record in records:
        order, _, time_ns, elapsed_ns, _, origin, site, thread, values = record[:9]
        known = by_site.get((origin, site))
        if known is None:
            known = by_site[origin, site] = site_text(record), _keys(record, names)
        digits = str(time_ns)
        if time_ns is None or time_ns < _BILLION:
            moment = "" if time_ns is None else rfc3339(time_ns)
        else:
            if digits[:-9] != second:
                second, date = digits[:-9], _whole_second(time_ns // _BILLION)
            moment = f"{date}.{digits[-9:]}Z"
        digits = str(elapsed_ns).zfill(10 if elapsed_ns >= 0 else 11)
        if _INTEGER.issuperset(map(type, values)):
            args = str(list(values))
        else:
            args = f"[{', '.join(map(encoded, values))}]"
        process = origin.process
        pid = process.pid_at(order, thread) if process.ancestors else process.pid
        fields = _fields(known[1], values) if known[1] else "{}"
        yield record, known[0], moment, f"{digits[:-9]}.{digits[-9:]}", pid, fields, args


def _keys(record: Record, names: Names) -> list[str]:
    """The encoded names of a record's arguments; "" for one that has none."""
    labels = names.get(record.recorder, record.origin.argument_names)
    return [label and json.dumps(valid_text(label)) for label in labels]


def _fields(keys: Sequence[str], values: Sequence[Value]) -> str:
    pairs = [f"{key}: {encoded(value)}" for key, value in zip(keys, values) if key]
    return f"{{{', '.join(pairs)}}}"


def encoded(value: Value) -> str:
    if type(value) is int:
        return str(value)
    plain = plain_value(value)
    if isinstance(plain, str):
        return encode_basestring_ascii(plain)
    return "null" if plain is None else repr(plain)


def plain_value(value: Value) -> int | float | str | None:
    """An argument as JSON has it."""
    if isinstance(value, str):
        return valid_text(str(value))
    if isinstance(value, Pointer):
        return hex(value)
    if isinstance(value, Blob):
        return value.data.hex()
    if isinstance(value, Lost):
        return None
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    return int(value)


def json_line(value: object) -> str:
    """Any plain values as one strict line, for reports such as `list` and `status`."""
    return json.dumps(_strict(value), allow_nan=False) + "\n"


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {_strict(key): _strict(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return valid_text(value) if isinstance(value, str) else value


def valid_text(text: str) -> str:
    """The text with U+FFFD for what was not UTF-8."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:  # a surrogate that stands for no byte, as %lc can make
        return "".join("\ufffd" if "\ud800" <= char <= "\udfff" else char for char in text)


def rfc3339(time_ns: int) -> str:
    return f"{_whole_second(time_ns // _BILLION)}.{time_ns % _BILLION:09d}Z"


def _whole_second(epoch_seconds: int) -> str:
    # Damaged memory can hold any time; RFC 3339 has four digits for the year.
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(min(max(epoch_seconds, 0), 253402300799)))
