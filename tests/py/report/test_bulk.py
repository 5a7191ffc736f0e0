"""What is done a column at a time gives what a record at a time would."""

import csv
import io
import json
import random
import re
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.printf import MAX_FIELD
from flightrec.base.values import Blob, CutText, Lost, Pointer, Text
from flightrec.history.batches import records_of, rounds_of
from flightrec.history.model import Ancestor, Process, Record, RecorderInfo, Site
from flightrec.history.selection import Selection
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.statistics import Statistics
from flightrec.report.output.csv_rows import HEADER, csv_rows, text_cell
from flightrec.report.output.json_lines import record_object
from flightrec.report.output.json_rows import json_rows

PROCESS = Process(pid=7, host='h"st', ancestors=(Ancestor(1, 4, 6),), thread_names={2: "two"})
RECORDERS = [
    RecorderInfo("=net", "", 8, PROCESS, argument_names=("", 'a"b')),
    RecorderInfo("b", "", 8, Process()),
]
SITES = [
    Site(text, "a,c", 3, "f") for text in ("%d %s", "a, %s %.1f", "x%c%c", "100%% %m", "%s", "")
]

texts = st.text('a=," \n\udcc3\udca9é', max_size=3)
kinds = [
    st.integers(-(2**63), 2**64 - 1),
    st.floats(),
    st.integers(0, 2**64 - 1).map(Pointer),
    texts.map(Text),
    texts.map(CutText) | st.just(Lost("overwritten")) | st.just(Blob("t", b"\0\xff")),
]
nanoseconds = (
    st.integers(0, 1200) | st.integers(10**9 - 5, 10**9 + 5) | st.integers(-(2**40), 2**40)
)


@st.composite
def histories(draw):
    """Runs of one site, whose columns have one type or several."""
    found = []
    for _ in range(draw(st.integers(1, 3))):
        origin, site = draw(st.sampled_from(RECORDERS)), draw(st.sampled_from(SITES))
        columns = draw(st.lists(st.sampled_from([*kinds, st.one_of(kinds)]), max_size=2))
        start = draw(st.sampled_from([None, 0, 10**18]))
        for elapsed in draw(st.lists(nanoseconds, min_size=1, max_size=4)):
            time = None if start is None else start + elapsed
            few = st.integers(0, 2)
            head = len(found), draw(few), time, elapsed, draw(st.none() | few)
            args = tuple(map(draw, columns))
            found.append(Record(*head, origin, site, draw(st.none() | few), args, 0, draw(few)))
    return draw(st.permutations(found))


def rows(records, render):
    return [row for each in rounds_of(records) for row in each.in_order(lambda b: render(b, {}))]


def for_csv_reader(text):
    """Before Python 3.11 it refuses a null. No output has a lone surrogate, so one stands in."""
    return text.replace("\0", "\udfff")


@settings(max_examples=150)
@given(histories())
def test_json_and_csv_rows_hold_each_records_values(records):
    expected = [record_object(record) for record in records]
    assert [json.loads(row) for row in rows(records, json_rows)] == expected
    text = HEADER + "".join(rows(records, csv_rows))
    table = list(csv.DictReader(io.StringIO(for_csv_reader(text), newline="")))
    assert len(table) == len(expected)
    for row, values in zip(table, expected):
        for key, value in values.items():
            if key in ("fields", "args", "elapsed"):
                assert json.loads(row[key]) == value
            elif isinstance(value, str):
                assert [row[key], ""] == next(csv.reader([for_csv_reader(text_cell(value)) + ","]))
            else:
                assert row[key] == ("" if value is None else str(value))


@settings(max_examples=60)
@given(
    histories(), st.sampled_from(["a", "^x", "é", "1$", "\n"]), st.sampled_from([(), ("1", "two")])
)
def test_filters_pass_the_records_that_match(records, pattern, threads):
    found = Selection(grep=re.compile(pattern), threads=threads).filtered(records)
    assert list(found) == [
        record
        for record in records
        if re.search(pattern, record.message)
        and (not threads or record.thread == 1 or record.thread_name == "two")
    ]


@pytest.mark.parametrize("seed", range(20))
def test_silences_across_rounds_and_with_times_that_lag(seed):
    chance = random.Random(seed)
    times = accumulate(chance.choice([-9, 0, 1, 2, chance.randrange(40)]) for _ in range(200))
    records = [
        Record(
            n,
            0,
            None,
            time,
            None,
            RECORDERS[1],
            chance.choice(SITES),
            chance.randrange(1 + seed % 3),
            (),
        )
        for n, time in enumerate(times)
    ]
    summary = Statistics(rounds_of(records, 1 + 3 * seed), AddressNames()).summary()
    latest, silences = records[0], []
    for record in records[1:]:
        if record.elapsed_ns >= latest.elapsed_ns:
            silences.append((latest.elapsed_ns - record.elapsed_ns, latest.order, record.order))
            latest = record
    found = [(-s["duration_ns"], s["after_order"], s["until_order"]) for s in summary["silences"]]
    assert found == sorted(silences)[:5]
    assert summary["period_ns"] == latest.elapsed_ns - records[0].elapsed_ns
    assert len(summary["threads"]) == 1 + seed % 3
    for thread in summary["threads"]:
        own = [record for record in records if record.thread == thread["thread"]]
        gap, after = min((a.elapsed_ns - b.elapsed_ns, a.order) for a, b in zip(own, own[1:]))
        keys = "count", "longest_silence_ns", "silent_after_order"
        assert [thread[key] for key in keys] == [len(own), -gap, after]


@pytest.mark.parametrize("reverse", [False, True])
def test_wide_records_are_printed_a_few_at_a_time(reverse):
    site = Site("%*d")
    records = [
        Record(n, 0, None, n, None, RECORDERS[1], site, 1, (1 << 30, n)) for n in range(5456)
    ]
    *_, largest = rounds_of(records)
    parts = list(largest.printable_parts(reverse=reverse))
    assert max(part.count for part in parts) * MAX_FIELD <= 1 << 23 < largest.count * MAX_FIELD
    assert list(records_of(parts, reverse=reverse)) == records[-4096:][:: -1 if reverse else 1]
