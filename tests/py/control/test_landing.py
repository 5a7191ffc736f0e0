"""Where numbers, times and pasted lines lead, in histories whose times the tests choose."""

from datetime import timezone
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.errors import FlightrecError
from flightrec.base.times.parse import parse_time
from flightrec.base.times.stamps import Interval
from flightrec.base.times.units import DAY, HOUR, MINUTE, SECOND
from flightrec.control.cursor.landing import land_on_key, land_on_line, land_on_time
from flightrec.control.cursor.lines import read_line
from flightrec.history.base import EVERYTHING, Window
from flightrec.history.bounds import resolve_bound
from flightrec.report.output.json_lines import json_line, record_object
from flightrec.report.output.text import LineStyle
from support.histories import Made

UTC, PARIS = timezone.utc, ZoneInfo("Europe/Paris")
THEN = 1777479806 * SECOND  # 2026-04-29T16:23:26Z
MS, US = 10**6, 10**3
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def at(history, text, zone=UTC, cursor=None):
    here = history.newest(Window(last=cursor and (cursor, 0)))
    landing = land_on_time(history, parse_time(text), zone, here)
    return landing.record.order, " ".join(landing.notes)


def by_line(history, text):
    landing = land_on_line(history, read_line(text, ["net"]), UTC, history.newest())
    return landing.record.order, landing.way


gaps = st.lists(st.sampled_from([0, 1, 3 * US, MS, 40 * SECOND]), min_size=1, max_size=12)


@quick
@given(gaps, st.sampled_from([1, 2, 10**9]), st.integers(1, 200), st.data())
def test_the_search_agrees_with_looking_at_every_record(pattern, stride, repeats, data):
    times = list(accumulate(pattern * repeats, initial=THEN))
    orders = list(accumulate(1 + gap % stride for gap in [0, *pattern * repeats]))
    history = Made(times, orders)
    start = data.draw(st.sampled_from(times)) + data.draw(st.sampled_from([-MS, -1, 0, 1, US]))
    interval = Interval(start, start + 1)
    landed = land_on_time(history, interval, UTC, history.newest()).record
    assert interval.distance(landed.time_ns) == min(map(interval.distance, times))
    if start in times:
        assert landed.order == orders[times.index(start)]
    first, last = (resolve_bound(history, f"@{start}", UTC, None, upper=u) for u in (False, True))
    assert [o for o in orders if (o, 0) >= first] == [
        o for o, t in zip(orders, times) if t >= start
    ]
    assert [o for o in orders if (o, 0) <= last] == [o for o, t in zip(orders, times) if t <= start]


def test_a_hundred_million_records_take_a_few_hundred_reads():
    history = Made(range(THEN, THEN + 100 * SECOND, US))
    assert at(history, "16:24:00.123456") == (34_123_457, "")
    assert history.reads < 1000


def test_preempted_threads_do_not_mislead_the_search():
    times = [THEN + i * US + (SECOND if i % 7 == 3 else 0) for i in range(20_000)]
    history = Made(times)
    for i in (i for i in range(0, 20_000, 611) if i % 7 != 3):
        assert at(history, f"@{times[i]}")[0] == i + 1


def test_a_gap_in_the_history_is_not_taken_for_a_silence():
    history = Made([THEN, THEN + SECOND, THEN + 9 * SECOND], orders=[1, 2, 50])
    assert "no longer" not in at(history, "16:23:26.9")[1]
    for time in ("16:23:29", "16:23:33"):
        assert "records 3 to 49 are no longer in the history" in at(history, time)[1]


def test_the_first_in_the_interval_else_the_nearest():
    history = Made([THEN - MS, THEN + 700 * MS, THEN + 800 * MS, THEN + 5 * SECOND])
    assert at(history, "16:23:26") == (2, "")
    assert at(history, "4:23 PM") == (1, "")
    order, note = at(history, "16:23:26.1")
    assert order == 1
    assert "the nearest is 101 ms before it" in note
    assert at(history, "-4.25s", cursor=4)[0] == 2
    assert at(history, "+100ms", cursor=2) == (3, "")


def test_date_and_year_are_deduced_across_midnight():
    new_year = 1798761600 * SECOND
    history = Made([new_year - 2 * SECOND, new_year - SECOND, new_year, new_year + SECOND])
    for text, order in (
        ("23:59:59", 2),
        ("00:00:00", 3),
        ("Dec 31 23:59:58", 1),
        ("Jan 1 0:00:01", 4),
    ):
        assert at(history, text) == (order, "")


def test_of_several_days_the_one_closest_to_the_cursor():
    history = Made([THEN + n * 12 * HOUR for n in range(6)])
    assert at(history, "16:23:26")[0] == 5
    order, note = at(history, "16:23:26", cursor=1)
    assert order == 1
    assert "2026-04-30T16:23:26Z (record 3), 2026-05-01T16:23:26Z (record 5)" in note


def test_the_repeated_hour():
    first = 1792888200 * SECOND  # 2026-10-25T02:30+02:00
    history = Made([first - HOUR, first, first + HOUR, first + 2 * HOUR])
    assert at(history, "02:30", PARIS, cursor=1)[0] == 2
    order, note = at(history, "2026-10-25 02:30", PARIS)
    assert order == 3
    assert "2026-10-25T02:30:00+02:00 (record 2)" in note
    assert at(history, "02:30 CEST", PARIS) == (2, "")


@pytest.mark.parametrize("text", ["02:30", "2026-03-29 02:30:00", "02:30 Europe/Paris"])
def test_a_skipped_time_is_an_error(text):
    change = 1774746000 * SECOND  # 2026-03-29T01:00Z
    with pytest.raises(FlightrecError, match="never existed in Europe/Paris"):
        at(Made([change - HOUR, change + HOUR]), text, PARIS)


def test_the_history_decides_between_day_and_month():
    history = Made([THEN - 24 * DAY, THEN + 5 * DAY])  # 5 April and 4 May
    order, note = at(history, "04/05/2026 16:23:26")
    assert order == 2
    assert "2026-04-05T16:23:26Z (record 1)" in note
    assert at(Made([THEN - 24 * DAY]), "05/04/2026 16:23:26") == (1, "")


def test_steps_of_the_clock():
    back = Made([THEN + n * SECOND for n in (0, 1, 2, 1, 2, 3)], breaks=[4])
    assert at(back, "16:23:27", cursor=1)[0] == 2
    order, note = at(back, "16:23:27")
    assert order == 4
    assert "(record 2)" in note
    assert at(back, "-3s")[0] == 3
    forward = Made([THEN, THEN + SECOND, THEN + HOUR], breaks=[3])
    assert at(forward, "16:30")[0] == 2


def test_times_outside_the_history():
    history = Made([THEN, THEN + SECOND])
    assert at(history, "16:22:30")[0] == 1
    order, note = at(history, "16:24:20")
    assert order == 2
    assert "53 s after the end" in note
    with pytest.raises(FlightrecError, match=r"from 2026-04-29T16:23:26\S* to 2026\S*$"):
        at(history, "16:25:00")
    for text, zone in (("18:23:26", r"\+02:00"), ("09:23:26", "-07:00"), ("21:53:26", r"\+05:30")):
        with pytest.raises(FlightrecError, match=f"time zone.*--timezone UTC{zone}"):
            at(history, text)
    with pytest.raises(FlightrecError, match="2 min before the start"):
        at(history, "-121s")


def test_bounds():
    history = Made([THEN + n * 400 * MS for n in range(10)])

    def selected(since, until):
        first = resolve_bound(history, since, UTC, None, upper=False)
        last = resolve_bound(history, until, UTC, None, upper=True)
        return [record.order for record in history.records(Window(first=first, last=last))]

    assert selected("16:23:27", "16:23:27") == [4, 5]
    assert selected("3", "-2s") == [3, 4, 5]
    assert selected("2020-01-01", "start") == [1]
    assert selected("17:00", "end") == selected("1", "16:00") == []


def test_numbers_that_are_not_there():
    history = Made([THEN] * 3, [50, 60, 61])
    for key, order, why in (
        ((7, 0), 50, "was overwritten"),
        ((58, 0), 60, "was overwritten"),
        ((60, 2), 60, "no record 60.2"),
        ((10**30, 0), 61, "future"),
    ):
        landing = land_on_key(history, key)
        assert landing.record.order == order
        assert why in landing.notes[0]


MESSAGES = ["x=1", "x=1.5", "done", "request 7 done", 'say "hi"\tnow', "26"]


@pytest.mark.parametrize(
    ("line", "order", "way"),
    [
        ("16:23:26.000000 x=1 fr_order=1,002", 1002, "order number"),
        ("16:23:26.000000 x=1 order=1,002", 1000, "message and time"),
        ("order=1,002", 1002, "order number"),
        ('{"flightrec.order": 1003, "msg": "x=1"}', 1003, "order number"),
        ("[16:23:26.000000] x=1.5", 1001, "message, recorded 2 us after its time"),
        ("[16:23:26.000003] x=1", 1000, "message, recorded 3 us before its time"),
        ("Apr 29 16:23:26 box app[1002]: request 7 done", 1003, "message and time"),
        ("16:23:26.000006 request 77 done", 1002, "message and time"),
        ('{"t":"16:23:26","m":"say \\"hi\\"\\tnow"}', 1004, "message and time"),
        ("16:23:26 sort_order=1002 x=1.5", 1001, "message and time"),
        ("16:23:26 order=7 x=1.5", 1001, "message and time"),
        ("[1001] warning: 16:23:26.000009 unheard of", 1003, "time alone"),
        ("[0.000009] net: request 7 done", 1003, "message and time"),
        ("net: x=1.5", 1001, "message, as it has no order number or time"),
    ],
)
def test_pasted_lines(line, order, way):
    history = Made(range(THEN, THEN + 18 * US, 3 * US), range(1000, 1006), MESSAGES)
    assert by_line(history, line) == (order, way)


@quick
@given(
    st.builds(
        LineStyle,
        location=st.sampled_from([0, 1, 16]),
        function=st.sampled_from([0, 1]),
        abstime=st.sampled_from([0, 1, 2]),
        reltime=st.booleans(),
        decimals=st.sampled_from([0, 3, 9]),
        threads=st.booleans(),
    ),
    st.sampled_from(["", "order=2", "[1 0.5] net: inner", "at 16:23:26"]),
)
def test_each_of_our_own_lines_leads_to_its_record(style, message):
    history = Made(range(THEN, THEN + 3 * MINUTE, MINUTE), messages=[message] * 3)
    record = history.newest()
    for text in (style.line(record), json_line(record_object(record))):
        line = read_line(text, ["net"])
        assert line.key == (3, 0), text
        assert not line.contradicts(record)


def test_a_zone_is_suspected_where_only_the_librarys_notes_reach():
    class LongRun(Made):
        def records(self, window=EVERYTHING, *, reverse=False):
            if window.recorders is not None:  # the program's own begin at 2
                window = window._replace(first=(2, 0))
            return super().records(window, reverse=reverse)

    order, note = at(LongRun([THEN - 9 * HOUR, THEN, THEN + SECOND]), "14:23:26")
    assert order == 2
    assert "would fit with --timezone UTC-02:00" in note


@pytest.mark.parametrize("step", [0, 123, 19_999, 20_010])
def test_a_message_in_or_next_to_a_crowded_second(step):
    history = Made(range(THEN, THEN + 2 * SECOND, 50 * US))
    assert by_line(history, f"Apr 29 16:23:26 box app: step {step}")[0] == step + 1
