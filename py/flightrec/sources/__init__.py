"""Opens a SOURCE: a file or directory, told apart by content, a process id, or `last[:PROGRAM]`.

Each kind is one module here, with `recognises(path, head)`, where `head` is a file's first bytes
or b"" for a directory, and with `open_history(path, options)`, `open_memory(path, options)` or
both. They only open it: `target` and `stores` read the formats, and nothing later is used.
The module `open_process` gets the process id as its path.
"""

from __future__ import annotations

import os
import stat
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from flightrec.base.errors import FlightrecError
from flightrec.base.permissions import cannot_read
from flightrec.stores.logs.hints import LogHints

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.target import Memory, Progress

_HEAD_SIZE = 4096
_KINDS = "give a core, a snapshot, a ring file, a spool directory, a log or a process id"


class Options(NamedTuple):
    """Where the binaries are, whom to tell of long work, and what logs leave out."""

    exe: str | None = None
    sysroot: str | None = None
    progress: Progress | None = None
    logs: LogHints = LogHints()


class Source:
    """A SOURCE whose kind is known. Its memory is opened once, and its history at each call."""

    def __init__(self, text: str, options: Options) -> None:
        #: What to tell the user about the choice of file, if `text` left one.
        self.notes: list[str] = []
        self.path = file_meant(text, self.notes)
        self._options = options
        self._kind = _kind_of(self.path)
        self._memory: Memory | None = None

    def memory(self) -> Memory:
        if not hasattr(self._kind, "open_memory"):
            raise FlightrecError(f"{self.path} holds only records: this needs a process or a core")
        if self._memory is None:
            self._memory = self._kind.open_memory(self.path, self._options)
        return self._memory

    def history(self) -> History:
        if hasattr(self._kind, "open_history"):
            history: History = self._kind.open_history(self.path, self._options)
            return history
        from flightrec.stores.layout import read_history

        return read_history(self.memory())

    def close(self) -> None:
        if self._memory is not None:
            self._memory.close()
            self._memory = None


def open_source(
    text: str, exe: str | None = None, sysroot: str | None = None, logs: LogHints | None = None
) -> History:
    """The history of a SOURCE. Close it when done."""
    source = Source(text, Options(exe, sysroot, logs=logs or LogHints()))
    try:
        history = source.history()
    except BaseException:
        source.close()
        raise
    history.notes[:0] = source.notes
    return history


def file_meant(text: str, notes: list[str]) -> str:
    """`text` itself, unless it is `last` or `last:PROGRAM`."""
    word, _, program = text.partition(":")
    if word != "last" or os.path.lexists(text):
        return text
    from flightrec.target.crashes import newest_core

    path = newest_core(program, notes.append)
    notes.insert(0, f"{text} is {path}")
    return path


def is_process_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and not os.path.lexists(text)


def is_log(path: str) -> bool:
    try:
        return _kind_of(path).__name__.endswith(".open_text_log")
    except FlightrecError:
        return False


def _kind_of(path: str) -> ModuleType:
    if is_process_id(path):
        return import_module(f"{__name__}.open_process")
    head = _head_of(path)
    files = os.listdir(os.path.dirname(__file__))
    for file in sorted(files, key=lambda file: (file == "open_text_log.py", file)):
        if file.endswith(".py") and file[0].isalpha() and file != "open_process.py":
            kind = import_module(f"{__name__}.{file[:-3]}")
            if kind.recognises(path, head):
                return kind
    from flightrec.target import elf

    if os.path.isdir(path):
        raise FlightrecError(f"{path} is a directory with no records in it: {_KINDS}")
    if head.startswith(elf.MAGIC):
        raise FlightrecError(f"{path} is a binary, not a core: give its core or its process id")
    raise FlightrecError(f"{path} is not a core or anything else that holds records: {_KINDS}")


def _head_of(path: str) -> bytes:
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            return b""
        if not stat.S_ISREG(mode):
            raise FlightrecError(f"{path} is a pipe or a device: save its contents to a file first")
        with open(path, "rb") as file:
            head = file.read(_HEAD_SIZE)
    except FileNotFoundError:
        raise FlightrecError(f"there is no file {path}: {_KINDS}") from None
    except OSError as error:
        raise cannot_read(path, error) from None
    if not head:
        raise FlightrecError(f"{path} is empty: if it is a core, check `ulimit -c` and the disk")
    return head
