"""Python programs record into the same rings as C. docs/reference/python-programs.md is the manual.

It calls the C library, and uses only `base`.
"""

from __future__ import annotations

from flightrec.writer.handler import Handler
from flightrec.writer.incidents import incident
from flightrec.writer.recorder import Recorder
from flightrec.writer.secrets import secret

__all__ = ["Handler", "Recorder", "incident", "secret"]
