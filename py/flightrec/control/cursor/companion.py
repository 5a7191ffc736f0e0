"""What a debugger does when the cursor moves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Union

from flightrec.base.values import Blob, Lost
from flightrec.history.model import Record

#: A Pointer is an int too.
Variable = Union[int, float, str]

#: `list` shows this many lines before the cursor's.
LINES_BEFORE = 5


class Companion(ABC):
    """The debugger's side of the cursor."""

    service = "companion"

    #: Stops go unheeded while this is set.
    paused = False

    @property
    def shows_surroundings(self) -> bool:
        """Whether windows show the cursor's neighbours and source, so that no verb needs to."""
        return False

    @abstractmethod
    def on_each_stop(self, action: Callable[[], None]) -> None:
        """From now on call this whenever the program stops: once, however often it is asked."""

    @abstractmethod
    def publish(self, variables: Mapping[str, Variable]) -> None:
        """Set these convenience variables, and drop the others of the last call."""

    @abstractmethod
    def source_path(self, file: str, line: int) -> str | None:
        """Where the debugger finds a source file that the compiler called `file`."""

    @abstractmethod
    def aim_list(self, file: str, path: str, line: int) -> None:
        """Make the next `list` show the source around that line."""


def variables_of(record: Record) -> dict[str, Variable]:
    """A record's convenience variables, without the `$`. What is unknown is left out."""
    known: dict[str, Variable | None] = {
        "fr_order": record.order,
        "fr_suborder": record.suborder,
        "fr_time": record.time_ns,
        "fr_elapsed": record.elapsed_ns / 1e9,
        "fr_thread": record.thread,
        "fr_recorder": record.recorder,
        "fr_message": record.message,
        "fr_file": record.file,
        "fr_line": record.line,
        "fr_argc": len(record.args),
    }
    for number, value in enumerate(record.args, 1):
        if not isinstance(value, Lost):
            known[f"fr_arg{number}"] = value.data.hex() if isinstance(value, Blob) else value
    return {name: value for name, value in known.items() if value is not None}


def text_bytes(text: str) -> bytes:
    """A string as the program had it."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")
