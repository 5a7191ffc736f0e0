"""What LLDB starts a program with."""

from __future__ import annotations

import re

import lldb

from flightrec.base.errors import FlightrecError
from flightrec.control.execution.replaying import Launch
from flightrec.lldbext.host import LldbHost


class LldbLaunch(Launch):
    def __init__(self, host: LldbHost) -> None:
        super().__init__()
        self._host = host

    def program(self) -> str | None:
        path: str | None = self._host.target.GetExecutable().fullpath
        return path

    def arguments(self) -> list[str]:
        launch = self._host.target.GetLaunchInfo()
        return [launch.GetArgumentAtIndex(index) for index in range(launch.GetNumArguments())]

    def environment(self) -> dict[str, str]:
        entries = self._host.target.GetEnvironment().GetEntries()
        return {name: value for name, _, value in (entry.partition("=") for entry in entries)}

    def set_variable(self, name: str, value: str | None) -> None:
        entry = re.sub(r'["`\\]', r"\\\g<0>", f"{name}={value}")
        command = f'append target.env-vars "{entry}"'
        if value is None:
            command = f"remove target.env-vars {name}"
        result = lldb.SBCommandReturnObject()
        self._host.debugger.GetCommandInterpreter().HandleCommand(f"settings {command}", result)
        if value is not None and not result.Succeeded():
            raise FlightrecError(f"cannot set {name} for the program: {result.GetError()}")


def create(host: LldbHost) -> Launch:
    return LldbLaunch(host)
