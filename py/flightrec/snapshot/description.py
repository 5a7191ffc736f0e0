"""Processes, recorders, tweaks and sites as JSON values, and back with their types checked.

Addresses at which a live process keeps its settings are left out: a snapshot cannot be changed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from flightrec.history.model import Ancestor, Module, Process, RecorderInfo, Site, Tweak
from flightrec.memory import Region

_INT, _STR, _BOOL = (int,), (str,), (bool,)
_INT_OR_NONE, _STR_OR_NONE = (int, type(None)), (str, type(None))

#: The types that each stored field may have, by its name.
Schema = Mapping[str, tuple[type, ...]]

PROCESS: Schema = {
    "pid": _INT_OR_NONE,
    "host": _STR_OR_NONE,
    "program": _STR_OR_NONE,
    "system": _STR_OR_NONE,
    "boot_id": _STR_OR_NONE,
    "start_ns": _INT_OR_NONE,
    "identity": _INT_OR_NONE,
    "word_size": _INT,
    "byte_order": _STR,
    "layout": _STR,
    "clock": _STR,
    "exact_order": _BOOL,
    "ring_file": _STR_OR_NONE,
    "parent_ring_file": _STR_OR_NONE,
    "fault_thread": _INT_OR_NONE,
    "fault_signal": _INT_OR_NONE,
    "fault_address": _INT_OR_NONE,
}
RECORDER: Schema = {
    "name": _STR,
    "description": _STR,
    "size": _INT,
    "trace": _INT,
    "scheme": _STR,
    "builtin": _BOOL,
    "loaded": _BOOL,
}
TWEAK: Schema = {"name": _STR, "description": _STR, "value": _INT, "builtin": _BOOL}
SITE: Schema = {
    "format": _STR,
    "file": _STR_OR_NONE,
    "line": _INT_OR_NONE,
    "function": _STR_OR_NONE,
    "mark": _STR,
    "word_size": _INT,
    "custom_letters": _STR,
}
ANCESTOR: Schema = {"identity": _INT, "fork_order": _INT, "pid": _INT}
MODULE: Schema = {
    "path": _STR,
    "start": _INT,
    "end": _INT,
    "bias": _INT,
    "build_id": _STR_OR_NONE,
    "loaded_order": _INT,
    "unloaded_order": _INT_OR_NONE,
}
MAPPING: Schema = {"start": _INT, "end": _INT, "writable": _BOOL, "path": _STR, "file_offset": _INT}


def _pack(thing: object, schema: Schema) -> dict[str, Any]:
    return {
        name: bool(getattr(thing, name)) if types is _BOOL else getattr(thing, name)
        for name, types in schema.items()
    }


def _unpack(stored: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """The fields that we know; one that a later version adds is passed over."""
    known = {name: stored[name] for name in schema if name in stored}
    for name, value in known.items():
        if type(value) not in schema[name] or (name == "word_size" and value not in (4, 8)):
            raise TypeError(f"its {name} is of the wrong type")
    return known


def pack_process(process: Process) -> dict[str, Any]:
    return {
        **_pack(process, PROCESS),
        "ancestors": [_pack(each, ANCESTOR) for each in process.ancestors],
        "modules": [_pack(each, MODULE) for each in process.modules],
        "mappings": [_pack(each, MAPPING) for each in process.mappings],
        "thread_names": list(process.thread_names.items()),
    }


def unpack_process(stored: Mapping[str, Any]) -> Process:
    return Process(
        **_unpack(stored, PROCESS),
        ancestors=tuple(Ancestor(**_unpack(each, ANCESTOR)) for each in stored["ancestors"]),
        modules=tuple(Module(**_unpack(each, MODULE)) for each in stored["modules"]),
        mappings=tuple(Region(**_unpack(each, MAPPING)) for each in stored["mappings"]),
        thread_names={int(thread): str(name) for thread, name in stored["thread_names"]},
    )


def pack_recorder(
    recorder: RecorderInfo, process_number: int, argument_names: Sequence[str]
) -> dict[str, Any]:
    return {
        **_pack(recorder, RECORDER),
        "process": process_number,
        "argument_names": list(argument_names),
    }


def unpack_recorder(stored: Mapping[str, Any], processes: Sequence[Process]) -> RecorderInfo:
    return RecorderInfo(
        **_unpack(stored, RECORDER),
        process=processes[stored["process"]],
        argument_names=tuple(map(str, stored["argument_names"])),
    )


def pack_tweak(tweak: Tweak) -> dict[str, Any]:
    return _pack(tweak, TWEAK)


def unpack_tweak(stored: Mapping[str, Any]) -> Tweak:
    return Tweak(**_unpack(stored, TWEAK))


def pack_site(site: Site) -> list[Any]:
    return list(_pack(site, SITE).values())


def unpack_site(stored: Sequence[Any]) -> Site:
    return Site(**_unpack(dict(zip(SITE, stored)), SITE))
