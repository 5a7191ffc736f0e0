"""zstd and lz4 need compiled packages, so in a debugger the installed command unpacks them.

`flightrec --unpack CODEC` copies its input to its output, unpacked. With `blocks` for a CODEC it
answers each zstd frame with its content, so that a spool is still read a block at a time.
"""

from __future__ import annotations

import io
import os
import struct
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING

from flightrec.base.errors import FlightrecError

if TYPE_CHECKING:
    from flightrec.target.codecs import Codec

#: Set in a debugger: gives the installed command and its environment.
installed: Callable[[], tuple[list[str], dict[str, str]]] | None = None

_MOST_BYTES = 1 << 31
_HEAD = struct.Struct("<?I")  # whether it is a complaint, and its size
_DAMAGED, _ENDS_EARLY = 3, 4  # exit statuses


class DamageError(Exception):
    """The packed bytes are at fault."""


def unpack_block(packed: bytes) -> bytes:
    """The content of one zstd frame."""
    return _BLOCKS.unpack(packed) if installed else _unpack_here(packed)


def _unpack_here(packed: bytes) -> bytes:
    import zstandard

    try:
        if not 0 <= zstandard.frame_content_size(packed) <= _MOST_BYTES:
            raise DamageError("its size is absurd")
        return zstandard.ZstdDecompressor().decompress(packed)
    except zstandard.ZstdError as error:
        raise DamageError(str(error)) from None


# ---------------------------------------------------------------- in the debugger


class _Child:
    """The command. It has a session of its own, so that Ctrl-C for the program spares it."""

    def __init__(self, what: str, source: IO[bytes] | int) -> None:
        assert installed
        command, environment = installed()
        self.process = subprocess.Popen(
            [*command, "--unpack", what],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        weakref.finalize(self, _end, self.process)

    def last_words(self) -> str:
        assert self.process.stderr
        lines = self.process.stderr.read().decode(errors="replace").splitlines()
        self.process.wait()
        return lines[-1].removeprefix("flightrec: ") if lines else ""

    def failure(self, why: str) -> FlightrecError:
        return FlightrecError(f"the `flightrec` command could not unpack it: {why or 'it ended'}")


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


class _Blocks:
    def __init__(self) -> None:
        self._idle: _Child | None = None

    def unpack(self, packed: bytes) -> bytes:
        # One that is interrupted in the middle of an answer is not used again.
        child, self._idle = self._idle, None
        if child is None or child.process.poll() is not None:
            child = _Child("blocks", subprocess.PIPE)
        assert child.process.stdin and child.process.stdout
        with suppress(BrokenPipeError):
            _send(child.process.stdin, packed)
        answer = _receive(child.process.stdout)
        if answer is None:
            raise child.failure(child.last_words())
        self._idle = child
        is_complaint, data = answer
        if is_complaint:
            raise DamageError(data.decode(errors="replace"))
        return data


_BLOCKS = _Blocks()


class Stream:
    """A file's content, which fails as a codec's own stream does."""

    def __init__(self, codec: str, file: io.BufferedReader) -> None:
        self._file = file
        # Opened anew, as an earlier pass's command may still be moving its own position.
        self._packed = open(f"/proc/self/fd/{file.fileno()}", "rb", 0)  # noqa: SIM115
        weakref.finalize(self, self._packed.close)
        self._child = _Child(codec, self._packed)

    def read1(self, size: int) -> bytes:
        process = self._child.process
        assert process.stdout
        data = os.read(process.stdout.fileno(), size)
        self._file.seek(self._packed.tell())  # which is how progress is told
        if not data:
            why = self._child.last_words()
            if process.returncode == _ENDS_EARLY:
                raise EOFError
            if process.returncode == _DAMAGED:
                raise DamageError(why)
            if process.returncode:
                raise self._child.failure(why)
        return data


def _send(pipe: IO[bytes], data: bytes, *, is_complaint: bool = False) -> None:
    pipe.write(_HEAD.pack(is_complaint, len(data)))
    pipe.write(data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> tuple[bool, bytes] | None:
    head = pipe.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    is_complaint, size = _HEAD.unpack(head)
    data = pipe.read(size)
    return (is_complaint, data) if len(data) == size else None


# ---------------------------------------------------------------- in the command


def serve_blocks() -> int:
    while request := _receive(sys.stdin.buffer):
        try:
            _send(sys.stdout.buffer, _unpack_here(request[1]))
        except DamageError as error:
            _send(sys.stdout.buffer, str(error).encode(), is_complaint=True)
    return 0


def serve_stream(codec: Codec) -> int:
    with open(0, "rb", closefd=False) as file:
        stream, damage = codec.open(file)
        while True:
            try:
                data = stream.read1(1 << 16)
            except EOFError:
                return _ENDS_EARLY
            except (OSError, damage) as error:
                print(error, file=sys.stderr)
                return _DAMAGED
            if not data:
                return 0
            sys.stdout.buffer.write(data)
