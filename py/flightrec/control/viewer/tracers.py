"""The tracers' messages with names in place of their addresses."""

from __future__ import annotations

from collections.abc import Iterable

from flightrec.history.model import Record, RecorderInfo
from flightrec.history.spans import is_function_tracer
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.operations import (
    belongs_to_thread_tracer,
    operation_of,
    traced_caller,
)

_MOST_KEPT = 20_000


def is_tracer(recorder: RecorderInfo) -> bool:
    return is_function_tracer(recorder) or belongs_to_thread_tracer(recorder)


class TracerMessages:
    """A job looks names up, as that reads binaries; the screen takes what is there."""

    def __init__(self) -> None:
        self._known: dict[object, str] = {}

    def of(self, record: Record) -> str:
        known = self._known.get(_identity(record)) if is_tracer(record.origin) else None
        return known or record.message

    def unknown(self, records: Iterable[Record]) -> list[Record]:
        return [r for r in records if is_tracer(r.origin) and _identity(r) not in self._known]

    def look_up(self, record: Record, names: AddressNames) -> str:
        if not is_tracer(record.origin):
            return record.message
        identity = _identity(record)
        if identity not in self._known:
            if len(self._known) > _MOST_KEPT:
                self._known = {}
            self._known[identity] = _named(record, names)
        return self._known[identity]


def _identity(record: Record) -> object:
    """An address means the same until a module is loaded."""
    loaded = sum(each.loaded_order <= record.order for each in record.origin.process.modules)
    return record.pid, loaded, record.site.format, record.args


def _named(record: Record, names: AddressNames) -> str:
    text = record.message
    if function := names.called_function(record):
        return f"{text.partition(' ')[0]} {function}"
    operation, caller = operation_of(record), traced_caller(record)
    if caller:
        text = text.replace(f"from {caller:#x}", f"in {names.function(record, caller)}")
    if operation and operation.action == "start" and isinstance(routine := record.args[-1], int):
        text = text.replace(f"in {routine:#x}", f"in {names.function(record, routine)}")
    if operation and operation.kind != "thread":
        for address in record.args[: 1 + operation.has_mutex]:
            if isinstance(address, int):
                text = text.replace(hex(address), names.variable(record, address))
    return text
