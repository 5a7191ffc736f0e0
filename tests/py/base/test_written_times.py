"""Times and zones as people and logs write them."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.errors import FlightrecError
from flightrec.base.times.parse import find_times, parse_time
from flightrec.base.times.stamps import Interval, Relative, readings
from flightrec.base.times.units import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    format_duration,
    format_time,
    format_uncertainty,
)
from flightrec.base.times.zones import zone_label, zone_named

UTC = timezone.utc
THEN = 1777479806 * SECOND  # 2026-04-29T16:23:26Z, a Wednesday
MS, US = 10**6, 10**3
quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def meanings(stamp, zone=UTC, near=THEN):
    return [reading.interval for reading in readings(stamp, zone, [Interval(near, near + 1)])]


def nearest(stamp, zone=UTC, near=THEN):
    return min(meanings(stamp, zone, near), key=lambda interval: interval.distance(near))


SECONDS = """
16:23:26 | [16:23:26] | "16:23:26" | '[16:23:26]' | (16:23:26) | <16:23:26> | “16:23:26”
4:23:26 PM | 04:23:26pm | 4:23:26 p.m. | 4:23:26\u202fPM | Wed 16:23:26 | T162326
2026-04-29T16:23:26Z | 2026-04-29t16:23:26z | 2026-04-29 16:23:26 | 2026-04-29_16:23:26
20260429T162326Z | 20260429T182326+0200 | 20260429162326 | 20260429-162326 | 2026-04-29_16-23-26
2026-W18-3T16:23:26 | 2026W183T162326 | 2026-119T16:23:26 | 2026119T162326Z
2026-04-29T18:23:26+02:00 | 2026-04-29T18:23:26+02 | 2026-04-29 10:23:26 -0600 | 17:23:26 +1
10:23:26\u221206:00 | 21:53:26+05:30 | 18:23:26 UTC+2 | 18:23:26 GMT+02:00 | 16:23:26 utc
18:23:26 CEST | 09:23:26 PDT | 21:53:26 IST | 18:23:26 Europe/Paris | 01:23:26 asia/tokyo
13:23:26 America/Argentina/Buenos_Aires | 2026-04-29T18:23:26+02:00[Europe/Paris]
Apr 29 16:23:26 | APR 29 16:23:26 | Wed 2026-04-29 16:23:26 UTC | 2026-04-29T16:23:26+0000
[29/Apr/2026:09:23:26 -0700] | 2026/04/29 16:23:26 | 2026.04.29 16:23:26 | 29-Apr-2026 16:23:26
Wed Apr 29 16:23:26 UTC 2026 | Wed Apr 29 06:23:26 PM CEST 2026 | Wed Apr 29 16:23:26 2026
Wed 29 Apr 2026 04:23:26 PM UTC | Wed 29 Apr 17:23:26 BST 2026 | Wed Apr 29 19:23:26 +03 2026
Wed, 29 Apr 2026 16:23:26 GMT | Wednesday, April 29th, 2026 at 4:23:26 PM | 2026-Apr-29 16:23:26
Wed Apr 29 2026 18:23:26 GMT+0200 (Central European Summer Time) | Wed Apr 29 18:23:26 2026 +0200
2026-04-29 16:23:26 +0000 UTC | 29.04.2026 16:23:26 | 4/29/2026, 4:23:26 PM | 29/04/26 16:23:26
26/04/29 16:23:26 | 04-29 16:23:26 | 16:23:26 2026-04-29 | 4:23:26 PM on April 29 | 1777479806
@1777479806 | [2026-04-29][16:23:26]
"""


@pytest.mark.parametrize(
    "text", [t for row in SECONDS.strip().split("\n") for t in row.split(" | ")]
)
def test_spellings_of_one_second(text):
    assert nearest(parse_time(text)) == (THEN, THEN + SECOND)


@pytest.mark.parametrize(
    ("text", "start", "width"),
    [
        ("16:23:26.8", 800 * MS, 100 * MS),
        ("2026-04-29 16:23:26,897", 897 * MS, MS),
        ("16:23:26:897", 897 * MS, MS),
        ("I0429 16:23:26.897992", 897992 * US, US),
        ("E20260429 16:23:26.897992", 897992 * US, US),
        ("[Wed Apr 29 16:23:26.897992 2026]", 897992 * US, US),
        ("Apr 29, 2026 @ 16:23:26.897", 897 * MS, MS),
        ("20260429T162326,897Z", 897 * MS, MS),
        ("16:23:26.897992113456", 897992113, 1),
        ("1777479806.897992", 897992 * US, US),
        ("1777479806897", 897 * MS, MS),
        ("@1777479806897992", 897992 * US, US),
        ("1777479806897992113", 897992113, 1),
        ("4:23 PM", -26 * SECOND, MINUTE),
        ("16:23.5", 4 * SECOND, 6 * SECOND),
        ("4pm", -26 * SECOND - 23 * MINUTE, HOUR),
        ("2026-04-29T16Z", -26 * SECOND - 23 * MINUTE, HOUR),
        ("2026-04-29", -(THEN % DAY), DAY),
        ("29 April 2026", -(THEN % DAY), DAY),
        ("2026-04-29 12:00 AM", -(THEN % DAY), MINUTE),
        ("2026-04-28 24:00", -(THEN % DAY), MINUTE),
        ("2026-04-29 12:00 PM", 12 * HOUR - THEN % DAY, MINUTE),
        ("2026-04-28T23:59:60Z", -(THEN % DAY) - SECOND, SECOND),
    ],
)
def test_a_time_is_the_interval_that_its_digits_cover(text, start, width):
    assert nearest(parse_time(text)) == (THEN + start, THEN + start + width)


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("+1.5s", 1500 * MS),
        ("-20ms", -20 * MS),
        ("+1,5 s", 1500 * MS),
        ("\u22123\u00b5s", -3 * US),
        ("+1m30s", 90 * SECOND),
        ("'-2h'", -2 * HOUR),
    ],
)
def test_distances(text, offset):
    assert parse_time(text) == Relative(offset)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("25:00:00", "no clock"),
        ("16:61", "no clock"),
        ("13:00 AM", "no clock"),
        ("2026-02-30 10:00", "no calendar"),
        ("13/13/2026 10:00", "no calendar"),
        ("Feb 29 10:00:00 2026", "no 29 February"),
        ("16:23:26 Europe/Pariss", "did you mean Europe/Paris"),
        ("16:23:26 XYZT", "'XYZT' is no part"),
        ("16:23:26+25:00", "no zone has"),
        ("+3 parsecs", "no unit"),
        ("41", "not a time"),
        ("", "not a time"),
    ],
)
def test_what_is_no_time(text, complaint):
    with pytest.raises(FlightrecError, match=complaint):
        parse_time(text)


@pytest.mark.parametrize(
    "line",
    [
        "Apr 29 16:23:26 box sshd[811]: accepted",
        "<34>1 2026-04-29T18:23:26+02:00 box app 811 - - text",
        '10.0.0.1 - - [29/Apr/2026:09:23:26 -0700] "GET / HTTP/1.1" 200 2326',
        'fe80::12:34:56 - - [29/Apr/2026:16:23:26 +0000] "GET /"',
        "aa:10:20:30:bb:cc up at 16:23:26",
        "I0429 16:23:26  2025 main.cc:12] started",
        "INFO:root:16:23:26 started",
        '{"level":"info","ts":1777479806,"msg":"started"}',
        '{"time":"2026-04-29T16:23:26Z","msg":"started"}',
        "16:23:26 -15 degrees outside",
        "16:23:26 cat ate 2020 fish",
        "16:23:26 am I late?",
        "load 1.5 16:23:26 fine",
        "main.c:12:34: 16:23:26 warning",
        "worker 1234567 16:23:26 idle",
        "took 00:05 until 2026-04-29 16:23:26",
    ],
)
def test_the_timestamp_of_a_log_line(line):
    assert nearest(find_times(line)[0].stamp) == (THEN, THEN + SECOND)


def test_day_and_month_may_be_swapped():
    days = {format_time(start, UTC, 0)[:10] for start, _ in meanings(parse_time("4/5/2026 10:00"))}
    assert days == {"2026-04-05", "2026-05-04"}


FORMATS = (
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%Y%m%dT%H%M%S,%f%z",
    "%G-W%V-%uT%H:%M:%S.%f%z",
    "%b %e %H:%M:%S.%f",
    "I%m%d %H:%M:%S.%f",
    "[%d/%b/%Y:%H:%M:%S.%f %z]",
    "%a %b %e %I:%M:%S.%f %p %Z %Y",
    "%m/%d/%Y %H:%M:%S.%f",
    "%d.%m.%y %H:%M:%S,%f",
    "%H:%M:%S.%f",
)
ZONES = ("UTC", "Europe/Paris", "America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe")


@quick
@given(st.integers(14 * 10**14, 24 * 10**14), st.sampled_from(FORMATS), st.sampled_from(ZONES))
def test_whatever_strftime_writes_means_that_instant(microseconds, pattern, name):
    zone = ZoneInfo(name)
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
    text, start = moment.astimezone(zone).strftime(pattern), microseconds * US
    for stamp in (parse_time(text), find_times(f"app: {text} some words 12")[0].stamp):
        assert nearest(stamp, zone, start) == (start, start + US), text


@quick
@given(st.integers(10**17, 4 * 10**18), st.sampled_from(ZONES), st.integers(0, 9))
def test_a_printed_time_covers_its_instant(time_ns, name, decimals):
    [interval] = meanings(parse_time(format_time(time_ns, ZoneInfo(name), decimals)))
    assert interval.distance(time_ns) == 0
    assert interval.end - interval.start == 10 ** (9 - decimals)


PIECES = [
    *"0129:-+./, TZW@[]\u0663\u00b2",
    "00",
    "31",
    "9999",
    "0001",
    "Feb",
    "PM",
    "UTC",
    "A/B",
    "s",
]


@settings(quick, max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_any_text_is_a_time_or_a_clear_error(text):
    stamps = [found.stamp for found in find_times(text)]
    try:
        stamps.append(parse_time(text))
    except FlightrecError as error:
        assert "\n" not in str(error)
    for stamp in stamps:
        assert isinstance(stamp, Relative) or all(a < b for a, b in meanings(stamp))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("asia/tokyo", "Asia/Tokyo"),
        ("America/New York", "America/New_York"),
        ("z", "UTC"),
        ("-0630", "UTC-06:30"),
        ("UTC+1", "UTC+01:00"),
        ("CEST", "UTC+02:00"),
    ],
)
def test_zones_by_name(name, label):
    assert zone_label(zone_named(name)) == label == zone_label(zone_named(label))


@pytest.mark.parametrize("name", ["Mars/Olympus", "../../etc/passwd", "Europe", "", "CST", "a\0b"])
def test_unknown_zones(name):
    with pytest.raises(FlightrecError, match="unknown time zone"):
        zone_named(name)


def test_the_default_zone_comes_from_the_environment(monkeypatch):
    monkeypatch.delenv("FLIGHTREC_TIMEZONE", raising=False)
    assert zone_named(None) == UTC
    monkeypatch.setenv("FLIGHTREC_TIMEZONE", "local")
    monkeypatch.setenv("TZ", ":Asia/Tokyo")
    assert zone_label(zone_named(None)) == "Asia/Tokyo"
    monkeypatch.setenv("FLIGHTREC_TIMEZONE", "Tokyo")
    with pytest.raises(FlightrecError, match="in FLIGHTREC_TIMEZONE: did you mean Asia/Tokyo"):
        zone_named(None)


def test_lengths_of_time():
    lengths = (900, 1250 * US, 59 * SECOND, 2 * HOUR + 5 * MINUTE + SECOND, -3 * DAY)
    assert [*map(format_duration, lengths)] == ["900 ns", "1.25 ms", "59 s", "2 h 5 min", "3 d"]
    assert format_uncertainty(1231) == "+/- 1.24 us"
