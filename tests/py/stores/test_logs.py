"""Other programs' text logs as sources."""

import bz2
import gzip
import json
import lzma
import os
import random
import sys
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import zstandard

import flightrec
from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.times.units import format_time, instant
from flightrec.control.following.logs import LogFeed
from flightrec.history.base import Window
from flightrec.history.bounds import resolve_bound
from flightrec.sources import open_source
from flightrec.sources._gathering import Gatherer
from flightrec.stores.logs import files
from flightrec.stores.logs.hints import LogHints
from flightrec.stores.logs.history import LogHistory
from flightrec.stores.merging.timeline import MergedHistory
from flightrec.stores.snapshot import write_snapshot

S, MS, US = 10**9, 10**6, 10**3


def at(text):
    return instant(datetime.fromisoformat(text).replace(tzinfo=timezone.utc))


def times_of(history):
    return [format_time(record.time_ns, timezone.utc, 0)[:-1] for record in history]


@pytest.fixture
def write(tmp_path):
    def write(text, name="app.log", written="2026-05-01T00:00"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, ns=(at(written),) * 2)
        return str(path)

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a short log takes the ways of a long one."""
    monkeypatch.setattr(files, "BLOCK_SIZE", 256)


@pytest.mark.parametrize(
    ("line", "fraction", "width", "level", "message"),
    [
        ("2026-04-29 16:23:26,897 - db - ERROR - lost", 897 * MS, MS, "error", "db - ERROR - lost"),
        ("[2026-04-29 16:23:26.897] [warning] slow", 897 * MS, MS, "warning", "[warning] slow"),
        ("2026-04-29T18:23:26.897992+02:00 box an error", 897992 * US, US, None, "box an error"),
        ("Apr 29 16:23:26 box sshd[12]: error: kex", 0, S, "error", "box sshd[12]: error: kex"),
        ("<34>Apr 29 16:23:26 box su: no", 0, S, "critical", "<34>box su: no"),
        ("W0429 16:23:26.897992    12 a.cc:3] hm", 897992 * US, US, "warning", "12 a.cc:3] hm"),
        ("81:M 29 Apr 2026 16:23:26.897 # full", 897 * MS, MS, "warning", "81:M # full"),
        ('::1 - - [29/Apr/2026:09:23:26 -0700] "GET /ERROR"', 0, S, None, '::1 - - "GET /ERROR"'),
        (
            "[Wed Apr 29 16:23:26.8 2026] [core:crit] x",
            800 * MS,
            100 * MS,
            "critical",
            "[core:crit] x",
        ),
        ("Apr 29, 2026 4:23:26 PM Main run", 0, S, None, "Main run"),
        ("date=2026-04-29 time=16:23:26 level=debug", 0, S, "debug", "level=debug"),
        ("ts=1777479806.897 msg=x", 897 * MS, MS, None, "msg=x"),
        ("1.777479806897e+09\tinfo\tzap", 897 * MS, MS, "info", "info\tzap"),
        ('{"level":50,"time":1777479806897,"msg":"m","n":3}', 897 * MS, MS, "error", "m n=3"),
        ('{"log":"a\\ud800\\n","time":"2026-04-29T16:23:26Z"}', 0, S, None, "a\ufffd"),
        ("\ufeff\x1b[32m2026-04-29 16:23:26\x1b[0m WARN é\r", 0, S, "warning", "WARN é"),
        ('web-1 | {"time":1777479806,"msg":"\\u001b[1mm"}', 0, S, None, "web-1 | m"),
        ('{"time":1777479806,"msg":"m",}', 0, S, None, '{"time":1777479806,"msg":"m",}'),
        ("29/04/2026 16:23:26 day first", 0, S, None, "day first"),
        ("20260429-162326.897 packed", 897 * MS, MS, None, "packed"),
    ],
)
def test_a_line_gives_its_time_precision_level_and_message(
    write, line, fraction, width, level, message
):
    (record,) = open_source(write(line + "\n"))
    assert (record.time_ns - at("2026-04-29T16:23:26"), record.uncertainty_ns) == (fraction, width)
    assert (record.level, record.message) == (level, message)


def test_a_line_shows_its_level_once(write, tmp_path):
    shown = {
        "2026-04-29 16:23:26 WARN slow": "WARN slow",
        "2026-04-29 16:23:26 db - ERROR - lost": "db - ERROR - lost",
        "<11>2026-04-29 16:23:26 sshd: error: kex": "<11>sshd: error: kex",
        "<10>2026-04-29 16:23:26 sshd: error: kex": "critical: <10>sshd: error: kex",
        '{"time":"2026-04-29T16:23:26Z","level":"warn","msg":"slow"}': "warning: slow",
        '{"time":"2026-04-29T16:23:26Z","level":"warn","msg":"WARN slow"}': "WARN slow",
        '{"__REALTIME_TIMESTAMP":"1777479806000001","PRIORITY":"6","MESSAGE":"info: x"}': "info: x",
    }
    for line, text in shown.items():
        with open_source(write(line + "\n")) as history:
            write_snapshot(tmp_path / "saved", history)
        for name in ("app.log", "saved"):
            with flightrec.open(tmp_path / name) as recording:
                assert [each.partition("app.log: ")[2] for each in recording.lines()] == [text]


def test_a_log_that_begins_in_a_repeated_hour_begins_in_the_first(write):
    path = write("2025-10-26 02:59:58 a\n2025-10-26 02:00:01 b\n")
    history = LogHistory([path], LogHints(zones=["Europe/Paris"]), None)
    assert [r.time_ns for r in history] == [at("2025-10-26T00:59:58"), at("2025-10-26T01:00:01")]


@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        ("16:23:26", "18:23:27+02:00 x", "x"),
        ("16:23:26", "16:23:27-12 x", "-12 x"),
        ("16:23:26 UTC", "16:23:27 hello x", "hello x"),
        ("16:23:26 UTC", "18:23:27 CEST x", "x"),
    ],
)
def test_a_line_need_not_have_a_zone_where_the_others_do(write, usual, odd, message):
    *_, last = open_source(write(f"2026-04-29 {usual} a\n" * 20 + f"2026-04-29 {odd}\n"))
    assert (last.time_ns, last.message) == (at("2026-04-29T16:23:27"), message)


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ('{"time":"2026-04-29T16:23:26Z","level":40,"levelname":"ERROR"}', "error"),
        ("2026-04-29 16:23:26 GET /logs?level=error", None),
        (
            '{"__REALTIME_TIMESTAMP":"1777479806000000","MESSAGE":' + "[" * 600 + "]" * 600 + "}",
            None,
        ),
    ],
    ids=["word and number", "query", "deep lists"],
)
def test_misleading_lines_get_no_false_level(write, line, level):
    assert [each.level for each in open_source(write(line + "\n"))] == [level]


def test_json_of_any_depth_is_a_record(write):
    depths = range(sys.getrecursionlimit() - 150, sys.getrecursionlimit())
    text = "".join(f'{{"time":1777479806,"a":{"[" * n}{"]" * n}}}\n' for n in depths)
    assert [record.message.count("[") for record in open_source(write(text))] == list(depths)


def test_the_journal(write):
    entries = [
        {"MESSAGE": "up", "_PID": "7", "_COMM": "db", "__REALTIME_TIMESTAMP": "1777479806000001"},
        {
            "_SOURCE_REALTIME_TIMESTAMP": "1777479807000002",
            "__REALTIME_TIMESTAMP": "1777479807000900",
            "PRIORITY": "3",
            "SYSLOG_IDENTIFIER": "kernel",
            "MESSAGE": [104, 105, 255],
        },
    ]
    history = open_source(write("".join(json.dumps(each) + "\n" for each in entries)))
    assert [(r.time_ns, r.level, r.thread, r.message) for r in history] == [
        (1777479806000001000, None, 7, "db[7]: up"),
        (1777479807000002000, "error", None, "kernel: hi\udcff"),
    ]
    assert history.notes == []


def test_lines_without_a_time_join_the_line_before(write):
    history = open_source(
        write(
            "a title\n2026-04-29 16:23:26 failed\nTraceback:\n"
            "ValueError: bad date 2020-01-01 10:00:00\n\n2026-02-30 16:23:27 no such day\n"
            "2026-04-29 16:23:28 unfinished"
        )
    )
    assert [(r.order, r.uncertainty_ns, r.message) for r in history] == [
        (1, None, "a title"),
        (2, S, "failed\nTraceback:\nValueError: bad date 2020-01-01 10:00:00"),
        (6, None, "2026-02-30 16:23:27 no such day"),
        (7, S, "unfinished"),
    ]


def test_the_heading_of_a_glog_file_does_not_set_its_form(write):
    history = open_source(
        write(
            "Log file created at: 2026/04/29 16:23:26\nRunning duration (h:mm:ss): 0:00:00\n"
            "I20260429 16:23:26.000005 27 g.cpp:3] one\nE20260429 16:23:27.000006 28 g.cpp:4] two\n"
        )
    )
    assert [(r.level, r.thread) for r in history][1:] == [("info", 27), ("error", 28)]
    assert times_of(history)[-1] == "2026-04-29T16:23:27"


@pytest.mark.parametrize("seed", range(4))
def test_any_window_has_the_same_records_and_no_line_is_lost(write, small_blocks, seed):
    chance, lines = random.Random(seed), []
    for second in range(300):
        lines.append(f"2026-04-29 16:{second // 60:02}:{second % 60:02} w{len(lines)}")
        for _ in range(chance.choice((0, 0, 0, 1, 90))):
            lines.append(f"  w{len(lines)}" + " " * chance.choice((0,) * 30 + (600,)))
    history = open_source(write("\n".join(lines)))
    records = list(history)
    assert " ".join(r.message for r in records).split() == [f"w{n}" for n in range(len(lines))]
    assert history.tally(history.recorders[0]).kept == len(records)
    assert all(r.message.split()[0] == f"w{r.order - 1}" for r in records)
    for _ in range(30):
        ends = sorted((chance.randrange(len(lines)), chance.randrange(2)) for _ in range(2))
        window = Window(None, *ends)
        wanted = list(filter(window.holds, records))
        assert list(history.records(window)) == wanted
        assert list(history.records(window, reverse=True)) == wanted[::-1]


def test_an_endless_line_is_cut(write):
    text = "2026-04-29 16:23:26 " + "x" * (3 << 20) + "\n2026-04-29 16:23:27 after\n"
    long, after = open_source(write(text))
    assert len(long.message) < files.LONGEST_LINE + 9 and not long.message.endswith("x")
    assert (after.order, after.message) == (2, "after")


@pytest.mark.parametrize("block_size", [256, 1 << 16])
@pytest.mark.parametrize(
    ("form", "start", "minutes", "zone", "assumed"),
    [
        ("%b %d %H:%M:%S", "2025-12-31T20:00", 1, "UTC", "begins in 2025"),
        ("%b %d %H:%M:%S", "2023-11-01T00:00", 3000, "UTC", "begins in 2023"),
        ("%H:%M:%S", "2026-04-27T20:00", 7, "UTC", "begins on 2026-04-27"),
        ("%Y-%m-%d %H:%M:%S", "2025-10-25T22:00", 1, "Europe/Paris", "occurs twice"),
        ("%b %d %H:%M:%S", "2025-11-02T02:00", 1, "America/New_York", "occurs twice"),
        ("%Y-%m-%d %H:%M:%S", "2026-03-28T22:00", 1, "Europe/Paris", None),
        ("%d/%m/%Y %H:%M:%S", "2026-03-01T00:00", 90, "UTC", None),
        ("%m/%d/%y %H:%M:%S", "2026-03-01T00:00", 90, "UTC", None),
    ],
)
def test_what_the_times_leave_out(
    write, monkeypatch, block_size, form, start, minutes, zone, assumed
):
    monkeypatch.setattr(files, "BLOCK_SIZE", block_size)
    first = datetime.fromisoformat(start).replace(tzinfo=timezone.utc)
    moments = [first + timedelta(minutes=minutes * n) for n in range(400)]
    text = "".join(f"{each.astimezone(ZoneInfo(zone)):{form}} tick\n" for each in moments)
    path = write(text, written=f"{moments[-1] + timedelta(hours=1):%Y-%m-%dT%H:%M}")
    history = open_source(path, logs=LogHints([zone]))
    wanted = list(map(instant, moments))
    assert [record.time_ns for record in history.records(reverse=True)] == wanted[::-1]
    assert not history.time_breaks()
    assert assumed in history.notes[-1] if assumed else not history.notes


def test_assumptions_are_stated_and_flags_change_them(lab, write):
    write("Dec 31 23:59:59 old\nJan  1 00:00:01 new\nDec 31 23:59:58 late\n", "syslog")
    path = write("01/02/2026 10:00:00 which\n")

    def dump(*words):
        result = lab.flightrec("merge", os.path.dirname(path) + "/syslog", path, *words)
        return [json.loads(line)["time"][:19] for line in result.stdout.splitlines()], result.stderr

    times, notes = dump("--format", "json")
    assert times[:3] == ["2025-12-31T23:59:59", "2026-01-01T00:00:01", "2025-12-31T23:59:58"]
    for said in ("assuming UTC; --log-zone", "begins in 2025; --log-date", "day first", "line 3"):
        assert said in notes
    flags = "--log-zone +01:00 --log-zone app.log=-02:00 --log-date syslog=2019 --format json"
    times, notes = dump(*flags.split(), "--log-date", "app.log=2026-01-02")
    assert times[1::2] == ["2019-12-31T23:00:01", "2026-01-02T12:00:00"]
    assert "assuming" not in notes
    assert lab.flightrec("dump", path, "--log-date", "May", check=False).returncode == 2
    with pytest.raises(UsageError, match="no year or date"):
        flightrec.open(path, log_date="May")


def test_time_that_goes_back_is_a_break_but_a_late_line_is_not(write, small_blocks):
    minutes = [*range(10, 50), 2, *range(50, 60), *range(60)]
    text = "".join(
        f"2026-04-29T16:{n:02}:{s}0Z {n}\n" for n in minutes for s in range(1 + (n != 2))
    )
    history = open_source(write(text))
    assert history.time_breaks() == [(102, 0)]
    assert resolve_bound(history, "16:05", timezone.utc, None, upper=False) == (111, 0)


def gathered(*paths):
    complaints = []
    found = Gatherer(complaints.append).gather(paths)
    assert complaints == []
    return MergedHistory(found)


def test_a_rotated_log_is_one_log(write):
    packers = {"10.bz2": bz2, "4.zst": zstandard, "3.xz": lzma, "2.gz": gzip, "1": None}
    paths = [write("", "app.log")]
    for month, (suffix, packer) in zip(("Nov", "Dec", "Jan", "Feb", "Mar"), packers.items()):
        text = f"{month}  1 10:00:00 {suffix}\n".encode()
        paths.append(write(packer.compress(text) if packer else text, f"app.log.{suffix}"))
    history = gathered(*sorted(paths))
    assert [(r.order, r.recorder, r.message) for r in history] == [
        (number, "app.log", suffix) for number, suffix in enumerate(packers, 1)
    ]
    assert times_of(history)[1:3] == ["2025-12-01T10:00:00", "2026-01-01T10:00:00"]


def test_logs_that_only_look_rotated_are_interleaved(write):
    history = gathered(
        write("2026-04-29 10:00:01 a\n2026-04-29 10:00:04 c\n", "worker.1.log"),
        write("2026-04-29 10:00:02 b\n2026-04-29 10:00:05 d\n", "worker.2.log"),
    )
    assert [record.message for record in history] == list("abcd")


def test_a_copied_log_takes_its_date_from_the_other_sources(write):
    history = gathered(write("10:00:02 b\n", "b"), write("2026-03-03 10:00:01 a\n", "a"))
    assert times_of(history) == ["2026-03-03T10:00:01", "2026-03-03T10:00:02"]


def test_a_cut_archive_gives_what_it_has(write):
    text = "".join(f"2026-04-29 10:00:00.{n:06} {n * n}\n" for n in range(9000))
    packed = gzip.compress(text.encode())
    history = open_source(write(packed[: len(packed) // 2], "app.log.gz"))
    assert 1000 < history.newest().order < 9000 and "ends early" in history.notes[0]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("root:x:0:0:root:/root:/bin/bash\n", "its lines have no time"),
        ("[   12.345678] usb 1-1: new device\n", "its lines have no time"),
        ("int a;\n" * 50 + "// made on 2026-04-29 16:23:26\n", "its lines have no time"),
        ("id=1777479806 is a number\n" * 9, "its lines have no time"),
        ("29 avr. 2026 16:23:26 bonjour\n", "in a form that is not known"),
        ('{\n "__REALTIME_TIMESTAMP" : "1777479806000001"\n}\n', "jq -c"),
        ('[\n {"time": 1777479806}\n]\n', "one list"),
        ('[{"time": 1777479806}, {"time": 1777479807}]\n', "one list"),
        ("2026-04-29 16:23:26 wide\n".encode("utf-16"), "iconv"),
        ("2026-04-29 16:23:26 old Mac\r" * 3, "CR alone"),
        (b"\x7fELF\2\1\1" + bytes(9) + b"\2\0" + b"2026-04-29 16:23:26 x\n" * 200, "is a binary"),
        (bytes(5000) + b"2026-04-29 16:23:26 x\n", "not a core or anything else"),
        (random.Random(1).randbytes(5000), "not a core or anything else"),
    ],
    ids=range(13),
)
def test_what_is_no_log_is_refused(write, content, said):
    with pytest.raises(FlightrecError, match=said):
        open_source(write(content))


def test_a_growing_log_is_followed_through_a_rotation(write):
    path = write("2026-04-29 10:00:01 a\n")
    feed = LogFeed(path, LogHints())

    def after(text):
        with open(path, "a") as file:
            file.write(text)
        return [(r.number, r.message) for part in feed.news() for r in part]

    assert [record.message for record in feed.backlog()] == ["a"]
    assert after("2026-04-29 10:00:02 b\n2026-04-29 10:0") == [("2", "b")]
    assert after("0:03 c\n") == [("3", "c")]
    assert after(" more\n") == [("3.1", " more")]
    os.rename(path, path + ".1")
    assert after("") == []
    assert after("2026-04-29 10:00:04 d\n") == [("4", "d")]


def test_a_programs_log_falls_between_its_records(lab):
    program = lab.compile(
        r"""
        #include "recorder.h"
        #include <stdio.h>
        #include <stdlib.h>
        #include <time.h>
        #include <unistd.h>
        RECORDER(steps, 16, "");
        int main(void) {
            FILE *log = fopen("app.log", "w");
            for (int step = 0; step < 3; step++) {
                struct timespec now;
                char text[32];
                record(steps, "record %d", step);
                usleep(5000);
                clock_gettime(CLOCK_REALTIME, &now);
                strftime(text, sizeof text, "%b %e %T", gmtime(&now.tv_sec));
                fprintf(log, "%s.%06ld line %d\n", text, now.tv_nsec / 1000, step);
                usleep(5000);
            }
            fclose(log);
            abort();
        }"""
    )
    core = lab.core(program)
    lines = lab.flightrec("merge", core, "app.log", "--recorder", "steps|app.log").stdout
    assert [line.split(": ")[-1] for line in lines.splitlines()] == [
        f"{kind} {step}" for step in range(3) for kind in ("record", "line")
    ]
    assert lines.splitlines()[1].startswith("app.log ")
    lab.flightrec("merge", core, "app.log", "--format", "snapshot", "-o", "all.frec")
    assert lab.flightrec("dump", "all.frec", "steps|app.log").stdout == lines
    assert "line 2" in lab.gdb("fr-open app.log", "fr-dump --tail 1")[-1].stdout


def test_a_timeline_with_a_disorderly_log_reads_the_same_from_any_place(write, monkeypatch):
    """Two writers with buffers of 30 lines share the file, and then the clock is set back."""
    monkeypatch.setattr(files, "BLOCK_SIZE", 1024)
    seconds = [turn * 30 + n for turn in range(5) for _ in "ab" for n in range(30)] + [*range(60)]
    lines = [f"{1777479000 + second}.5 shared {n}\n" for n, second in enumerate(seconds)]
    steady = "".join(f"{1777479000 + second}.7 steady\n" for second in range(150))
    history = gathered(write("".join(lines)), write(steady, "steady.log"))
    records = list(history)
    assert [r.message for r in records if r.recorder == "app.log"] == [e[13:-1] for e in lines]
    assert [r.key for r in history.records(reverse=True)] == [r.key for r in records[::-1]]
    for place in range(0, len(records), 17):
        assert list(history.records(Window(first=records[place].key))) == records[place:]
