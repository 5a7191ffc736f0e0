"""A trace's lines until it is complete: a span may turn out not to nest long after it began."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from tempfile import TemporaryFile


class Draft:
    """Keeps lines in a temporary file, and in memory only what replaces some of them."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 - `close` does that
        self._sizes: list[int] = []
        self._replaced: dict[int, dict[int, str]] = defaultdict(dict)

    @property
    def pages(self) -> int:
        return len(self._sizes)

    def add_page(self, lines: list[str]) -> None:
        self._sizes.append(self._file.write("\0".join(lines).encode()))

    def replace(self, page: int, position: int, line: str) -> None:
        """An empty line is left out."""
        self._replaced[page][position] = line

    def texts(self, separator: str) -> Iterator[str]:
        """Each page's lines, joined."""
        self._file.seek(0)
        for page, size in enumerate(self._sizes):
            lines = self._file.read(size).decode().split("\0")
            for position, line in self._replaced.pop(page, {}).items():
                lines[position] = line
            if text := separator.join(filter(None, lines)):
                yield text

    def close(self) -> None:
        self._file.close()
