"""The names that rotation gives to a log's older files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_ROTATED = re.compile(
    r"(?P<stem>.+?)"
    r"(?:\.(?P<count>\d{1,3})|[-._](?P<date>20\d\d-?\d\d-?\d\d(?:[-_T.]?\d+)*))?"
    r"(?P<extension>\.(?:log|txt|jsonl?))?(?:\.(?:gz|xz|zst|bz2|lz4))?",
    re.DOTALL,
)


def _parts_of(path: str) -> re.Match[str]:
    match = _ROTATED.fullmatch(os.path.basename(path))
    assert match
    return match


def unrotated(path: str) -> str:
    """app.log for app.log.2.gz, app.2.log and app.log-20260429."""
    parts = _parts_of(path)
    return os.path.join(os.path.dirname(path), parts["stem"] + (parts["extension"] or ""))


def rotations(paths: Iterable[str]) -> list[list[str]]:
    """The files of each log, the oldest first."""
    logs: dict[str, list[str]] = {}
    for path in paths:
        logs.setdefault(os.path.abspath(unrotated(path)), []).append(path)
    return [sorted(files, key=_age) for files in logs.values()]


def _age(path: str) -> tuple[bool, str, int]:
    parts = _parts_of(path)
    return not parts["date"], parts["date"] or "", -int(parts["count"] or -1)
