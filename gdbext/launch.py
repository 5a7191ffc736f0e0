"""What GDB starts a program with."""

from __future__ import annotations

import gdb

from flightrec.commands.host import Host
from flightrec.control.execution.replaying import Launch, words_of
from flightrec.gdbext.capturing import answer_to


class GdbLaunch(Launch):
    def program(self) -> str | None:
        return gdb.selected_inferior().progspace.filename

    def arguments(self) -> list[str]:
        # gdb.parameter("args") is stale before GDB 14.
        shown = answer_to("show args")
        return words_of(shown.partition('"')[2].rpartition('"')[0])

    def environment(self) -> dict[str, str]:
        lines = answer_to("show environment").splitlines()
        return {name: value for name, _, value in (line.partition("=") for line in lines)}

    def set_variable(self, name: str, value: str | None) -> None:
        unset, set_ = f"unset environment {name}", f"set environment {name}={value}"
        gdb.execute(unset if value is None else set_, to_string=True)


def create(host: Host) -> Launch:
    return GdbLaunch()
