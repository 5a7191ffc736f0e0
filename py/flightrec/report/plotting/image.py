"""Stacked graphs as PNG or SVG, drawn by matplotlib. Not for a debugger's Python."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from flightrec.base.errors import FlightrecError
from flightrec.base.installation import missing_extra
from flightrec.report.plotting import captions
from flightrec.report.plotting.axes import time_axis, value_ticks
from flightrec.report.plotting.digest import Cursor, Digest, Sample, TimeScale, digest, scale_of
from flightrec.stores.channels.series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 2000
_MOST_GRAPHS = 48
_FEW_SAMPLES = 100
_CURSOR_COLOUR = "#d98e04"
_SETTINGS: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 9,
}


def write_image(path: str, kind: str, all_series: Sequence[Series], cursor: Cursor | None) -> None:
    if len(all_series) > _MOST_GRAPHS:
        raise FlightrecError(f"{len(all_series)} graphs are too many for an image: name fewer")
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("plot", f"images need matplotlib ({error})") from None

    scale = scale_of(all_series, _COLUMNS)
    axis = time_axis(scale.start, scale.end, 10)
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(11, 0.6 + 2.6 * len(all_series)), dpi=120, layout="constrained")
        for index, series in enumerate(all_series):
            axes = figure.add_subplot(len(all_series), 1, index + 1)
            _draw(axes, digest(series, scale, cursor), scale, f"C{index % 10}")
            places = [_across(scale, int(tick.place)) for tick in axis.ticks]
            axes.set_xticks(places, [tick.label for tick in axis.ticks])
            axes.set_xlim(-0.01, 1.01)
            if cursor and scale.start <= cursor.time <= scale.end:
                axes.axvline(
                    _across(scale, cursor.time), color=_CURSOR_COLOUR, linestyle="--", lw=1
                )
        footer = [axis.caption, *([captions.cursor_caption(cursor, scale)] if cursor else [])]
        figure.axes[-1].set_xlabel("      ".join(footer))
        figure.savefig(path, format=kind, metadata={"Date": None} if kind == "svg" else None)


def _across(scale: TimeScale, time: int) -> float:
    return (time - scale.start) / (scale.end - scale.start) if scale.end > scale.start else 0.5


def _draw(axes: Axes, found: Digest, scale: TimeScale, colour: str) -> None:
    """Both axes run from 0 to 1, since floats cannot hold every value or time that is recorded."""
    heading = "  ".join(captions.title(found)) + "\n" + "     ".join(captions.figures(found))
    axes.set_title(heading, loc="left", fontsize=9.5)
    axes.set_ylim(-0.05, 1.05)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    marks = {"inf": (1.03, "^"), "-inf": (-0.03, "v"), "nan": (0.5, "x")}
    for name, oddity in found.oddities.items():
        across = [_across(scale, scale.start_of(column)) for column in sorted(oddity.columns)]
        height, marker = marks[name]
        axes.plot(across, [height] * len(across), marker, color="crimson", ms=5)
    if not found.whole or found.mean is None:
        axes.set_yticks([])
        return
    ticks = value_ticks(found.whole.low.value, found.whole.high.value, 7)

    def up(value: float | Fraction) -> float:
        return float((Fraction(str(value)) - ticks[0].place) / (ticks[-1].place - ticks[0].place))

    def points(samples: Sequence[Sample | None]) -> tuple[list[float], list[float]]:
        across = [_across(scale, sample.time) if sample else math.nan for sample in samples]
        return across, [up(sample.value) if sample else math.nan for sample in samples]

    line: list[Sample | None] = []
    for number in sorted(found.columns.keys() | found.breaks(scale)):
        column = found.columns.get(number)
        samples = sorted(dict.fromkeys(column or ()), key=lambda sample: sample.time)
        line += samples or [None]
    dot = "." if found.count <= _FEW_SAMPLES else ""
    axes.set_yticks([up(tick.place) for tick in ticks], [tick.label for tick in ticks])
    axes.plot(*points(line), color=colour, linewidth=0.9, marker=dot)
    axes.axhline(up(found.mean), color="gray", linewidth=0.7, linestyle=":")
    axes.plot(*points([found.whole.low, found.whole.high]), "o", mfc="none", mec="black", ms=7)
