"""The default time zone as a GDB parameter."""

from __future__ import annotations

import gdb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from flightrec.commands.embedded import Front


class ZoneParameter(gdb.Parameter):
    """An IANA name, an offset such as +01:00, or `local`.
    Without a value it is FLIGHTREC_TIMEZONE, else UTC."""

    set_doc = "Set the zone of times that name none, in flightrec's commands."
    show_doc = "Show the zone of times that name none, in flightrec's commands."

    def __init__(self, front: Front) -> None:
        super().__init__("fr-timezone", gdb.COMMAND_DATA, gdb.PARAM_STRING_NOESCAPE)
        self._front = front

    def get_set_string(self) -> str:
        from flightrec.base.errors import FlightrecError
        from flightrec.base.times.zones import zone_label, zone_named

        session = self._front.host.session
        try:
            session.timezone = zone_label(zone_named(str(self.value))) if self.value else None
        except FlightrecError as error:
            raise gdb.GdbError(str(error)) from None
        finally:
            self.value = session.timezone or ""
        return ""

    def get_show_string(self, _: str) -> str:
        from flightrec.base.errors import FlightrecError
        from flightrec.base.times.zones import describe_default

        try:
            return describe_default(self._front.host.session.timezone)
        except FlightrecError as error:
            return str(error)
