"""The snapshot format gives back exactly what it was given, and survives damage."""

import dataclasses
import json
import os
import random
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.errors import FlightrecError, UnreadableError
from flightrec.base.values import Blob, CutText, Lost, Pointer, Text
from flightrec.history.base import EVERYTHING, History, Window
from flightrec.history.incidents import Incident, Incidents
from flightrec.history.model import (
    Ancestor,
    Extras,
    Module,
    Process,
    Record,
    RecorderInfo,
    Site,
    Tally,
    Tweak,
)
from flightrec.report.output.text import LineStyle
from flightrec.stores.snapshot import SnapshotHistory, frames, write_snapshot, writer
from flightrec.stores.snapshot.blocks import BlockDecoder, BlockEncoder
from flightrec.target import Region

PROCESS = Process(
    pid=7,
    host="box",
    program="/bin/\udcff",
    system="Linux",
    boot_id="b",
    start_ns=5,
    identity=2**64 - 1,
    word_size=4,
    byte_order="big",
    layout="flightrec 1",
    clock="cycle counter",
    exact_order=False,
    ring_file="/r",
    parent_ring_file="/p",
    fault_thread=8,
    fault_signal=11,
    fault_address=16,
    ancestors=(Ancestor(3, 4, 6),),
    modules=(Module("/lib/a.so", 4096, 8192, 4096, "ab", 1, 9),),
    mappings=(Region(4096, 8192, True, "/lib/a.so", 12288),),
    thread_names={8: "worker"},
    uptime_ns=5,
    fault_known=False,
    namesakes={7: 2},
    host_ids={7: 4711},
    incident=Incident(9, "net>5ms", 4, 6_000_000),
    incidents=Incidents("/incidents", "net>5ms", 10, 1, 2, 3, 4, 28),
)
RECORDERS = [
    RecorderInfo("net", "Network", 8, PROCESS, -1, "shared", True, False, ("a", "b")),
    RecorderInfo("net", "Another of that name", 16, Process(pid=9)),
]
SITES = [Site("%d %s", "a.c", 3, "f", ">", 4, "t"), Site("plain")]


class Listed(History):
    def __init__(self, records):
        self.process, self.recorders, self._records = PROCESS, RECORDERS, records
        self.tweaks = [Tweak("knob", "A knob", -7, True)]
        self.notes = ["a note"]

    def records(self, window=EVERYTHING, *, reverse=False):
        yield from self._records
        self.note("found while reading")

    def tally(self, recorder):
        return Tally(100 + recorder.size, 5, 2, 1)

    def time_breaks(self):
        return [(4, 1)]

    def attachments(self):
        return {"locks": b"\0\xff"}


def numbered(count):
    return [
        Record(n, 0, 10**18 + n, n, 9, RECORDERS[n % 7 == 0], SITES[0], 8, (n, Text(f"secret{n}")))
        for n in range(1, count + 1)
    ]


def exactly(record):
    """Equal only if types and the bits of floats are too."""
    args = [(type(v), struct.pack("d", v) if type(v) is float else v) for v in record.args]
    site = dataclasses.astuple(record.site)
    return record._replace(origin=record.origin.description, site=site, args=args)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A snapshot of 100 records in ten blocks."""
    monkeypatch.setattr(writer, "BLOCK_RECORDS", 10)
    write_snapshot(tmp_path / "s", Listed(numbered(100)))
    return tmp_path / "s"


integers = st.integers(-(2**63), 2**64 - 1)
texts = st.binary(max_size=8).map(lambda data: data.decode(errors="surrogateescape"))
values = st.one_of(
    integers,
    st.floats(),
    st.integers(0, 2**64 - 1).map(Pointer),
    texts.map(Text),
    texts.map(CutText),
    st.builds(Blob, texts, st.binary(max_size=8), st.booleans()),
    st.just(Lost("overwritten")),
)
optional = st.none() | integers
records = st.builds(
    Record,
    integers,
    integers,
    optional,
    integers,
    optional,
    st.sampled_from(RECORDERS),
    st.sampled_from(SITES),
    optional,
    st.lists(values, max_size=3).map(tuple),
    integers,
    integers,
    optional,
    st.none() | st.builds(Extras, st.tuples(integers), st.tuples(st.tuples(integers, integers))),
)


@settings(
    max_examples=60,
)
@given(st.lists(records, min_size=1, max_size=20))
def test_a_block_gives_back_any_records(block):
    data = BlockEncoder({each: n for n, each in enumerate(RECORDERS)}).encode(block)
    assert list(map(exactly, BlockDecoder(RECORDERS).decode(data))) == list(map(exactly, block))
    part = BlockDecoder(RECORDERS).unpack(data).records(len(block) // 2, 15)
    assert list(map(exactly, part)) == list(map(exactly, block[len(block) // 2 : 15]))


@settings(max_examples=40)
@given(st.lists(records, min_size=1, max_size=20), st.integers(0, 9))
def test_the_quick_lines_are_the_records_lines(block, decimals):
    # Only batches of several records take the shortcut.
    block = [record._replace(depth=record.depth % 50) for record in block] * 4
    data = BlockEncoder({each: n for n, each in enumerate(RECORDERS)}).encode(block)
    style = LineStyle(decimals=decimals)
    expected = "".join(style.line(record) + "\n" for record in block)
    assert style.text(BlockDecoder(RECORDERS).unpack(data).round()) == expected


def test_a_malformed_block_is_only_ever_unreadable():
    data = BlockEncoder({each: n for n, each in enumerate(RECORDERS)}).encode(numbered(20))
    outline, _, columns = data.partition(b"\n")
    chance = random.Random(1)
    refused = 0
    for _ in range(500):
        changed = parent = json.loads(outline)
        key = chance.choice(list(parent))
        while isinstance(parent[key], list) and parent[key] and chance.random() < 0.8:
            parent, key = parent[key], chance.randrange(len(parent[key]))
        parent[key] = chance.choice([None, -1, 10**12, "x", [], [[]], {}, 1.5, True])
        try:
            decoded = BlockDecoder(RECORDERS).decode(json.dumps(changed).encode() + b"\n" + columns)
        except UnreadableError:
            refused += 1
        else:
            assert all(isinstance(record.message, str) for record in decoded)
    assert refused > 300


def test_every_field_of_the_description_is_kept(saved):
    with SnapshotHistory(saved) as history:
        assert dataclasses.asdict(history.process) == dataclasses.asdict(PROCESS)
        assert list(map(dataclasses.asdict, history.recorders)) == list(
            map(dataclasses.asdict, RECORDERS)
        )
        assert dataclasses.astuple(history.tweaks[0]) == ("knob", "A knob", -7, True, None)
        assert history.recorders[0].process is history.process
        assert history.tally(history.recorders[1]) == Tally(116, 5, 2, 1)
        assert history.notes == ["a note", "found while reading"]
        assert history.time_breaks() == [(4, 1)]
        assert history.attachments() == {"locks": b"\0\xff"}
        assert len({record.site for record in history}) == 1
    # A field that the model gains must get a value above, so that it is seen to be kept.
    # Only `places` is not: it describes the reader's machine, at the moment of reading.
    stored = [f for f in dataclasses.fields(Process) if f.name != "places"]
    assert all(getattr(PROCESS, f.name) != f.default for f in stored)


def test_windows(saved, monkeypatch):
    monkeypatch.setattr("flightrec.stores.snapshot.reader._FIRST_RECORDS", 3)
    chance = random.Random(2)
    with SnapshotHistory(saved) as history:
        for _ in range(200):
            first, last = (chance.choice([None, (chance.randrange(102), k)]) for k in (1, 0))
            which = chance.choice([(0,), (1,), (0, 1), ()])
            is_all = which == (0, 1) and chance.random() < 0.5
            window = Window(None if is_all else [history.recorders[n] for n in which], first, last)
            expected = [
                n
                for n in range(1, 101)
                if (first or (0, 0)) <= (n, 0) <= (last or (n, 0)) and (n % 7 == 0) in which
            ]
            assert [record.order for record in history.records(window)] == expected
            assert [r.order for r in history.records(window, reverse=True)] == expected[::-1]
            lines = "".join(map(LineStyle(decimals=9).text, history.rounds(window))).splitlines()
            assert lines == [f"[{n} 0.{n:09}] net: {n} secret{n}" for n in expected]
            rows = [row for b in history.batches(window) for row in zip(b.orders, *b.args)]
            assert sorted(rows) == [(n, n, f"secret{n}") for n in expected]


def test_a_tail_unpacks_one_block(saved, monkeypatch):
    with SnapshotHistory(saved) as history:
        read, original = [], frames.read_frame
        monkeypatch.setattr(frames, "read_frame", lambda *a: read.append(a) or original(*a))
        assert history.newest().order == 100
        assert len(read) == 1


def test_truncation_at_any_byte_keeps_the_blocks_before_it(saved):
    size, counts = saved.stat().st_size, []
    for length in reversed(range(0, size, 11)):
        os.truncate(saved, length)
        try:
            with SnapshotHistory(saved) as history:
                orders = [record.order for record in history]
                assert orders == list(range(1, len(orders) + 1))
                assert f"its first {len(orders)} records survive" in history.notes[-1]
                counts.append(len(orders))
        except FlightrecError as error:
            assert "nothing survives" in str(error)
    assert list(dict.fromkeys(counts)) == list(range(100, -1, -10))


def test_a_flipped_bit_costs_one_block_and_is_reported(saved):
    data = bytearray(saved.read_bytes())
    data[len(data) // 2] ^= 4
    saved.write_bytes(data)
    with SnapshotHistory(saved) as history:
        assert len(list(history)) == 90
        assert "10 records from" in history.notes[-1] and "checksum" in history.notes[-1]


def test_a_newer_version_is_named(saved):
    data = saved.read_bytes()
    saved.write_bytes(frames.MAGIC + b"\3" + data[len(frames.MAGIC) + 1 :])
    with pytest.raises(FlightrecError, match=r"version 3.*upgrade"):
        SnapshotHistory(saved)


def test_a_failed_save_leaves_the_old_file_and_no_other(saved):
    def failing():
        yield from numbered(30)
        raise KeyboardInterrupt

    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_snapshot(saved, Listed([]), failing())
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    assert saved.stat().st_mode & 0o777 == 0o600


def test_long_strings_split_their_block(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(frames, "MOST_BYTES", 4000)
    long = [record._replace(args=(1, Text("x" * 600))) for record in numbered(20)]
    write_snapshot(tmp_path / "s", Listed(long))
    with SnapshotHistory(tmp_path / "s") as history:
        assert list(map(exactly, history)) == list(map(exactly, long))
