"""The shell as a front end."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.host import Host, colour_allowed, terminal_columns
from flightrec.commands.runner import one_line

if TYPE_CHECKING:
    from flightrec.commands.pager import Pager
    from flightrec.history.base import History
    from flightrec.sources import Source
    from flightrec.target import Memory


class ShellHost(Host):
    """Reads the SOURCE of one command, and prints to the standard streams."""

    name = "shell"

    def __init__(self) -> None:
        super().__init__()
        self.terminal = os.isatty(1)
        self.colour = self.terminal and colour_allowed()
        self.columns = terminal_columns()
        #: False after a --no-pager before the verb.
        self.may_page = True
        self._pager: Pager | None = None
        self._opened: Source | None = None
        self._history: History | None = None

    def history(self) -> History:
        if self._history is None:
            self._history = self._source().history()
        return self._history

    def forget(self) -> None:
        self._history = None

    def memory(self) -> Memory:
        return self._source().memory()

    def kept_history(self) -> History | None:
        return self._history

    def inputs(self) -> Sequence[str]:
        return [*super().inputs(), *([self._opened.path] if self._opened else [])]

    @contextmanager
    def paging(self, *, declined: bool) -> Iterator[None]:
        if self.terminal and self.may_page and not declined:
            from flightrec.commands.pager import Pager, pager_command

            if command := pager_command():
                self._pager = Pager(command, self._write_out, self.note)
        try:
            yield
        finally:
            pager, self._pager = self._pager, None
            if pager:
                self.clear_progress()
                pager.close()

    def write(self, text: str) -> None:
        self.clear_progress()
        write = self._pager.write if self._pager else self._write_out
        write(text.encode("utf-8", "backslashreplace"))

    def note(self, text: str) -> None:
        self.clear_progress()
        if self.take_notes:
            self.take_notes(text)
        elif self._pager and self._pager.has_output:
            self._pager.note_later(text)
        else:
            print(f"flightrec: {one_line(text)}", file=sys.stderr, flush=True)

    def show_progress(self, text: str) -> None:
        if self._pager and self._pager.has_output:
            self._pager.start()  # the work is slow: what it has found is not kept waiting
        else:
            super().show_progress(text)

    def _write_out(self, text: bytes) -> None:
        data = memoryview(text)
        try:
            sys.stdout.flush()
            while data:
                data = data[os.write(1, data) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FlightrecError(f"cannot write the output: {error.strerror}") from None

    def close(self) -> None:
        if self._history:
            self._history.close()
        if self._opened:
            self._opened.close()

    def _source(self) -> Source:
        from flightrec.commands.progress import Progress
        from flightrec.sources import Options, Source

        if self.source is None:
            raise UsageError("this command has no SOURCE to read")
        if self._opened is None:
            progress = Progress(self, f"reading {one_line(self.source)}", unit="bytes")
            options = Options(self.exe, self.sysroot, progress.update, self.logs)
            self._opened = Source(self.source, options)
            for note in self._opened.notes:
                self.note(note)
        return self._opened
