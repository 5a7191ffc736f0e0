"""What loading into a debugger takes, whichever it is. It runs at start-up, so it stays light."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from flightrec.commands.debugger_host import DebuggerHost


class Front:
    """Our presence in one debugger. The host, with all that it imports, waits for its first use."""

    #: The newest, for `flightrec.open()`.
    current: Front | None = None

    def __init__(self, package: str, make_host: Callable[[], DebuggerHost]) -> None:
        self._package = package
        self._make_host = make_host
        self._host: DebuggerHost | None = None
        #: Each is given the host when it is made, before any history is read.
        self.on_first_use: list[Callable[[DebuggerHost], object]] = []
        Front.current = self

    @property
    def used(self) -> bool:
        return self._host is not None

    @property
    def host(self) -> DebuggerHost:
        if self._host is None:
            from flightrec.commands.neighbours import reach_neighbours

            reach_neighbours()
            self._host = self._make_host()
            for callback in self.on_first_use:
                callback(self._host)
        return self._host

    def run_load_hooks(self) -> None:
        """Call `on_load(front)` of each module in the extension's directory on_load."""
        directory = os.path.join(sys.modules[self._package].__path__[0], "on_load")
        for file in sorted(os.listdir(directory)):
            if file.endswith(".py") and file[0].isalpha():
                import_module(f"{self._package}.on_load.{file[:-3]}").on_load(self)
