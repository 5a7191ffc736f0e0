"""A log's file, plain or compressed, as blocks of whole lines."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from flightrec.base.escaping import without_colours
from flightrec.base.printf.spec import CUT_MARK
from flightrec.target import Progress
from flightrec.target.compressed import CompressedFile, open_content
from flightrec.target.files import PlainFile

BLOCK_SIZE = 1 << 16
#: Of a longer line, only so much is read.
LONGEST_LINE = 1 << 20
#: Most blocks have a line with a time within so many bytes.
_OPENING = 1 << 10


class Block(NamedTuple):
    file: LogFile
    offset: int
    size: int
    first_line: int
    is_cut: bool = False

    def lines(self) -> list[str]:
        lines = _lines_in(self.file.content.read(self.offset, self.size))
        return [lines[0] + CUT_MARK] if self.is_cut else lines

    def first_lines(self) -> list[str]:
        """A few of its lines, for a fraction of the work."""
        return _lines_in(self.file.content.read(self.offset, min(self.size, _OPENING)))[:-1]


class LogFile:
    def __init__(self, path: str, progress: Progress | None = None) -> None:
        self.path, self._progress = path, progress
        self.content = open_content(path, progress)
        self.status = os.stat(path)

    def blocks(
        self, first_line: int, offset: int = 0, *, whole_lines: bool = False
    ) -> Iterator[Block]:
        """One pass that only counts lines, which is all that a line's number needs."""
        content = self.content
        if isinstance(content, CompressedFile) and not offset:
            content.survey(lambda offset, data: True)
        while data := content.read_up_to(offset, BLOCK_SIZE):
            size = data.rfind(b"\n") + 1
            if len(data) < BLOCK_SIZE and not whole_lines:
                size = len(data)
            if len(data) < BLOCK_SIZE and not size:
                return
            if size:
                yield Block(self, offset, size, first_line)
                first_line += data.count(b"\n")
            else:
                size = self._end_of_line(offset) - offset
                yield Block(self, offset, min(size, LONGEST_LINE), first_line, size > LONGEST_LINE)
                first_line += 1
            offset += size
            if self._progress:
                self._progress(offset, content.size)

    def has_grown(self) -> bool:
        content, size = self.content, self.content.size
        return isinstance(content, PlainFile) and content.refresh_size(size + 1) > size

    def was_replaced(self) -> bool:
        try:
            now = os.stat(self.path)
        except OSError:
            return False
        has_shrunk = isinstance(self.content, PlainFile) and now.st_size < self.content.size
        return has_shrunk or not os.path.samestat(now, self.status)

    def _end_of_line(self, offset: int) -> int:
        while data := self.content.read_up_to(offset, BLOCK_SIZE):
            if b"\n" in data:
                return offset + data.index(b"\n") + 1
            offset += len(data)
        return offset


def _lines_in(data: bytes) -> list[str]:
    # Zeros are left where a crash or `copytruncate` made a hole.
    text = without_colours(data.replace(b"\0", b"").decode("utf-8-sig", "surrogateescape"))
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n")
