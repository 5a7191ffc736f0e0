"""Stacked graphs in text, over one time axis: braille dots, or plain ASCII."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from flightrec.report.plotting import captions
from flightrec.report.plotting.axes import Tick, time_axis, value_ticks
from flightrec.report.plotting.digest import Cursor, Digest, TimeScale, digest, scale_of
from flightrec.stores.channels.series import Series

_COLOURS = ("36", "32", "35", "34", "31")
_BOLD, _FAINT, _CURSOR = "1", "2", "33"
_BRAILLE_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_COLUMNS_PER_TIME_TICK = 12
_NARROWEST = 10


class Glyphs(NamedTuple):
    dots_across: int
    dots_down: int
    side: str
    side_tick: str
    corner: str
    floor: str
    floor_tick: str
    cursor_line: str
    cursor_marks: str  # within the plot, before it, after it


BRAILLE = Glyphs(2, 4, "│", "┤", "└", "─", "┬", "┊", "▲◀▶")
ASCII = Glyphs(1, 3, "|", "+", "+", "-", "+", ":", "^<>")


class Style(NamedTuple):
    width: int = 80
    height: int = 12  # rows of each graph
    glyphs: Glyphs = BRAILLE
    colour: bool = False

    def paint(self, text: str, code: str) -> str:
        return f"\033[{code}m{text}\033[0m" if self.colour and text.strip() else text


def draw(all_series: Sequence[Series], cursor: Cursor | None, style: Style) -> str:
    digests, scale, margin = _fitted(all_series, cursor, style)
    cursor_cell = None
    if cursor and scale.start <= cursor.time <= scale.end:
        cursor_cell = scale.column_of(cursor.time) // style.glyphs.dots_across
    lines: list[str] = []
    for index, found in enumerate(digests):
        colour = _COLOURS[index % len(_COLOURS)]
        name, rest = captions.title(found)
        lines += [""] * bool(index)
        lines.append(f"{style.paint(name, f'{_BOLD};{colour}')}  {rest}")
        lines += _wrapped(captions.figures(found), style.width)
        if found.count:
            lines += _graph(found, scale, margin, cursor_cell, colour, style)
            lines += _time_axis(scale, margin, cursor, style)
    if any(found.count for found in digests):
        footer = [time_axis(scale.start, scale.end, _time_steps(scale, style)).caption]
        footer += [captions.cursor_caption(cursor, scale)] if cursor else []
        lines += _wrapped(footer, style.width)
    text = "".join(line.rstrip() + "\n" for line in lines)
    return text if style.glyphs is BRAILLE else text.encode("ascii", "backslashreplace").decode()


def _fitted(
    all_series: Sequence[Series], cursor: Cursor | None, style: Style
) -> tuple[list[Digest], TimeScale, int]:
    """The labels' width depends on the extremes, and the number of columns on that width."""
    margin = 7
    while True:
        cells = max(_NARROWEST, style.width - margin - 3)
        scale = scale_of(all_series, cells * style.glyphs.dots_across)
        digests = [digest(series, scale, cursor) for series in all_series]
        needed = max((len(t.label) for found in digests for t in _ticks(found, style)), default=0)
        if needed <= margin:
            return digests, scale, margin
        margin = needed


def _ticks(found: Digest, style: Style) -> list[Tick]:
    if not found.whole:
        return []
    return value_ticks(found.whole.low.value, found.whole.high.value, (style.height + 1) // 2)


def _wrapped(phrases: Sequence[str], width: int) -> list[str]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + 3 + len(phrase) < width:
            lines[-1] += "   " + phrase
        else:
            lines.append("  " + phrase)
    return lines


def _graph(
    found: Digest, scale: TimeScale, margin: int, cursor_cell: int | None, colour: str, style: Style
) -> Iterator[str]:
    glyphs, ticks = style.glyphs, _ticks(found, style)
    # Each tick has a row of its own, at equal distances, so the height may fall a little short.
    spacing = max(1, (style.height - 1) // max(1, len(ticks) - 1))
    rows = spacing * (len(ticks) - 1) + 1 if ticks else 3
    labels = {rows - 1 - n * spacing: tick.label for n, tick in enumerate(ticks)}
    cells = _cells(_dots(found, scale, ticks, rows, glyphs), glyphs)
    marks = {"inf": (0, "^"), "-inf": (rows - 1, "v"), "nan": (rows // 2, "?")}
    for name, oddity in found.oddities.items():
        row, mark = marks[name]
        for column in oddity.columns:
            cells.setdefault((column // glyphs.dots_across, row), mark)
    for row in range(rows):
        line = [cells.get((x, row), " ") for x in range(scale.columns // glyphs.dots_across)]
        if cursor_cell is not None and line[cursor_cell] == " ":
            body = (
                style.paint("".join(line[:cursor_cell]), colour)
                + style.paint(glyphs.cursor_line, _CURSOR)
                + style.paint("".join(line[cursor_cell + 1 :]).rstrip(), colour)
            )
        else:
            body = style.paint("".join(line).rstrip(), colour)
        side = glyphs.side_tick if row in labels else glyphs.side
        yield f"{labels.get(row, ''):>{margin}} {style.paint(side, _FAINT)}{body}"


def _dots(
    found: Digest, scale: TimeScale, ticks: Sequence[Tick], rows: int, glyphs: Glyphs
) -> set[tuple[int, int]]:
    """Each column from its lowest to its highest sample, and a line on to the next column."""

    def dot_of(value: float) -> int:
        fall = (ticks[-1].place - Fraction(str(value))) / (ticks[-1].place - ticks[0].place)
        return round(fall * (rows - 1) * glyphs.dots_down) + glyphs.dots_down // 2

    breaks = found.breaks(scale)
    dots: set[tuple[int, int]] = set()
    previous = None
    for x, column in sorted(found.columns.items()):
        dots.update((x, y) for y in range(dot_of(column.high.value), dot_of(column.low.value) + 1))
        if previous and not breaks.intersection(range(previous[0] + 1, x)):
            dots.update(_line(previous, (x, dot_of(column.first.value))))
        previous = x, dot_of(column.last.value)
    return dots


def _line(start: tuple[int, int], end: tuple[int, int]) -> Iterator[tuple[int, int]]:
    (x, y), (end_x, end_y) = start, end
    across, down = end_x - x, end_y - y
    steps = max(across, abs(down))
    for step in range(1, steps):
        yield x + round(across * step / steps), y + round(down * step / steps)


def _cells(dots: set[tuple[int, int]], glyphs: Glyphs) -> dict[tuple[int, int], str]:
    masks: dict[tuple[int, int], int] = {}
    for x, y in dots:
        (cell, across), (row, down) = divmod(x, glyphs.dots_across), divmod(y, glyphs.dots_down)
        masks[cell, row] = masks.get((cell, row), 0) | _BRAILLE_BITS[across][down]
    if glyphs is BRAILLE:
        return {place: chr(0x2800 + mask) for place, mask in masks.items()}
    return {place: " '-'.|.|"[mask] for place, mask in masks.items()}


def _time_steps(scale: TimeScale, style: Style) -> int:
    return max(1, scale.columns // style.glyphs.dots_across // _COLUMNS_PER_TIME_TICK + 1)


def _time_axis(scale: TimeScale, margin: int, cursor: Cursor | None, style: Style) -> list[str]:
    glyphs = style.glyphs
    floor = [glyphs.floor] * (scale.columns // glyphs.dots_across)
    labels = ""
    for tick in time_axis(scale.start, scale.end, _time_steps(scale, style)).ticks:
        cell = scale.column_of(int(tick.place)) // glyphs.dots_across
        floor[cell] = glyphs.floor_tick
        place = min(margin + 2 + cell - len(tick.label) // 2, style.width - 1 - len(tick.label))
        if place > len(labels):
            labels = labels.ljust(place) + tick.label
    line = style.paint(glyphs.corner + "".join(floor), _FAINT)
    if cursor:
        time = min(max(cursor.time, scale.start), scale.end)
        cell = scale.column_of(time) // glyphs.dots_across
        mark = glyphs.cursor_marks[(cursor.time < time) + 2 * (cursor.time > time)]
        line = (
            style.paint(glyphs.corner + "".join(floor[:cell]), _FAINT)
            + style.paint(mark, _CURSOR)
            + style.paint("".join(floor[cell + 1 :]), _FAINT)
        )
    return [" " * (margin + 1) + line, labels]
