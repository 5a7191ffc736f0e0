"""Runs a tool that may be broken, to see what it says."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping

_PATIENCE = 60


def output_of(
    command: list[str], environment: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {_PATIENCE} s")
    except OSError as error:
        return subprocess.CompletedProcess(command, 1, "", str(error.strerror))


def version_of(command: list[str]) -> str:
    return output_of([*command, "--version"]).stdout.strip().partition("\n")[0]


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    """Its first line of errors; of a traceback, the exception."""
    said = re.search(r"(?m)^(?!Traceback|\s)(?:flightrec: (.+): .*|.+)", done.stderr)
    return (said[1] or said[0]) if said else f"status {done.returncode}"
