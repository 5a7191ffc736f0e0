"""Processes, recorders, tweaks and sites as JSON values, and back with their types checked.

Addresses at which a live process keeps its settings are left out: a snapshot cannot be changed.
"""

from __future__ import annotations

import base64
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from flightrec.base.shapes import UNSIGNED, Maybe, checked, fits, malformed
from flightrec.history.incidents import Incident, Incidents
from flightrec.history.model import Ancestor, Module, Process, RecorderInfo, Site, Tweak
from flightrec.target import Region

T = TypeVar("T")

_INT = range(-1 << 63, 1 << 64)
_WORD_SIZE = frozenset((4, 8))

#: The shape of each stored field, by its name.
Schema = Mapping[str, object]

PROCESS: Schema = {
    "pid": Maybe(_INT),
    "host": Maybe(str),
    "program": Maybe(str),
    "system": Maybe(str),
    "boot_id": Maybe(str),
    "start_ns": Maybe(_INT),
    "identity": Maybe(_INT),
    "uptime_ns": Maybe(_INT),
    "word_size": _WORD_SIZE,
    "byte_order": frozenset(("little", "big")),
    "layout": str,
    "clock": str,
    "exact_order": bool,
    "ring_file": Maybe(str),
    "parent_ring_file": Maybe(str),
    "fault_thread": Maybe(_INT),
    "fault_signal": Maybe(_INT),
    "fault_address": Maybe(_INT),
    "fault_known": bool,
}
RECORDER: Schema = {
    "name": str,
    "description": str,
    "size": _INT,
    "trace": _INT,
    "scheme": str,
    "builtin": bool,
    "loaded": bool,
}
TWEAK: Schema = {"name": str, "description": str, "value": _INT, "builtin": bool}
SITE: Schema = {
    "format": str,
    "file": Maybe(str),
    "line": Maybe(_INT),
    "function": Maybe(str),
    "mark": str,
    "word_size": _WORD_SIZE,
    "custom_letters": str,
    "long_arguments": _INT,
    "linked": bool,
    "level": _INT,
    "printf_format": Maybe(str),
    "argument_types": str,
    "spells_level": bool,
}
ANCESTOR: Schema = {"identity": _INT, "fork_order": _INT, "pid": _INT}
INCIDENT: Schema = {
    "order": _INT,
    "rule": Maybe(str),
    "began": Maybe(_INT),
    "duration_ns": Maybe(_INT),
}
INCIDENTS: Schema = {
    "directory": str,
    "rules": Maybe(str),
    **dict.fromkeys(("limit", "saved", "too_soon", "no_room", "failed"), _INT),
    "error": Maybe(_INT),
}
MODULE: Schema = {
    "path": str,
    "start": _INT,
    "end": _INT,
    "bias": _INT,
    "build_id": Maybe(str),
    "loaded_order": _INT,
    "unloaded_order": Maybe(_INT),
}
MAPPING: Schema = {"start": _INT, "end": _INT, "writable": bool, "path": str, "file_offset": _INT}

_PROCESS_LISTS = {
    "ancestors": list,
    "modules": list,
    "mappings": list,
    "thread_names": [(UNSIGNED, str)],
    "host_ids": Maybe([(UNSIGNED, UNSIGNED)]),
    "namesakes": Maybe([(UNSIGNED, UNSIGNED)]),
}


def _pack(thing: object, schema: Schema) -> dict[str, Any]:
    return {
        name: bool(getattr(thing, name)) if shape is bool else getattr(thing, name)
        for name, shape in schema.items()
    }


def _unpack(kind: Callable[..., T], stored: Any, schema: Schema, **more: object) -> T:
    """From the fields that we know; one that a later version adds is passed over."""
    checked(stored, dict)
    known = {name: stored[name] for name in schema if name in stored}
    for name, value in known.items():
        if not fits(value, schema[name]):
            raise malformed(f"its {name} is impossible")
    for name in _required_by(kind):
        if name in schema and name not in known:
            raise malformed(f"its {name} is missing")
    return kind(**known, **more)


@cache
def _required_by(kind: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(kind).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def pack_process(process: Process) -> dict[str, Any]:
    return {
        **_pack(process, PROCESS),
        "incident": process.incident and _pack(process.incident, INCIDENT),
        "incidents": process.incidents and _pack(process.incidents, INCIDENTS),
        "ancestors": [_pack(each, ANCESTOR) for each in process.ancestors],
        "modules": [_pack(each, MODULE) for each in process.modules],
        "mappings": [_pack(each, MAPPING) for each in process.mappings],
        "thread_names": list(process.thread_names.items()),
        "host_ids": list(process.host_ids.items()),
        "namesakes": list(process.namesakes.items()),
    }


def unpack_process(stored: Any) -> Process:
    checked(stored, _PROCESS_LISTS)
    cause, counts = stored.get("incident"), stored.get("incidents")
    return _unpack(
        Process,
        {"fault_known": False, **stored},
        PROCESS,
        incident=None if cause is None else _unpack(Incident, cause, INCIDENT),
        incidents=None if counts is None else _unpack(Incidents, counts, INCIDENTS),
        ancestors=tuple(_unpack(Ancestor, each, ANCESTOR) for each in stored["ancestors"]),
        modules=tuple(_unpack(Module, each, MODULE) for each in stored["modules"]),
        mappings=tuple(_unpack(Region, each, MAPPING) for each in stored["mappings"]),
        thread_names=dict(stored["thread_names"]),
        host_ids=dict(stored.get("host_ids") or ()),
        namesakes=dict(stored.get("namesakes") or ()),
    )


def pack_recorder(
    recorder: RecorderInfo, process_number: int, argument_names: Sequence[str]
) -> dict[str, Any]:
    return {
        **_pack(recorder, RECORDER),
        "process": process_number,
        "argument_names": list(argument_names),
    }


def unpack_recorder(stored: Any, processes: Sequence[Process]) -> RecorderInfo:
    checked(stored, {"process": range(len(processes)), "argument_names": [str]})
    process, names = processes[stored["process"]], tuple(stored["argument_names"])
    return _unpack(RecorderInfo, stored, RECORDER, process=process, argument_names=names)


def pack_tweak(tweak: Tweak) -> dict[str, Any]:
    return _pack(tweak, TWEAK)


def unpack_tweak(stored: Any) -> Tweak:
    return _unpack(Tweak, stored, TWEAK)


def pack_site(site: Site) -> list[Any]:
    return list(_pack(site, SITE).values())


def unpack_site(stored: Sequence[Any]) -> Site:
    return _unpack(Site, dict(zip(SITE, stored)), SITE)


def pack_attachments(attachments: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(data).decode() for name, data in attachments.items()}


def unpack_attachments(stored: Any) -> dict[str, bytes]:
    texts = checked(list(checked(stored, dict).values()), [str])
    try:
        return dict(zip(stored, map(base64.b64decode, texts)))
    except ValueError:
        raise malformed("an attachment is not base64") from None
