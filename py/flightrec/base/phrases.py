"""Bits of wording that many messages and reports share."""

from __future__ import annotations

_LONGEST_QUOTED = 60


def counted(count: int, noun: str, ending: str = "s") -> str:
    """As in "1 probe" and "1,200 probes"."""
    return f"{count:,} {noun}{'' if count == 1 else ending}"


def abridged(text: str) -> str:
    """A user's words, short enough to quote in one line."""
    return text if len(text) <= _LONGEST_QUOTED else text[: _LONGEST_QUOTED - 3] + "..."


def thread_label(number: int | None, name: str | None) -> str:
    """As in "812 (worker)"."""
    return f"{number} ({name})" if name else str(number)


def signal_name(number: int | None) -> str | None:
    import signal

    return next((each.name for each in signal.Signals if each == number), None)
