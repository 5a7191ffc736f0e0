"""Numbered image and CSV files, which never replace one that exists."""

from __future__ import annotations

import csv
import io
import itertools
import os
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from flightrec.base.escaping import escape
from flightrec.report.output.csv_rows import without_formula
from flightrec.report.output.text import seconds
from flightrec.report.scope.track import LINES, Track

_TITLES = {"timing": "timing_us"}


def save_numbered(basename: str, contents: Mapping[str, bytes]) -> list[str]:
    """Write BASENAME, a number, and each extension. Either kind of file uses up its number."""
    numbered = (f"{basename}{number}" for number in itertools.count(1))
    stem = next(s for s in numbered if not any(os.path.lexists(s + e) for e in (".png", ".csv")))
    for extension, data in contents.items():
        with open(stem + extension, "xb") as file:
            file.write(data)
    return [stem + extension for extension in contents]


def csv_of(shown: Sequence[tuple[Track, range]], views: Collection[str]) -> bytes:
    """A row for each sample on the screen. Channels share a row where they share the time."""
    lines = [line for view in "amt" if view in views for line in LINES[view]]
    header, width = ["time"], 1 + len(lines)
    rows: dict[tuple[int, int], list[object]] = {}
    for number, (track, indices) in enumerate(shown):
        titles = [track.name, *(f"{track.name} {_TITLES.get(line, line)}" for line in lines)]
        header += [without_formula(escape(title)) for title in titles]
        part = slice(indices.start, indices.stop)
        columns = [track.column("raw")[part].tolist()]
        for line in lines:
            values = track.column(line)[part]
            columns.append(np.where(np.isnan(values), "", values.astype(str)).tolist())
        repeats: dict[int, int] = {}
        for time, *cells in zip(track.column("times")[part].tolist(), *columns):
            repeats[time] = repeats.get(time, 0) + 1
            row = rows.setdefault((time, repeats[time]), [""] * (width * len(shown)))
            row[number * width : (number + 1) * width] = cells
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for (time, _), row in sorted(rows.items()):
        writer.writerow([seconds(time, 9).removesuffix("000"), *row])
    return text.getvalue().encode()
