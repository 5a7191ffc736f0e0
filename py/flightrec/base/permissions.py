"""Says why a file cannot be read, and which command gives a permission that is lacking."""

from __future__ import annotations

import os

from flightrec.base.errors import FlightrecError


def cannot_read(path: str, error: OSError) -> FlightrecError:
    command = _granting_command(path) if isinstance(error, PermissionError) else None
    way_out = f"; `{command}` gives it" if command else ""
    return FlightrecError(f"cannot read {path}: {error.strerror or error}{way_out}")


def _granting_command(path: str) -> str | None:
    """For the first thing on the way that is closed to us. None if modes are not the cause."""
    import pwd
    import shlex
    from pathlib import Path

    whole = Path(os.path.realpath(path))
    steps = [(each, os.X_OK) for each in reversed(whole.parents)]
    steps.append((whole, os.R_OK | os.X_OK * os.path.isdir(whole)))
    closed = next((each for each, mode in steps if not os.access(each, mode)), None)
    if closed is None or not os.path.exists(closed):
        return None
    rights, quoted, us = "rx" if closed.is_dir() else "r", shlex.quote(str(closed)), os.getuid()
    if closed.stat().st_uid == us:
        return f"chmod u+{rights} {quoted}"
    try:
        user = pwd.getpwuid(us).pw_name
    except KeyError:
        user = str(us)
    return f"sudo setfacl -m u:{user}:{rights} {quoted}"
