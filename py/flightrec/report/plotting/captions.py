"""What a plot says in words, in the terminal and in an image alike."""

from __future__ import annotations

from flightrec.base.escaping import escape
from flightrec.base.phrases import counted
from flightrec.history.numbers import spell_key
from flightrec.report.plotting.axes import number, seconds
from flightrec.report.plotting.digest import Cursor, Digest, Sample, TimeScale


def title(digest: Digest) -> tuple[str, str]:
    """The name, and what follows it."""
    series = digest.series
    unit = f" [{series.unit}]" if series.unit else ""
    about = f"({series.description})  " if series.description else ""
    count = counted(digest.count, "sample") if digest.count else "no samples"
    return escape(series.name + unit), escape(about) + count


def figures(digest: Digest) -> list[str]:
    said = []
    if digest.whole and digest.mean is not None:
        low, high = digest.whole.low, digest.whole.high
        said += [
            f"min {number(low.value)} {_where(low)}",
            f"max {number(high.value)} {_where(high)}",
            f"mean {number(digest.mean)}",
        ]
    for name, oddity in sorted(digest.oddities.items()):
        several = f" {oddity.count:,} times, first" if oddity.count > 1 else ""
        said.append(f"{name}{several} {_where(oddity.first)}")
    if digest.at_cursor:
        said.append(f"at the cursor {number(digest.at_cursor.value)}")
    return said


def cursor_caption(cursor: Cursor, scale: TimeScale) -> str:
    text = f"cursor: order {spell_key(cursor.key)} at {seconds(cursor.time)}"
    if cursor.time < scale.start:
        return text + ", before the first sample"
    return text + (", after the last sample" if cursor.time > scale.end else "")


def _where(sample: Sample) -> str:
    return f"at order {spell_key(sample.key)}" if sample.key else f"at {seconds(sample.time)}"
