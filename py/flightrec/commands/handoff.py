"""Work that needs a compiled package cannot be done in a debugger's Python.

The installed `flightrec` command does it instead, on a temporary snapshot.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError
from flightrec.base.installation import PACKAGE, checkout
from flightrec.commands.host import Host

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.history.model import Record
    from flightrec.history.selection import Names

_PREFIX = "flightrec: "


def run_installed(
    host: Host,
    history: History,
    verb: str,
    arguments: Sequence[str],
    records: Iterable[Record] | None = None,
    names: Names | None = None,
) -> None:
    """Run `flightrec VERB SNAPSHOT ARGUMENTS`, and pass on what it prints and how it fails."""
    from flightrec.stores.snapshot import write_snapshot

    command = installed_command()
    with tempfile.TemporaryDirectory(prefix="flightrec-") as directory:
        snapshot = os.path.join(directory, "snapshot")
        write_snapshot(snapshot, history, records, host.session.names if names is None else names)
        done = subprocess.run(
            [*command, verb, snapshot, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=_environment(host),
            check=False,
        )
    messages = [line.removeprefix(_PREFIX) for line in done.stderr.splitlines()]
    failure = messages.pop() if done.returncode and messages else None
    host.write(done.stdout)
    for message in messages:
        if message not in history.notes:
            host.note(message)
    if done.returncode:
        raise FlightrecError(failure or f"`flightrec {verb}` ended with status {done.returncode}")


def installed_command() -> list[str]:
    """The command of the installation that this code belongs to, else the one on the PATH."""
    python = os.environ.get("FLIGHTREC_PYTHON")  # `flightrec gdb` leaves word of its own
    if python and checkout() is None and os.access(python, os.X_OK):
        return [python, "-m", "flightrec"]
    top = checkout()
    # Installed, the package is PREFIX/lib/pythonX.Y/site-packages/flightrec.
    # A checkout's .venv comes last: it may be older, and lack the extras.
    prefixes = [top / "build", top / ".venv"] if top else list(PACKAGE.parents)[3:4]
    for command in (prefix / "bin" / "flightrec" for prefix in prefixes):
        if os.access(command, os.X_OK):
            return [str(command)]
    found = shutil.which("flightrec")
    if found is None:
        raise FlightrecError("this needs the `flightrec` command: put it on the PATH")
    return [found]


def installed_environment() -> dict[str, str]:
    """Without the home of the debugger's Python."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}


def _environment(host: Host) -> dict[str, str]:
    environment = installed_environment()
    if host.session.timezone:
        environment["FLIGHTREC_TIMEZONE"] = host.session.timezone
    return environment
