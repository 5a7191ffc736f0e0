"""Lets LLDB's printers show copied structs, from the first command on."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from flightrec.commands.embedded import Front
    from flightrec.commands.host import Host


def on_load(front: Front) -> None:
    front.on_first_use.append(_start)


def _start(host: Host) -> None:
    from flightrec.control.tracing.conversions import TypePrinter

    host.find_service(TypePrinter)  # type: ignore[type-abstract]
