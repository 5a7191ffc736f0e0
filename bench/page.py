"""Puts the results of `make bench ARGS='--json FILE'` into the performance page, with its chart."""

from __future__ import annotations

import argparse
import json
import re
from itertools import groupby
from pathlib import Path
from typing import Any

from harness import number
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
TABLE = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
CHARTED = ("One thread", "Two threads on one recorder")
COLOURS = {"bare": "#9aa0a6", "peer": "#e8a33d", "ours": "#1f6fb2"}
#: The rows that the chart shows, by how their names start.
KINDS = {
    "bare": ("a bare read", "a counter read"),
    "peer": ("Quill", "LTTng", "spdlog", "snprintf"),
    "ours": ("record,", "RECORD_FAST", "with a 32-byte"),
}

Result = dict[str, Any]


def table(results: list[Result]) -> str:
    lines = ["| Case | Median | Range | Ratio | Target |", "|---|--:|--:|--:|---|"]
    for (title, unit), rows in groupby(results, lambda row: (row["title"], row["unit"])):
        lines.append(f"| **{title}** | **{unit}** | | | |")
        for row in rows:
            spread = f"{number(row['least'])} to {number(row['most'])}"
            cells = (
                row["name"],
                number(row["median"]),
                spread if row["least"] != row["most"] else "",
                f"{row['ratio']:.2f}" if row["ratio"] else "",
                "; ".join(row["targets"]).replace("MISSED", "**missed**"),
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def chart(results: list[Result], path: Path) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(CHARTED), sharex=True), CHARTED):
        rows = sorted(
            (row["median"], row["name"], COLOURS[kind])
            for row in results
            for kind, starts in KINDS.items()
            if row["title"] == title and row["name"].startswith(starts)
        )
        medians, names, colours = zip(*reversed(rows))
        bars = axes.barh(names, medians, color=colours, log=True)
        axes.bar_label(bars, [number(median) for median in medians], padding=3)
        axes.set(title=title, xlabel="nanoseconds a record (logarithmic)", xmargin=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a later file's rows win")
    rows = [row for path in parser.parse_args().results for row in json.loads(path.read_text())]
    results = list({(row["title"], row["name"]): row for row in rows}.values())
    page = DOCS / "reference" / "performance.md"
    page.write_text(TABLE.sub(lambda _: table(results), page.read_text()))
    chart(results, DOCS / "images" / "performance.png")


if __name__ == "__main__":
    main()
