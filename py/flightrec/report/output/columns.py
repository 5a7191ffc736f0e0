"""Tables of aligned text."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from flightrec.base.escaping import escape


def aligned(rows: Sequence[Sequence[str]], numeric: Collection[int] = ()) -> str:
    """The rows as lines, escaped. The columns numbered in `numeric` are set flush right."""
    cells = [[escape(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = (
        "  ".join(
            cell.rjust(width) if index in numeric else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths))
        )
        for row in cells
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def top_rows(
    heading: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int], most: int
) -> str:
    """A table of the first `most` rows, or with 0 of all. Nothing if there are none."""
    text = aligned([heading, *rows[: most or None]], numeric) if rows else ""
    return text + more_rows(len(rows), most)


def more_rows(count: int, most: int, kind: str = "more") -> str:
    return f"and {count - most:,} {kind}: --top 0 shows all\n" if 0 < most < count else ""
