"""Names for addresses, with all that the front end can tell about them."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.commands.host import Host

if TYPE_CHECKING:
    from flightrec.report.analysis.naming import AddressNames


def names_with_memory(host: Host) -> AddressNames:
    """Where the history is that of a core or a process, they can follow its pointers."""
    from flightrec.report.analysis.naming import AddressNames

    # A debugger's own target is another process than the one whose records have been opened.
    opened, memory = host.session.opened, None
    source = opened.source if opened else host
    with suppress(FlightrecError):
        memory = source.memory() if source and not host.history().merged else None
    return AddressNames(host.exe, host.sysroot, memory)
