"""Works out what each item of a specification means for a program, before anything is changed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.levels import LEVELS, least_traced_level
from flightrec.base.phrases import abridged
from flightrec.control.tracing import builtins
from flightrec.control.tracing.spec import (
    COMMANDS,
    FILE_COMMANDS,
    Item,
    parse_spec,
)
from flightrec.history.patterns import compile_pattern, near_names, suggestion

_LONGEST_NAMES = 1023


class Action(Enum):
    SET = auto()
    EXPORT = auto()
    COMMAND = auto()
    UNKNOWN = auto()


class Names(NamedTuple):
    """The names that a program has."""

    recorders: Collection[str]
    tweaks: Collection[str]

    @property
    def words(self) -> list[str]:
        """All that an item may begin with."""
        return [*self.recorders, *self.tweaks, *COMMANDS]


class Step(NamedTuple):
    """An item, and the names that it reaches."""

    item: Item
    action: Action
    recorders: frozenset[str] = frozenset()
    tweaks: frozenset[str] = frozenset()

    @property
    def request(self) -> str:
        """The item as the library gets it: names that appear meanwhile cannot change its kind."""
        item = self.item
        value = "" if item.value is None else f"={item.value}"
        if self.action is Action.COMMAND:
            return f"@{item.keyword}{value}"
        if item.keyword in COMMANDS or least_traced_level(item.number):
            word = ".*" if item.keyword == "all" else item.word
            return f"({word}){value or f'={item.number}'}"
        # An older library knows `all` only in small letters.
        return item.text.replace(item.word, "all", 1) if item.keyword == "all" else item.text


def plan(spec: str, names: Names, word_size: int = 8) -> list[Step]:
    """The steps of a specification; a UsageError that names the first malformed item."""
    steps = []
    for item in parse_spec(spec, word_size):
        try:
            steps.append(_step(item, names))
        except UsageError as error:
            raise UsageError(f"in '{abridged(item.text)}': {error}") from None
    return steps


def unknown_name(step: Step, names: Names, way_out: str) -> FlightrecError:
    """The error for a step that reaches nothing."""
    hint = suggestion(step.item.word, names.words)
    what = "recorder" if step.item.number is None else "recorder or tweak"
    where = "" if step.item.text == step.item.word else f"in '{abridged(step.item.text)}': "
    return FlightrecError(f"{where}no {what} matches '{abridged(step.item.word)}': {hint}{way_out}")


def refuse_all_but_exports(steps: Iterable[Step], need: str) -> None:
    """Where nothing can be asked of the library, an export still gives arguments their names."""
    for step in steps:
        if step.action is not Action.EXPORT:
            raise FlightrecError(f"'{step.item.text}' needs {need}")


def _step(item: Item, names: Names) -> Step:
    if "\0" in item.text:
        raise UsageError("a specification cannot hold a NUL")
    if not item.word:
        raise UsageError("a name is missing; a space or a colon ends an item")
    if item.is_command:
        return _command(item)
    if item.wants_level:
        raise UsageError(f"after >= comes a level: one of {', '.join(LEVELS)}")

    pattern = compile_pattern(".*" if item.keyword == "all" else item.word)
    if not pattern.fits_library:
        raise UsageError("the pattern is too large for the program: use smaller counts")
    matches = pattern.fullmatch
    recorders = frozenset(filter(matches, names.recorders))
    tweaks = frozenset(filter(matches, names.tweaks))
    # As in the library, a sweep over recorders leaves settings alone.
    if matches("~") or least_traced_level(item.number):
        tweaks = frozenset()
    elif any(map(matches, builtins.RECORDERS)):
        tweaks = tweaks.difference(builtins.tweak_defaults())

    if item.keyword in COMMANDS and not recorders and (item.number is None or not tweaks):
        return _command(item)
    if item.has_rubbish:
        raise UsageError(
            f"'{abridged(item.value or '')}' is not a whole number, such as 8, 0x8 or 010"
        )
    if item.number is not None:
        return Step(item, Action.SET if recorders or tweaks else Action.UNKNOWN, recorders, tweaks)
    _check_channel_names(item.value or "", is_tweak=bool(tweaks and not recorders))
    return Step(item, Action.EXPORT if recorders else Action.UNKNOWN, recorders)


def _command(item: Item) -> Step:
    if item.keyword not in COMMANDS:
        near = near_names(item.word, COMMANDS)
        hint = f"did you mean @{near[0]}?" if near else f"there are @{', @'.join(COMMANDS)}"
        raise UsageError(f"no such command: {hint}")
    if item.keyword in FILE_COMMANDS and not item.value:
        raise UsageError(f"a file name is missing: write @{item.word}=FILE")
    return Step(item, Action.COMMAND)


def _check_channel_names(value: str, *, is_tweak: bool) -> None:
    if is_tweak:
        raise UsageError(f"a tweak takes a whole number, not '{abridged(value)}'")
    if value.startswith(("+", ".")):
        raise UsageError(f"'{abridged(value)}' is neither a whole number nor names for channels")
    if len(value.encode(errors="surrogateescape")) > _LONGEST_NAMES:
        raise UsageError(f"the names may take at most {_LONGEST_NAMES} bytes")
