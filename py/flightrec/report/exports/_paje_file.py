"""The syntax and the types of a Pajé trace."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from flightrec.report.exports._draft import Draft

_EVENTS = {
    "DefineContainerType": "Alias Type Name",
    "DefineStateType": "Alias Type Name",
    "DefineEventType": "Alias Type Name",
    "DefineVariableType": "Alias Type Name Color",
    "DefineLinkType": "Alias Type StartContainerType EndContainerType Name",
    "DefineEntityValue": "Alias Type Name Color",
    "CreateContainer": "Time Alias Type Container Name",
    "DestroyContainer": "Time Type Name",
    "SetState": "Time Type Container Value",
    "PushState": "Time Type Container Value",
    "PopState": "Time Type Container",
    "NewEvent": "Time Type Container Value",
    "SetVariable": "Time Type Container Value",
    "StartLink": "Time Type Container StartContainer Value Key",
    "EndLink": "Time Type Container EndContainer Value Key",
}
(
    _CONTAINER_TYPE, _STATE_TYPE, _EVENT_TYPE, _VARIABLE_TYPE, _LINK_TYPE, _VALUE,
    CREATE, DESTROY, SET_STATE, PUSH, POP, EVENT, SET_VARIABLE, _START_LINK, _END_LINK,
) = map(str, range(len(_EVENTS)))  # fmt: skip

#: By the thread tracer's word: the container type's name, and the colour of a wait for one.
OBJECTS = {
    "mutex": ("Mutex", "0.9 0.3 0.2"),
    "rwlock": ("Read-write lock", "0.9 0.55 0.1"),
    "condition": ("Condition variable", "0.3 0.5 0.9"),
    "barrier": ("Barrier", "0.65 0.4 0.85"),
    "semaphore": ("Semaphore", "0.2 0.7 0.7"),
}
_THREAD_STATES = {
    "running": "0.3 0.75 0.3",
    "blocked": "0.85 0.15 0.15",
    "preempted": "0.95 0.55 0.1",
    "cancelled": "0.9 0.8 0.2",
    "zombie": "0.45 0.45 0.45",
    "unrecorded": "0.8 0.8 0.8",
}
_ATTRIBUTES = {"joinable": "0.5 0.7 0.95", "detached": "0.95 0.7 0.5"}
_HELD_BATCHES = 32


class Place(NamedTuple):
    """A line that has been added, where a link may yet start, or that may be replaced."""

    lines: list[str]
    page: int
    position: int
    stamp: str
    container: str


class PajeFile:
    """Holds its last lines back: a link is written when its end is known, but must be in order."""

    def __init__(self, draft: Draft, *, thread_states: bool, thread_attributes: bool) -> None:
        self.draft = draft
        self._held: deque[list[str]] = deque()
        self._aliases = 0
        self.lines: list[str] = []
        for number, (name, fields) in enumerate(_EVENTS.items()):
            self.lines.append(f"%EventDef Paje{name} {number}")
            self.lines += [f"% {field} {_field_type(name, field)}" for field in fields.split()]
            self.lines.append("%EndEventDef")
        self._define_threads(thread_states, thread_attributes)
        self._define_objects()

    def _define_threads(self, states: bool, attributes: bool) -> None:
        self.lines += [
            f"{_CONTAINER_TYPE} P 0 Process",
            f"{_CONTAINER_TYPE} T P Thread",
            f'{_CONTAINER_TYPE} C P "Thread functions"',
            f"{_EVENT_TYPE} R T Record",
            f"{_EVENT_TYPE} O T Operation",
            f"{_LINK_TYPE} W P T T Wake-up",
        ]
        waits = {f"wait for {kind}": colour for kind, (_, colour) in OBJECTS.items()}
        self._define_state("F", "C", "Function", {**waits, "wait for thread": "0.6 0.5 0.3"})
        if states:
            self._define_state("S", "T", "Thread state", _THREAD_STATES)
        if attributes:
            self.lines.append(f'{_CONTAINER_TYPE} D P "Thread attributes"')
            self._define_state("A", "D", "Thread attribute", _ATTRIBUTES)

    def _define_objects(self) -> None:
        for kind, (name, colour) in OBJECTS.items():
            self.lines.append(f'{_CONTAINER_TYPE} {kind} P "{name}"')
            states = {"free": "0.85 0.92 0.85", "taken": colour}
            self._define_state(f"{kind}.s", kind, f"{name} state", states)
            self.lines.append(f'{_VARIABLE_TYPE} {kind}.w {kind} "{name} waiters" "{colour}"')
        self.lines += [
            f'{_VARIABLE_TYPE} semaphore.v semaphore "Semaphore value" "0.1 0.4 0.4"',
            f"{_CONTAINER_TYPE} H P Channel",
            f'{_VARIABLE_TYPE} V H "Channel value" "0.2 0.4 0.8"',
        ]

    def _define_state(self, alias: str, container: str, name: str, values: dict[str, str]) -> None:
        self.lines.append(f'{_STATE_TYPE} {alias} {container} "{name}"')
        self.lines += [f'{_VALUE} "{v}" {alias} "{v}" "{colour}"' for v, colour in values.items()]

    def create(self, stamp: str, kind: str, parent: str, quoted_name: str) -> str:
        """A new container's alias."""
        self._aliases += 1
        self.lines.append(f"{CREATE} {stamp} c{self._aliases} {kind} {parent} {quoted_name}")
        return f"c{self._aliases}"

    def place(self, stamp: str, container: str) -> Place:
        return Place(
            self.lines, self.draft.pages + len(self._held), len(self.lines) - 1, stamp, container
        )

    def link(self, start: Place, end: Place, process: str, value: str) -> None:
        if not start.lines:  # written long ago; half a link would be fatal
            return
        self._aliases += 1
        rest = f"{value} k{self._aliases}"
        start.lines[start.position] += (
            f"\n{_START_LINK} {start.stamp} W {process} {start.container} {rest}"
        )
        self.lines.append(f"{_END_LINK} {end.stamp} W {process} {end.container} {rest}")

    def write_older(self, *, everything: bool = False) -> None:
        self._held.append(self.lines)
        self.lines = []
        while len(self._held) > (0 if everything else _HELD_BATCHES):
            lines = self._held.popleft()
            self.draft.add_page(lines)
            lines.clear()


def _field_type(event: str, field: str) -> str:
    if (event, field) == ("SetVariable", "Value"):
        return "double"
    return {"Time": "date", "Color": "color"}.get(field, "string")
