"""The history in other tools' formats: one module for each, named as --format has it.

A format's module has `write(path: str, timeline: Timeline) -> None`. A name that starts with an
underscore is no format.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from flightrec.history.model import Process, Record
    from flightrec.report.analysis.naming import AddressNames
    from flightrec.report.analysis.state_changes import StateChanges


class Timeline(NamedTuple):
    """What there is to export. The records can be read once."""

    records: Iterable[Record]
    names: AddressNames
    #: By recorder name. A named numeric argument is a channel.
    argument_names: Mapping[str, Sequence[str]]
    #: The records come from several processes, so only wall-clock times compare.
    merged: bool = False
    #: Before these order numbers lock records were overwritten, so a thread may have been blocked.
    locks_known_from: Mapping[Process, int] = {}
    thread_states: bool = True
    thread_attributes: bool = False
    #: What the kernel's events tell of the threads.
    states: StateChanges | None = None


def format_names() -> tuple[str, ...]:
    files = (os.path.splitext(name) for name in sorted(os.listdir(os.path.dirname(__file__))))
    return tuple(name for name, extension in files if extension == ".py" and name[0] != "_")


def write_export(format_name: str, path: str, timeline: Timeline) -> None:
    import_module(f"{__name__}.{format_name}").write(path, timeline)
