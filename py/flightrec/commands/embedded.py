"""What loading into a debugger takes, whichever it is. It runs at start-up, so it stays light."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from flightrec.commands.debugger_host import DebuggerHost


class Front:
    """Our presence in one debugger. The host, with all that it imports, waits for its first use."""

    #: The newest, for `flightrec.open()`.
    current: Front | None = None

    def __init__(self, make_host: Callable[[], DebuggerHost]) -> None:
        self._make_host = make_host
        self._host: DebuggerHost | None = None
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
            self._host.service_named("types")  # it shows copied structs, in any history
        return self._host
