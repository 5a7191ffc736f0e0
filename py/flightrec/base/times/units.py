"""Lengths of time, in nanoseconds, and how times and lengths are printed."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone, tzinfo

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

#: What 64 bits of nanoseconds can hold, which is well within what `datetime` can.
_FARTHEST = 2**63


def local_time(time_ns: int, zone: tzinfo) -> datetime:
    """The whole second that holds this instant."""
    seconds = max(-_FARTHEST, min(time_ns, _FARTHEST)) // SECOND
    return (EPOCH + timedelta(seconds=seconds)).astimezone(zone)


def instant(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * MICROSECOND


def format_time(time_ns: int, zone: tzinfo, decimals: int = 9) -> str:
    """RFC 3339. Digits are cut, not rounded, so the text covers the instant."""
    text = local_time(time_ns, zone).isoformat()
    fraction = f".{time_ns % SECOND:09}"[: decimals + 1] if decimals else ""
    return text[:19] + fraction + ("Z" if text[19:] == "+00:00" else text[19:])


def format_duration(length_ns: int) -> str:
    """Three digits or so: "900 ns", "1.25 ms", "2 h 5 min"."""
    length_ns = abs(length_ns)
    if length_ns < MINUTE:
        units = ((SECOND, "s"), (MILLISECOND, "ms"), (MICROSECOND, "us"))
        unit, name = next((pair for pair in units if length_ns >= pair[0]), (1, "ns"))
        return f"{float(f'{length_ns / unit:.3g}'):g} {name}"
    parts: list[tuple[int, str]] = []
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")):
        count, length_ns = divmod(length_ns, unit)
        if count or parts:
            parts.append((count, name))
    return " ".join(f"{count} {name}" for count, name in parts[:2] if count)


def format_uncertainty(length_ns: int | None) -> str:
    """As in "+/- 1.25 us", rounded up so that it still holds the truth."""
    if length_ns is None:
        return "+/- unknown"
    step = 10 ** max(len(str(length_ns)) - 3, 0)
    return f"+/- {format_duration(-(-length_ns // step) * step)}"
