"""Cores as sources of bytes: every word size and byte order, cut, compressed and enormous."""

import gzip
import os
import random
import struct

import pytest

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.sources import Options
from flightrec.sources.open_compressed import open_memory
from flightrec.target import Fault, Region, compressed, compressed_core
from flightrec.target.core import CoreMemory
from flightrec.target.image import CHUNK_CHECK
from flightrec.target.process import ProcessMemory
from support import wait_until


def make_core(path, loads, wide=True, endian="<"):
    """Writes a core of `loads`, (address, bytes, size in memory), with the kernel's notes."""
    word, size = ("Q", 8) if wide else ("I", 4)

    def note(kind, shape, *fields):
        data = struct.pack(endian + shape, *fields)
        return struct.pack(endian + "III8s", 5, len(data), kind, b"CORE") + data

    def row(kind, offset, address, held, extent):
        if wide:
            return struct.pack(endian + "IIQQQQQQ", kind, 6, offset, address, 0, held, extent, 1)
        return struct.pack(endian + "8I", kind, offset, address, 0, held, extent, 6, 1)

    notes = note(1, f"12xh2x{2 * size}xi", 11, 43) + note(3, f"{3 * size}xi108x", 42)
    notes += note(0x53494749, f"iii{size - 4}x{word}", 11, 0, 1, 0xBAD)
    notes += note(0x46494C45, f"5{word}8s", 1, 4096, 0x1000, 0x3000, 2, b"/a file")
    count, header_size, row_size = len(loads) + 1, 40 + 3 * size, 8 + 6 * size
    offset = header_size + count * row_size
    rows = [row(4, offset, 0, len(notes), 0)]
    offset += len(notes)
    for address, data, extent in loads:
        rows.append(row(1, offset, address, len(data), extent))
        offset += len(data)
    ident = b"\x7fELF" + bytes([1 + wide, 1 + (endian == ">"), 1])
    fields = (4, 0, 1, 0, header_size, 0, 0, header_size, row_size, min(count, 0xFFFF))
    header = struct.pack(f"{endian}16sHHI3{word}IHHH6x", ident, *fields)
    path.write_bytes(b"".join([header, *rows, notes, *(data for _, data, _ in loads)]))
    return str(path)


LOADS = [(0x1000, b"a" * 0x1000, 0x1000), (0x2000, b"b" * 16, 0x1000), (0x9000, b"", 0x1000)]


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("wide", [True, False])
def test_word_sizes_and_byte_orders(tmp_path, wide, endian):
    memory = CoreMemory(make_core(tmp_path / "c", LOADS, wide, endian))
    assert (memory.pid, memory.fault(), memory.notes()) == (42, Fault(43, 11, 0xBAD), [])
    assert memory.regions() == [
        Region(0x1000, 0x2000, True, "/a file", 0x2000),
        Region(0x2000, 0x2010, True, "/a file", 0x3000),
    ]
    assert [region.end for region in memory.mappings()] == [0x2000, 0x3000, 0xA000]
    assert memory.read(0x1FFE, 4) == b"aabb"
    for address, size in [(0x200F, 2), (0x9000, 1), (0xFFF, 2), (0x1000, 2**62), (2**64, 1)]:
        with pytest.raises(UnreadableError):
            memory.read(address, size)


def test_truncation_at_every_byte(tmp_path):
    path = make_core(tmp_path / "c", [(0x1000, b"a" * 40, 40), (0x2000, b"b" * 40, 40)])
    size = os.path.getsize(path)
    for length in reversed(range(1, size)):
        os.truncate(path, length)
        if length < 64 + 3 * 56:
            with pytest.raises(FlightrecError, match=r"truncated.*nothing survives"):
                CoreMemory(path)
            continue
        memory = CoreMemory(path)
        held = b"".join(memory.read(r.start, r.end - r.start) for r in memory.regions())
        assert held == (b"a" * 40 + b"b" * 40)[: max(0, 80 - size + length)]
        assert f"truncated: it has {length} of {size} bytes" in memory.notes()[0]


def test_damaged_tables_give_a_message_or_a_memory(tmp_path):
    path = tmp_path / "c"
    make_core(path, [(0x1000, b"\x7fELF\2\1" + bytes(99), 4096)])
    whole, chance, opened = path.read_bytes(), random.Random(3), 0
    for _ in range(1000):
        data = bytearray(whole)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(data)
        try:
            memory = CoreMemory(str(path))
        except FlightrecError:
            continue
        opened += 1
        assert memory.symbol("main") is None
        for region in memory.regions():
            assert len(memory.read(region.start, region.end - region.start)) <= len(data)
    assert opened > 900


@pytest.mark.parametrize("count", [65_533, 65_534, 70_000])
def test_the_count_of_segments_may_overflow_its_field(tmp_path, count):
    loads = [(0x2000 * n, struct.pack("Q", n), 4096) for n in range(1, count + 1)]
    memory = CoreMemory(make_core(tmp_path / "c", loads))
    assert len(memory.regions()) == count and not memory.notes()
    assert memory.read(0x2000 * count, 8) == struct.pack("Q", count)


def test_a_compressed_core_keeps_the_rings_and_finds_the_rest_again(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "RECENT_BLOCKS", 4)
    monkeypatch.setattr(compressed, "_NEIGHBOURS", 1)
    monkeypatch.setattr(compressed_core, "_EDGE", 1 << 16)
    base, ring_at, ring_size = 1 << 30, 5 << 20, 1 << 18
    heap = bytearray(b"".join(struct.pack("Q", n) * 512 for n in range(1, 4097)))
    head = (base + ring_at, ring_size, (base + ring_at) ^ ring_size ^ CHUNK_CHECK)
    heap[ring_at : ring_at + 24] = struct.pack("<3Q", *head)
    make_core(tmp_path / "c", [(base, heap, len(heap))])
    (tmp_path / "c.gz").write_bytes(gzip.compress((tmp_path / "c").read_bytes(), 1))
    told = []
    memory = open_memory(str(tmp_path / "c.gz"), Options(progress=lambda *now: told.append(now)))
    assert told == sorted(told) and told[-1][1] == (tmp_path / "c.gz").stat().st_size

    assert memory.read(base + ring_at, ring_size) == heap[ring_at : ring_at + ring_size]
    assert memory.file.passes == 1
    chance = random.Random(4)
    with pytest.raises(UnreadableError, match="unpacked"):
        for _ in range(100):
            at, size = chance.randrange(len(heap) - 400_000), chance.randrange(400_000)
            assert memory.read(base + at, size) == heap[at : at + size]
    assert memory.file.passes == compressed.MOST_PASSES and memory.file.disk_used < 1 << 20
    assert "unpack it" in memory.notes()[-1]


def test_a_compressed_file_that_is_no_core(lab):
    (lab.directory / "text.gz").write_bytes(gzip.compress(b"some text"))
    refused = lab.flightrec("dump", "text.gz", check=False)
    assert refused.returncode == 1
    assert "text.gz holds no core" in refused.stderr


LONELY_THREAD = """
    #include <pthread.h>
    #include <stdio.h>
    #include <unistd.h>
    static volatile char word[] = "before";
    static void *wait_for_change(void *first) {
        pthread_join(*(pthread_t *)first, 0);
        printf("%p ready\\n", (void *)word), fflush(stdout);
        while (word[0] == 'b') usleep(1000);
        return 0;
    }
    int main(void) {
        static pthread_t first, second;
        alarm(30);
        first = pthread_self();
        pthread_create(&second, 0, wait_for_change, &first);
        pthread_exit(0);
    }"""


def test_a_process_whose_first_thread_has_left_is_read_written_and_seen_to_end(lab):
    running = lab.start(lab.compile(LONELY_THREAD, link=None))
    address = int(running.stdout.split()[0], 16)
    wait_until(lambda: "zombie" in open(f"/proc/{running.pid}/status").read())  # noqa: SIM115
    memory = ProcessMemory(running.pid)
    assert memory.read(address, 6) == b"before" and memory.symbol("word") == address
    assert any(r.start <= address < r.end and r.writable for r in memory.regions())
    for wild in [(8, 1), (address, 2**40), (2**64 - 8, 4)]:
        with pytest.raises(UnreadableError, match="has no memory at"):
            memory.read(*wild)
    memory.write(address, b"a")
    assert running.wait().returncode == 0
    with pytest.raises(UnreadableError, match="has ended"):
        memory.read(address, 1)
    with pytest.raises(FlightrecError, match="there is no process"):
        ProcessMemory(running.pid)


def test_a_process_that_may_not_be_read_says_why(lab, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setattr(os, "geteuid", lambda: 2**31 - 2)
    with pytest.raises(FlightrecError, match="belongs to another user; use sudo"):
        ProcessMemory(os.getpid())
