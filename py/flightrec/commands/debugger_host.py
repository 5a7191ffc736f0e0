"""What GDB and LLDB have in common as front ends: a history kept between commands, and services."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.target import Memory

T = TypeVar("T")


class DebuggerHost(Host):
    """Keeps what it has read for as long as `moment` stays the same."""

    def __init__(self) -> None:
        super().__init__()
        #: Each is called when the program turns out to have run, after the cursor was reset.
        self.on_run: list[Callable[[], None]] = []
        self._services: dict[str, Any] = {}
        self._moment: object = None
        self._memory: Memory | None = None
        self._history: History | None = None
        self._overlaid: History | None = None
        self._applied_overlays: list[Callable[[History], History]] = []

    @abstractmethod
    def moment(self) -> object:
        """A value that changes when the program runs, or another becomes the target."""

    @abstractmethod
    def may_change_unseen(self) -> bool:
        """Whether memory can change from one command to the next within a moment."""

    @abstractmethod
    def open_memory(self) -> Memory:
        """The target's memory, or a FlightrecError that says how to get a target."""

    @abstractmethod
    def own_paths(self) -> tuple[str | None, str | None]:
        """The debugger's program file and sysroot, which may not exist here."""

    def begin(self, source: str | None, exe: str | None, sysroot: str | None) -> None:
        own_exe, own_sysroot = self.own_paths()
        if opened := self.session.opened:
            exe, sysroot = exe or opened.exe, sysroot or opened.sysroot
        exe = exe or (own_exe if own_exe and os.path.isfile(own_exe) else None)
        sysroot = sysroot or (own_sysroot if own_sysroot and os.path.isdir(own_sysroot) else None)
        if (exe, sysroot) != (self.exe, self.sysroot):
            self.forget_memory()
        elif self.may_change_unseen():
            self.forget()
        super().begin(source, exe, sysroot)
        self._notice_run()

    def memory(self) -> Memory:
        self._notice_run()
        if self._memory is None:
            self._memory = self.open_memory()
        return self._memory

    def history(self) -> History:
        self._notice_run()
        if self.session.opened:
            return self.session.opened.history
        if self._history is None:
            self._history = self._read_history()
        if self._overlaid is None or self._applied_overlays != self.session.overlays:
            history = self._history
            for overlay in self.session.overlays:
                history = overlay(history)
            self._applied_overlays, self._overlaid = list(self.session.overlays), history
        return self._overlaid

    def forget(self) -> None:
        # Not closed: a script may still be iterating. Files close when nothing refers to them.
        self._history = self._overlaid = None

    def forget_memory(self) -> None:
        self.forget()
        self._memory = None

    def kept_history(self) -> History | None:
        return self.session.opened.history if self.session.opened else self._overlaid

    def inputs(self) -> Sequence[str]:
        core = self._memory.path if self._memory else None
        opened = self.session.opened.paths if self.session.opened else ()
        return [*super().inputs(), *([core] if core else []), *opened]

    def find_service(self, kind: type[T]) -> T | None:
        service: T | None = self.service_named(kind.service)  # type: ignore[attr-defined]
        return service

    def service_named(self, name: str) -> Any:
        """What `create` makes in the extension's module of that name, if it has one."""
        if name not in self._services:
            module = f"flightrec.{self.name}ext.{name}"
            self._services[name] = import_module(module).create(self) if find_spec(module) else None
        return self._services[name]

    def _read_history(self) -> History:
        from flightrec.stores.layout import read_history

        try:
            return read_history(self.memory())
        except FlightrecError:
            history = self.session.fallback() if self.session.fallback else None
            if history is None and self.session.replayed and self._memory is None:
                self.note_once(f"no program is running, so this is {self.session.replayed.label}")
                return self.session.replayed.history
            if history is None:
                raise
            return history

    def _notice_run(self) -> None:
        moment = self.moment()
        if moment != self._moment:
            self._moment = moment
            self.forget_memory()
            if not self.session.opened:
                self.forget_notes_shown()
                self.session.cursor = None
            for callback in self.on_run:
                callback()
