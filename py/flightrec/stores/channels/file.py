"""The channel file, in the format of c3d/recorder, for any word size and byte order.

It is read with pread, never mapped, so a file that shrinks gives an error and not a SIGBUS.
"""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from flightrec.base.errors import FlightrecError, UnreadableError

DEFAULT_PATH = "/tmp/recorder_share"
COMMAND_BYTES = 1024

_MAGICS = {0xC0DABABF: 8, 0xC0DABABE: 4}
_VERSION = 0x010200
_LONGEST_TEXT = 4096
_LOOKS = 16
_PATIENCE = 20  # reads after which a writer that has not finished is taken for dead


class UnfinishedFileError(FlightrecError):
    """The file is absent, empty or cut short. A program may yet write it."""


class SampleType(IntEnum):
    NONE = 0
    INVALID = 1
    SIGNED = 2
    UNSIGNED = 3
    REAL = 4


class _Layout(NamedTuple):
    """Each struct stops where a ring of six words begins."""

    word: str
    header: str  # magic, version, serial, head, free list, mark
    channel: str  # type, next, name, description, unit, min, max


class _Ring(NamedTuple):
    size: int
    item_size: int
    reader: int
    writer: int
    commit: int
    overflow: int


_LAYOUTS = {
    8: (_Layout("Q", "III4xqqq", "I4xqqqq8s8s"),),
    4: (
        _Layout("I", "IIIiii", "Iiiii4s4s"),
        _Layout("I", "IIIqqq", "Iqqqq4s4s"),  # 64-bit offsets, as on i386
        _Layout("I", "III4xqqq", "I4xqqqq4s4s"),  # and as on ARM
    ),
}


@dataclass(eq=False)
class Channel:
    """A channel, and how far this reader has come in it."""

    offset: int
    name: str
    description: str
    unit: str
    size: int
    type: SampleType
    limits: tuple[float, float] | None
    cursor: int | None = None
    waits: int = 0


class Samples(NamedTuple):
    """Pairs of words (ticks, value), and how many were overwritten just before them."""

    data: bytes
    missed: int = 0


def share_path() -> str:
    return os.environ.get("RECORDER_SHARE") or DEFAULT_PATH


def is_channel_file(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return _byte_order_of(file.read(4)) is not None
    return False


def _byte_order_of(head: bytes) -> Literal["<", ">"] | None:
    orders: tuple[Literal["<", ">"], ...] = ("<", ">") if len(head) >= 4 else ()
    return next((o for o in orders if struct.unpack_from(o + "I", head)[0] in _MAGICS), None)


def _open_own(path: str) -> int:
    flags = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
    try:
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid():
            descriptor = os.open(path, flags | (os.O_RDWR if os.access(path, os.W_OK) else 0))
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
            os.close(descriptor)
            raise UnfinishedFileError(f"{path} is being replaced: try again")
    except OSError as error:
        if error.errno == errno.ENOENT:
            raise UnfinishedFileError(f"there is no {path}: start a program that exports") from None
        raise FlightrecError(f"cannot open {path}: {error.strerror}") from None
    if stat.S_ISLNK(status.st_mode):
        raise FlightrecError(f"{path} is a symbolic link, which is not followed: name the file")
    if not stat.S_ISREG(status.st_mode):
        raise FlightrecError(f"{path} is not a plain file: name a channel file")
    raise FlightrecError(f"{path} belongs to another user: run as that user, or use a copy")


class ChannelFile:
    """An open channel file. `channels` is oldest first; `refresh` brings it up to date."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.channels: list[Channel] = []
        #: Some of the list of channels could not be followed.
        self.damaged = False
        self._descriptor = _open_own(path)
        try:
            self._recognise()
            self.refresh()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> ChannelFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def tick_ns(self) -> int:
        return 1000 if self.word_size == 8 else 1_000_000

    def value_code(self, kind: SampleType) -> str:
        """The letter by which `struct` reads a word of that type."""
        if kind is SampleType.REAL:
            return "d" if self.word_size == 8 else "f"
        return self._word.lower() if kind is SampleType.SIGNED else self._word

    def _recognise(self) -> None:
        head = os.pread(self._descriptor, 12, 0)
        if not head.strip(b"\0"):
            raise UnfinishedFileError(f"{self.path} is empty: start a program that exports")
        order = _byte_order_of(head)
        if order is None:
            raise FlightrecError(f"{self.path} is not a channel file: check RECORDER_SHARE")
        magic, version, self._serial = struct.unpack(order + "III", self._read(0, 12))
        if version != _VERSION:
            raise FlightrecError(
                f"{self.path} has channels of version {version:#x}: only {_VERSION:#x} can be read"
            )
        self.byte_order, self.word_size = order, _MAGICS[magic]
        self._modulus = 1 << 8 * self.word_size
        for layout in _LAYOUTS[self.word_size]:
            self._word = layout.word
            self._header = struct.Struct(order + layout.header)
            self._channel = struct.Struct(order + layout.channel)
            self._ring = struct.Struct(order + 6 * layout.word)
            commands = self._ring_at(self._header.size)
            if (commands.size, commands.item_size) == (COMMAND_BYTES, 1):
                self._read(self._header.size + self._ring.size, COMMAND_BYTES)
                return
        raise FlightrecError(f"{self.path} has a damaged header: start its program again")

    def _read(self, offset: int, size: int) -> bytes:
        try:
            data = os.pread(self._descriptor, size, offset)
        except OSError as error:
            raise UnfinishedFileError(f"cannot read {self.path}: {error.strerror}") from None
        if len(data) < size:
            raise UnfinishedFileError(f"{self.path} was cut short: start its program again")
        return data

    def _ring_at(self, offset: int) -> _Ring:
        return _Ring._make(self._ring.unpack(self._read(offset, self._ring.size)))

    def _distance(self, start: int, end: int) -> int:
        """From one index to another, which may have wrapped; negative if it lies before."""
        half = self._modulus // 2
        return (end - start + half) % self._modulus - half

    # ------------------------------------------------------------ channels

    def is_current(self) -> bool:
        """False once a program has started this file, or another in its place, anew."""
        with suppress(OSError):
            if not os.path.samestat(os.lstat(self.path), os.fstat(self._descriptor)):
                return False
        magic, _, serial = struct.unpack(self.byte_order + "III", self._read(0, 12))
        return magic in _MAGICS and bool(serial == self._serial)

    def refresh(self) -> None:
        *_, head, free_list, _ = self._header.unpack(self._read(0, self._header.size))
        known = {channel.offset: channel for channel in self.channels}
        length = os.fstat(self._descriptor).st_size
        found: dict[int, Channel] = {}
        # The original's programs put all their channels on the free list when they exit.
        offset = head or free_list
        while self._header.size < offset < length and offset not in found:
            try:
                channel, following = self._channel_at(offset, length, known.get(offset))
            except (UnfinishedFileError, UnreadableError):
                break
            found[offset], offset = channel, following
        self.damaged = offset != 0
        if self.damaged:
            found.update(known)
        if self.damaged and not found:
            raise UnfinishedFileError(
                f"{self.path} was cut short or damaged: start its program again"
            )
        self.channels = [found[offset] for offset in sorted(found)]

    def _channel_at(self, offset: int, length: int, known: Channel | None) -> tuple[Channel, int]:
        number, following, *texts, low, high = self._channel.unpack(
            self._read(offset, self._channel.size)
        )
        kind = SampleType(number) if number <= SampleType.REAL else SampleType.INVALID
        if known:
            known.type = kind
            return known, following
        size, item_size, *_ = self._ring_at(offset + self._channel.size)
        if item_size != 2 * self.word_size or not 0 < size * item_size < length - offset:
            raise UnreadableError("impossible ring")
        name, description, unit = (self._text_at(offset + text, length) for text in texts)
        least, most = struct.unpack(self.byte_order + 2 * self.value_code(kind), low + high)
        limits = (least, most) if -1e150 < least < most < 1e150 else None
        return Channel(offset, name, description, unit, size, kind, limits), following

    def _text_at(self, offset: int, length: int) -> str:
        if not 0 < offset < length:
            raise UnreadableError("text outside the file")
        data = self._read(offset, min(_LONGEST_TEXT, length - offset))
        return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")

    # ------------------------------------------------------------ samples

    def read(self, channel: Channel) -> Samples:
        """The finished samples since the last call. The first call gives all that are left."""
        ring = channel.offset + self._channel.size
        end = self._finished(channel, ring)
        if end is None:
            return Samples(b"")
        fresh = end if channel.cursor is None else self._distance(channel.cursor, end)
        if fresh <= 0:
            return Samples(b"")
        if channel.type < SampleType.SIGNED:
            self.refresh()  # the first sample brings the type
        count = min(fresh, channel.size)
        first, item = (end - count) % self._modulus, 2 * self.word_size
        run = min(count, channel.size - first % channel.size)
        data = self._read(ring + self._ring.size + first % channel.size * item, run * item)
        if run < count:
            data += self._read(ring + self._ring.size, (count - run) * item)
        writer = self._ring_at(ring).writer
        spoilt = min(count, max(0, self._distance(first, writer) - channel.size))
        missed = 0 if channel.cursor is None else fresh - count + spoilt
        channel.cursor = end
        return Samples(data[spoilt * item :] if channel.type >= SampleType.SIGNED else b"", missed)

    def _finished(self, channel: Channel, ring: int) -> int | None:
        # `commit` only counts finished samples: while it trails `writer`, any may be missing.
        for _ in range(_LOOKS):
            now = self._ring_at(ring)
            if now.writer == now.commit:
                channel.waits = 0
                return now.commit
        channel.waits += 1
        return now.commit if channel.waits > _PATIENCE or channel.cursor is None else None

    # ------------------------------------------------------------ commands

    def commands_waiting(self) -> bool:
        commands = self._ring_at(self._header.size)
        return commands.reader != commands.writer

    def send(self, specification: str) -> bool:
        """Queue a trace specification for the program. False if there is no room for it now."""
        text = os.fsencode(specification) + b":"  # messages have no other framing
        ring, word = self._header.size, struct.Struct(self.byte_order + self._word)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # against other scopes
        except BlockingIOError:
            return False
        try:
            _, _, reader, writer, commit, _ = self._ring_at(ring)
            if writer != commit or (writer - reader) % self._modulus + len(text) >= COMMAND_BYTES:
                return False
            end, place = word.pack((writer + len(text)) % self._modulus), writer % COMMAND_BYTES
            run = COMMAND_BYTES - place
            os.pwrite(self._descriptor, end, ring + 3 * word.size)
            os.pwrite(self._descriptor, text[:run], ring + self._ring.size + place)
            os.pwrite(self._descriptor, text[run:], ring + self._ring.size)
            os.pwrite(self._descriptor, end, ring + 4 * word.size)
        except OSError as error:
            raise FlightrecError(f"cannot send commands to {self.path}: {error.strerror}") from None
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        return True
