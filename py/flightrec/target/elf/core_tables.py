"""What the head and the ELF notes of a core say about its process."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from flightrec.base.errors import FlightrecError
from flightrec.target import Fault, Region, elf
from flightrec.target.thread_ids import Descriptor

#: The kernel's default allows 65,530 mappings, and the largest common setting a million.
MOST_SEGMENTS = 1 << 21
MOST_NOTE_BYTES = 1 << 28

NT_PRSTATUS, NT_PRPSINFO, NT_AUXV = 1, 3, 6
NT_SIGINFO, NT_FILE = 0x53494749, 0x46494C45
NT_ARM_TLS = 0x401
AT_ENTRY, AT_RANDOM = 9, 25
_EM_X86_64 = 62
_X86_64_FS_BASE = 112 + 21 * 8
_SIGSTOP = 19
_SIGNALS_WITH_ADDRESS = (4, 7, 8, 11)
_SI_KERNEL = 0x80
_SEGMENTS_A_READ = 1024

#: Returns as many of `size` bytes from an offset as the file has.
ShortReader = Callable[[int, int], bytes]


def read_tables(read: ShortReader, label: str) -> tuple[elf.Header, list[elf.Segment]]:
    """The core's header and those of its program headers that survive."""
    head = read(0, 64)
    header = elf.parse_header(head)
    if header is None and len(head) < 64 and elf.MAGIC.startswith(head[:4]):
        raise FlightrecError(f"{label} is truncated inside its ELF header: nothing survives")
    if header is None or header.type != elf.ET_CORE:
        raise FlightrecError(f"{label} is not a core file, or its header is damaged")

    # A count of 65,535 or more is kept at the very end of the file, which a truncated core has
    # lost and a compressed one has not reached. But the table ends where the data begins.
    open_ended = header.segment_count == elf.PN_XNUM
    count = MOST_SEGMENTS + 1 if open_ended else header.segment_count
    segments: list[elf.Segment] = []
    while len(segments) < count:
        offset = header.table_offset + len(segments) * header.segment_size
        wanted = min(_SEGMENTS_A_READ, count - len(segments))
        batch = header.segments(read(offset, wanted * header.segment_size))
        for segment in batch:
            if len(segments) >= count or (open_ended and segment.type == 0):
                return header, segments
            segments.append(segment)
            if open_ended and segment.file_size and segment.offset > header.table_offset:
                count = min(count, (segment.offset - header.table_offset) // header.segment_size)
        if len(batch) < wanted and len(segments) < count:
            raise FlightrecError(f"{label} is truncated inside its segment table: nothing survives")
    if len(segments) > MOST_SEGMENTS:
        raise FlightrecError(f"{label} has over {MOST_SEGMENTS:,} segments, which is the limit")
    return header, segments


@dataclass
class CoreFacts:
    """The facts in a core's ELF notes. Those that it lacks are None."""

    pid: int | None = None
    fault: Fault | None = None
    entry: int | None = None
    #: The mapped files. Whether they were writable is not said here.
    files: list[Region] = field(default_factory=list)
    #: What the main thread was called, if not after the program.
    name: str | None = None
    has_status: bool = False
    #: An address in the main thread's stack.
    stack: int | None = None
    command: str | None = None
    descriptors: dict[int, Descriptor] = field(default_factory=dict)


def read_facts(read: ShortReader, header: elf.Header, segments: Iterable[elf.Segment]) -> CoreFacts:
    first: dict[int, bytes] = {}  # the thread that took the signal comes first
    budget, is_gdbs = MOST_NOTE_BYTES, False
    descriptors: dict[int, Descriptor] = {}
    thread = 0  # a thread's other notes follow its status
    for segment in segments:
        if segment.type == elf.PT_NOTE and budget > 0:
            data = read(segment.offset, min(segment.file_size, budget))
            budget -= len(data)
            for note in header.notes(data):
                is_gdbs |= note.owner == b"GDB"
                if note.owner == b"CORE":
                    first.setdefault(note.type, note.data)
                    thread = _thread(header, note.data) if note.type == NT_PRSTATUS else thread
                if descriptor := _descriptor(header, note):
                    descriptors[thread] = descriptor
    vector = _auxiliary_vector(header, first.get(NT_AUXV, b""))
    return CoreFacts(
        _pid(header, first.get(NT_PRPSINFO, b"")),
        _fault(header, first.get(NT_PRSTATUS, b""), first.get(NT_SIGINFO, b"")),
        vector.get(AT_ENTRY),
        _files(header, first.get(NT_FILE, b"")),
        None if is_gdbs else _name(first.get(NT_PRPSINFO, b"")),
        NT_PRSTATUS in first,
        vector.get(AT_RANDOM),
        os.fsdecode(first.get(NT_PRPSINFO, b"")[-96:-80].partition(b"\0")[0]) or None,
        descriptors,
    )


def _thread(header: elf.Header, status: bytes) -> int:
    return _number(header, status, 16 + 2 * header.word_size, "i")


def _descriptor(header: elf.Header, note: elf.ElfNote) -> Descriptor | None:
    """On x86-64 it follows the thread pointer, and on AArch64 it ends there."""
    if (note.owner, note.type, header.machine) == (b"CORE", NT_PRSTATUS, _EM_X86_64):
        pointer = _number(header, note.data, _X86_64_FS_BASE, "Q")
        return Descriptor(pointer, 1024) if pointer else None
    if (note.owner, note.type) == (b"LINUX", NT_ARM_TLS):
        pointer = _number(header, note.data, 0, "Q")
        return Descriptor(pointer - 2304, 2304) if pointer else None
    return None


def _number(header: elf.Header, data: bytes, offset: int, code: str) -> int:
    """0 if the data end before it."""
    shape = struct.Struct(header.endian + code)
    return int(shape.unpack_from(data, offset)[0]) if len(data) >= offset + shape.size else 0


def _pid(header: elf.Header, info: bytes) -> int | None:
    # The width of the user ids before it varies; what follows it does not.
    if len(info) < 112:
        return None
    return struct.unpack_from(header.endian + "i", info, len(info) - 112)[0] or None


def _name(info: bytes) -> str | None:
    """A debugger that writes a core puts the command's name there, whatever the thread's was."""
    name, command = (part.partition(b"\0")[0] for part in (info[-96:-80], info[-80:]))
    if len(info) < 112 or os.path.basename(command.partition(b" ")[0])[:15] == name[:15]:
        return None
    return name.decode("utf-8", "surrogateescape")


def _fault(header: elf.Header, status: bytes, info: bytes) -> Fault | None:
    shape = struct.Struct(f"{header.endian}12xh2x{2 * header.word_size}xi")
    if len(status) < shape.size:
        return None
    signal, thread = shape.unpack_from(status)
    if signal in (0, _SIGSTOP):
        return None
    shape = struct.Struct(header.endian + ("i4xi4xQ" if header.word_size == 8 else "i4xiI"))
    if len(info) >= shape.size and signal in _SIGNALS_WITH_ADDRESS:
        number, code, address = shape.unpack_from(info)
        if number == signal and 0 < code < _SI_KERNEL:
            return Fault(thread, signal, address)
    return Fault(thread, signal)


def _auxiliary_vector(header: elf.Header, vector: bytes) -> dict[int, int]:
    whole = vector[: len(vector) - len(vector) % (2 * header.word_size)]
    return dict(struct.iter_unpack(header.endian + 2 * header.word, whole))


def _files(header: elf.Header, data: bytes) -> list[Region]:
    table = 2 * header.word_size
    if len(data) < table:
        return []
    count, page = struct.unpack_from(header.endian + 2 * header.word, data)
    names = table + count * 3 * header.word_size
    if names > len(data):
        return []
    rows = struct.iter_unpack(header.endian + 3 * header.word, data[table:names])
    return [
        Region(start, end, False, os.fsdecode(name), offset * page)
        for (start, end, offset), name in zip(rows, data[names:].split(b"\0", count))
    ]
