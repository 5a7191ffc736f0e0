"""What the user says about logs whose lines leave out their zone or date."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple


class LogHints(NamedTuple):
    """Each of `zones` and `dates` is `VALUE`, for all logs, or `FILE=VALUE`."""

    zones: Sequence[str] = ()
    dates: Sequence[str] = ()
    #: --timezone
    default_zone: str | None = None
    #: When the other sources of a timeline end.
    near_ns: int | None = None


def hint_for(items: Sequence[str], names: Sequence[str]) -> str | None:
    """The last that names one of these files, else the last that names none."""
    pairs = [item.rpartition("=")[::2] for item in items]
    named = [value for whom, value in pairs if whom and names_one_of(whom, names)]
    return next(reversed(named or [value for whom, value in pairs if not whom]), None)


def names_one_of(whom: str, paths: Sequence[str]) -> bool:
    return any(
        whom == os.path.basename(path) or os.path.abspath(whom) == os.path.abspath(path)
        for path in paths
    )
