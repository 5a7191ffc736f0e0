"""Puts the results of `make bench ARGS='--json FILE'` into the performance page, with its chart."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterable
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

#: Rounds that differ by less than this share of their median are given without a range.
STEADY = 0.1

Result = dict[str, Any]
Group = list[Result]


def figure_of(row: Result) -> str:
    """The median, and the range of the rounds where that tells something."""
    if row["most"] - row["least"] <= STEADY * abs(row["median"]):
        return number(row["median"])
    return f"{number(row['median'])} ({number(row['least'])}\N{EN DASH}{number(row['most'])})"


def ratio_of(row: Result) -> str:
    return f"{row['ratio']:.2f}" if row["ratio"] and row["ratio"] != 1 else ""


def verdict_of(row: Result) -> str:
    """A target that is met needs no more words than itself."""
    targets = "; ".join(row["targets"]).replace(": met", "").replace("MISSED", "**missed**")
    return targets.replace("<= ", "\N{LESS-THAN OR EQUAL TO}").replace(" x", "x")


def markdown(heading: list[str], lines: Iterable[list[str]]) -> str:
    ruler = ["---", *["--:"] * (len(heading) - 2), "---"]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (heading, ruler, *lines))


def listed(groups: list[Group]) -> str:
    lines = []
    for rows in groups:
        lines.append([f"**{rows[0]['title']}**", f"**{rows[0]['unit']}**", "", ""])
        lines += [[row["name"], figure_of(row), ratio_of(row), verdict_of(row)] for row in rows]
    return markdown(["Case", "Median", "Ratio", "Target"], lines)


def side_by_side(groups: list[Group]) -> str:
    """Groups that measure the same things in different settings: a line for each setting."""

    def line(rows: Group) -> list[str]:
        judged = [f"{ratio_of(row)} {verdict_of(row)}".strip() for row in rows if row["targets"]]
        return [rows[0]["title"], *map(figure_of, rows), "; ".join(judged)]

    names = [row["name"] for row in groups[0]]
    judged = "; ".join(row["name"] for row in groups[0] if row["targets"])
    return markdown(
        [groups[0][0]["unit"], *names, judged and f"Target: {judged}"], map(line, groups)
    )


def tables(results: list[Result]) -> str:
    groups = [list(rows) for _, rows in groupby(results, lambda row: (row["title"], row["unit"]))]
    alike = groupby(groups, lambda rows: [(row["name"], row["unit"]) for row in rows])
    parts = []
    for repeated, found in groupby((list(run) for _, run in alike), lambda run: len(run) > 1):
        runs = list(found)
        parts += map(side_by_side, runs) if repeated else [listed([run[0] for run in runs])]
    return "\n".join(parts)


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
    page.write_text(TABLE.sub(lambda _: tables(results), page.read_text()))
    chart(results, DOCS / "images" / "performance.png")


if __name__ == "__main__":
    main()
