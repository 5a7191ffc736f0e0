"""Python programs record into the same rings as C. docs/python-programs.md is the manual."""

from __future__ import annotations

from flightrec.recording.handler import Handler
from flightrec.recording.recorder import Recorder

__all__ = ["Handler", "Recorder"]
