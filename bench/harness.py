"""Measures things side by side. A file in cases/ defines `run(bench)`:

    def run(bench):
        program = bench.lab.compile(Path(__file__).with_suffix(".c"), flags=["-O2"])
        bench.compare(
            "A record with a channel",
            "ns",
            Row("record", lambda: float(bench.lab.run(program, "plain").stdout)),
            Row("exported", lambda: float(bench.lab.run(program, "export").stdout), extra=15),
        )

`bench.lab` is the tests' Lab, in a directory that is removed afterwards. A measurement checks
its own work and raises if that is wrong. Keep a case under a minute.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

PROGRAMS = Path(__file__).resolve().parent / "programs"


class Row(NamedTuple):
    """One thing to measure, and at most one kind of target for it."""

    name: str
    measure: Callable[[], float]
    #: The row that the ratio refers to; the first, if none is named.
    against: str | None = None
    ratio: float | None = None  # at most this many times the other row
    extra: float | None = None  # at most this much more than the other row
    most: float | None = None
    least: float | None = None
    #: And less than this row too.
    ahead_of: str | None = None


def seconds(action: Callable[[], object]) -> float:
    """How long an action takes."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@dataclass
class Bench:
    lab: Any
    rounds: int = 7
    results: list[dict[str, Any]] = field(default_factory=list)

    def compare(self, title: str, unit: str, *rows: Row, rounds: int | None = None) -> None:
        """Measures the rows in turn, several times over, and prints medians, spread and ratios."""
        samples: dict[str, list[float]] = {row.name: [] for row in rows}
        for _ in range(min(rounds or self.rounds, self.rounds)):
            for row in rows:
                samples[row.name].append(row.measure())
        medians = {name: statistics.median(values) for name, values in samples.items()}
        print(f"\n{title} ({unit})")
        for row in rows:
            base = medians[row.against or rows[0].name]
            absolute = row.most is not None or row.least is not None
            result = {
                "title": title,
                "unit": unit,
                "name": row.name,
                "median": medians[row.name],
                "least": min(samples[row.name]),
                "most": max(samples[row.name]),
                "ratio": medians[row.name] / base if base and not absolute else None,
                **_verdict(row, medians, base),
            }
            self.results.append(result)
            print(_line(result), flush=True)

    def missing(self, what: str, remedy: str) -> None:
        """Names a peer or tool that could not be measured."""
        print(f"\nNot measured: {what}. {remedy}", flush=True)


def _verdict(row: Row, medians: dict[str, float], base: float) -> dict[str, Any]:
    value, checks = medians[row.name], []
    if row.ratio is not None:
        checks.append((f"<= {row.ratio:g} x", value <= row.ratio * base))
    if row.extra is not None:
        checks.append((f"<= +{row.extra:g}", value - base <= row.extra))
    if row.most is not None:
        checks.append((f"<= {row.most:g}", value <= row.most))
    if row.least is not None:
        checks.append((f">= {row.least:g}", value >= row.least))
    if row.ahead_of in medians:
        checks.append((f"ahead of {row.ahead_of}", value < medians[row.ahead_of]))
    targets = [f"{text}: {'met' if met else 'MISSED'}" for text, met in checks]
    return {"targets": targets, "met": all(met for _, met in checks)}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 999 else f"{value:.3g}"


def _line(result: dict[str, Any]) -> str:
    spread = f"({number(result['least'])} to {number(result['most'])})"
    ratio = "" if result["ratio"] is None else f"{result['ratio']:.2f} x"
    columns = f"{result['name']:<46} {number(result['median']):>9} {spread:<22} {ratio:>9}"
    return f"  {columns}  {'; '.join(result['targets'])}".rstrip()
