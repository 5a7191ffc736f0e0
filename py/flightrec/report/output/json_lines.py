"""Records as strict JSON, one object a line, in ASCII so that no terminal acts on it."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from flightrec.base.times.units import SECOND
from flightrec.base.values import Blob, Lost, Pointer, Value
from flightrec.history.model import Record

#: A report, or a part of one, as JSON has it.
Plain = dict[str, Any]
Names = Mapping[str, Sequence[str]]

_NO_NAMES: Names = {}


def record_object(record: Record, names: Names = _NO_NAMES) -> Plain:
    """A record as plain values. `names` holds argument names by recorder name."""
    args = [plain_value(value) for value in record.args]
    namesake = record.origin.process.namesakes.get(record.pid or 0)
    labels = names.get(record.recorder, record.origin.argument_names)
    return {
        "order": record.order,
        "time": None if record.time_ns is None else rfc3339(record.time_ns),
        "elapsed": record.elapsed_ns / SECOND,
        "recorder": valid_text(record.recorder),
        "suborder": record.suborder,
        "uncertainty_ns": record.uncertainty_ns,
        "host": record.host and valid_text(record.host),
        "fields": {valid_text(label): value for label, value in zip(labels, args) if label},
        "pid": record.pid,
        **({"namesake": namesake} if namesake else {}),
        "thread": record.thread,
        "file": record.file and valid_text(record.file),
        "line": record.line,
        "function": record.function and valid_text(record.function),
        "format": valid_text(record.format),
        "args": args,
        "message": valid_text(record.message),
        "level": record.level,
    }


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
    return f"{whole_second(time_ns // SECOND)}.{time_ns % SECOND:09d}Z"


@lru_cache(maxsize=16)
def whole_second(epoch_seconds: int) -> str:
    # Damaged memory can hold any time; RFC 3339 has four digits for the year.
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(min(max(epoch_seconds, 0), 253402300799)))
