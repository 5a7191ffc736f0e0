"""Random access to a compressed file, in bounded memory and disk.

These formats can only be read from the start. One pass keeps the blocks that will be wanted in an
unnamed temporary file; any other block that is asked for later costs another pass up to it.
"""

from __future__ import annotations

import io
import os
import sys
from collections import OrderedDict
from collections.abc import Callable

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.permissions import cannot_read
from flightrec.base.scratch import Scratch
from flightrec.target import Progress
from flightrec.target.codecs import codec_of
from flightrec.target.files import Content, PlainFile

BLOCK = 1 << 16
#: Blocks that were not known to be wanted, such as those around one that was missed: 256 MB.
RECENT_BLOCKS = 4096
_NEIGHBOURS = 256
#: The most that a file may expand to: 1 TB.
MOST_BLOCKS = 1 << 24
#: So that pointers scattered over a large heap cannot cost a pass each.
MOST_PASSES = 5
_ZEROS = bytes(BLOCK)

#: Gives the compressed bytes in a file that holds more, from that file's start.
Unwrap = Callable[[io.BufferedReader], io.BufferedReader]


def open_content(path: str, progress: Progress | None = None) -> Content:
    """What a file holds, unpacked if it is compressed."""
    file = PlainFile(path)
    if not codec_of(file.read_up_to(0, 16)):
        return file
    file.close()
    return CompressedFile(path, progress)


class _KeptBlocks:
    """Blocks in a temporary file: some for good, the others until newer ones need their room."""

    def __init__(self) -> None:
        self._file = Scratch()
        self._pinned: dict[int, int] = {}
        self._recent: OrderedDict[int, int] = OrderedDict()
        self._places = 0

    def __contains__(self, block: int) -> bool:
        return block in self._pinned or block in self._recent

    @property
    def size(self) -> int:
        return self._places * BLOCK

    def put(self, block: int, data: bytes, *, pinned: bool) -> None:
        if block in self:
            return
        if not pinned and len(self._recent) >= RECENT_BLOCKS:
            place = self._recent.popitem(last=False)[1]
        else:
            place = self.size
            self._places += 1
        self._file.write(place, data)
        (self._pinned if pinned else self._recent)[block] = place

    def get(self, block: int, start: int, size: int) -> bytes:
        if block in self._recent:
            self._recent.move_to_end(block)
        place = self._pinned[block] if block in self._pinned else self._recent[block]
        return self._file.read(place + start, size)

    def close(self) -> None:
        self._file.close()


class CompressedFile(Content):
    """`size` is known once `survey` has run; until then, only `read_up_to` is of use."""

    def __init__(
        self, path: str, progress: Progress | None = None, unwrap: Unwrap = lambda file: file
    ) -> None:
        self.path = path
        self.size = sys.maxsize
        self.passes = 0
        #: A read was refused for want of another pass.
        self.gave_up = False
        self._progress, self._unwrap = progress, unwrap
        self._kept = _KeptBlocks()
        try:
            self._file = open(path, "rb")  # noqa: SIM115 - closed by close()
            codec = codec_of(unwrap(self._file).read(16))
        except OSError as error:
            raise cannot_read(path, error) from None
        if codec is None:
            raise FlightrecError(f"{path} is not compressed in any way that flightrec knows")
        self._codec = codec
        self._stream_name = f"the {codec.name} stream of {path}"
        self._packed_size = os.fstat(self._file.fileno()).st_size
        self._is_zero = bytearray()  # for each block met so far
        self._rewind()

    @property
    def disk_used(self) -> int:
        return self._kept.size

    def survey(self, is_wanted: Callable[[int, bytes], bool]) -> None:
        """Read to the end, keeping each block that `is_wanted(offset, data)` picks."""
        for block in range(self._next):
            is_wanted(block * BLOCK, self.read_up_to(block * BLOCK, BLOCK))
        while data := self._advance():
            block = self._next - 1
            if not self._is_zero[block] and is_wanted(block * BLOCK, data):
                self._kept.put(block, data, pinned=True)

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or offset + size > self.size:
            raise UnreadableError(f"{self.path} ends before byte {offset + size}")
        data = self.read_up_to(offset, size)
        if len(data) < size:
            raise UnreadableError(f"{self.path} changed while it was being read")
        return data

    def read_up_to(self, offset: int, size: int) -> bytes:
        pieces = []
        end = offset + size
        while offset < min(end, self.size):
            block, start = divmod(offset, BLOCK)
            if not self._has(block):
                self._fetch(block)
            length = min(BLOCK - start, min(end, self.size) - offset)
            if length <= 0 or not self._has(block):
                break
            zero = self._is_zero[block]
            pieces.append(_ZEROS[:length] if zero else self._kept.get(block, start, length))
            offset += length
        return b"".join(pieces)

    def close(self) -> None:
        self._kept.close()
        self._file.close()

    def _has(self, block: int) -> bool:
        return block < len(self._is_zero) and (bool(self._is_zero[block]) or block in self._kept)

    def _fetch(self, block: int) -> None:
        if block < self._next:
            if self.passes >= MOST_PASSES:
                self.gave_up = True
                raise UnreadableError(f"that part of {self.path} needs the file to be unpacked")
            self._rewind()
        surveyed = self.size != sys.maxsize
        while self._next <= block + surveyed * _NEIGHBOURS and (data := self._advance()):
            if self._next > block - _NEIGHBOURS and not self._is_zero[self._next - 1]:
                self._kept.put(self._next - 1, data, pinned=not surveyed)

    def _rewind(self) -> None:
        self._file.seek(0)
        try:
            self._stream, self._codec_error = self._codec.open(self._unwrap(self._file))
        except ImportError:
            raise FlightrecError(
                f"{self.path} is compressed with {self._codec.name}, which needs the Python "
                f"package {self._codec.package}: install that, or unpack the file first"
            ) from None
        self._next = 0
        self._ended = False
        self.passes += 1

    def _advance(self) -> bytes:
        """The next block, which is short or empty at the end."""
        data = b""
        while len(data) < BLOCK and not self._ended:
            try:
                piece = self._stream.read1(BLOCK - len(data))
            except EOFError:
                piece, self.damage = b"", f"{self._stream_name} ends early"
            except (OSError, self._codec_error) as error:
                piece, self.damage = b"", f"{self._stream_name} is damaged ({error})"
            data += piece
            if not piece:
                self._ended = True
                self.size = min(self.size, self._next * BLOCK + len(data))
        if self._next >= MOST_BLOCKS:
            raise FlightrecError(f"{self.path} expands to over 1 TB, which is the limit")
        if data:
            if self._next == len(self._is_zero):
                self._is_zero.append(data == _ZEROS)
            self._next += 1
            if self._progress and self._next % 64 == 0:
                self._progress(self._file.tell(), self._packed_size)
        return data
