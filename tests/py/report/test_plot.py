"""`plot`, on real cores and in all three front ends."""

import math
import re
import xml.etree.ElementTree as ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.report.plotting.axes import time_axis, value_ticks
from flightrec.report.plotting.digest import Cursor, digest, scale_of
from flightrec.report.plotting.terminal import ASCII, BRAILLE, Style, draw
from flightrec.stores.channels.series import Run, Series
from support import wait_until

NAMES = ("--names", "SpeedTest=iter,duration")
QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def speed(module_lab):
    return module_lab.compile("speed.c")


@pytest.fixture(scope="module")
def core(module_lab, speed):
    return module_lab.core(speed)


def test_it_names_the_extremes_and_draws_a_lone_spike(lab, core):
    plotted = lab.flightrec("plot", core, "duration", *NAMES)
    assert plotted.lines[0] == "duration  (SpeedTest.2: Speed of the loop)  5,000 samples"
    mean = (sum(100 + i % 7 for i in range(5000) if i not in (1234, 3000)) + 830.25) / 5000
    for phrase in ("min -70.25 at order 3001", "max 900.5 at order 1235", f"mean {mean:.6g}"):
        assert phrase in plotted.stdout
    assert re.search(r"^ +800 ┤ +[⠁-⣿]{1,2}$", plotted.stdout, re.MULTILINE)
    assert re.search(r"\d [mu]?s +\+?[\d.]+ [mu]?s", plotted.stdout)
    assert "cursor: order 5008" in plotted.stdout
    assert max(map(len, plotted.lines)) < 80


def test_names_from_trace_and_the_cursor_in_a_debugger(lab, core, speed, debugger):
    commands = "fr-trace 'SpeedTest=iter,duration'", "fr-goto 1235", "fr-plot iter duration"
    plotted = lab.debug(debugger, *commands, core=core, program=speed)[2].stdout
    assert "at the cursor 900.5" in plotted and "┊" in plotted and "▲" in plotted
    assert (
        plotted == lab.flightrec("plot", core, "iter", "duration", *NAMES, "--cursor", 1235).stdout
    )


def test_images(lab, core, speed, front_end):
    arguments = "iter", "SpeedTest.2", *NAMES, "--until", 2000, "-o", "speed.svg"
    lab.verb(front_end, "plot", *arguments, core=core, program=speed)
    words = " ".join(ElementTree.parse(lab.directory / "speed.svg").getroot().itertext())
    for phrase in ("2,000 samples", "max 900.5 at order 1235", "cursor: order 5008"):
        assert phrase in words


def test_the_programs_own_names_and_its_channel_file(lab, speed, share):
    core = lab.core(speed, 2000, "SpeedTest=iter,duration", env={"RECORDER_SHARE": share})
    assert "max 499 at order 500" in lab.flightrec("plot", core, "speedtest/it.*").stdout
    assert "max 900.5 at 0." in lab.flightrec("plot", share, "duration").stdout
    assert "min 490 " in lab.flightrec("plot", share, "iter", "--tail", 10).stdout
    refused = lab.flightrec("plot", share, "iter", "--head", 10, check=False)
    assert refused.returncode == 2 and "--head needs records" in refused.stderr


def test_an_export_from_a_debugger_starts_with_the_program_and_takes_commands(
    lab, pump, share, debugger
):
    from flightrec.stores.channels.file import ChannelFile

    running = lab.start(pump, env={"RECORDER_SHARE": share})
    said = lab.debug(debugger, "fr-trace 'Pump=count,level'", "fr-plot level", pid=running.pid)
    assert "flightrec scope" in said[0].stdout + said[0].stderr
    assert "max 1 at order 1 " in said[1].stdout
    wait_until(share.exists)
    with ChannelFile(str(share)) as file:
        assert file.send("level=42")
    wait_until(lambda: "max 42 " in lab.flightrec("plot", share, "level", check=False).stdout)


def test_selecting_counts_samples(lab, core):
    assert (
        "min 490 at order 4991" in lab.flightrec("plot", core, "SpeedTest.1", "--tail", 10).stdout
    )
    assert "no samples" in lab.flightrec("plot", core, "SpeedTest.1", "--grep", "never").stdout
    assert lab.flightrec("plot", core, "Quiet.1").lines == ["Quiet.1  no samples"]


def test_ascii_outside_a_utf8_locale(lab, core):
    plotted = lab.flightrec("plot", core, "SpeedTest", env={"LC_ALL": "C"}).stdout
    assert plotted.isascii() and "SpeedTest.2" in plotted
    assert plotted == lab.flightrec("plot", core, "SpeedTest", "--ascii").stdout


def test_awkward_values(lab, core):
    plotted = lab.flightrec("plot", core, "Odd").stdout
    assert re.findall(r"^Odd\.(\d)", plotted, re.MULTILINE) == ["1", "2", "3", "5"]
    for phrase in (
        "nan 2 times, first at order 5002",
        "-inf at order 5007",
        "max 1.7e+308 at order 5003",
        "mean 4.25e+307",
        "min 18446744073709551608 at order 5008",
        "max 4294967295",
    ):
        assert phrase in plotted
    assert lab.flightrec("plot", core, "Odd", "-o", "odd.png").stderr == ""
    assert (lab.directory / "odd.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("iter",), 1, "write RECORDER.N"),
        (("durration", *NAMES), 1, "did you mean duration"),
        (("SpedTest.2",), 1, "did you mean SpeedTest.2"),
        (("SpeedTest.0",), 1, "from 1 to 12"),
        (("SpeedTest.1", "-o", "x.gif"), 2, ".png or .svg"),
        (("SpeedTest.1", "-o", "absent/x.png"), 1, "cannot write"),
        (("SpeedTest.1", "--width", "2"), 2, "from 30"),
    ],
)
def test_bad_input(lab, core, arguments, status, message):
    result = lab.flightrec("plot", core, *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


numbers = st.one_of(st.floats(), st.integers(-(2**63), 2**64 - 1), st.integers(-3, 3))
times = st.one_of(st.integers(0, 20), st.integers(0, 10**15), st.integers(10**13, 10**13 + 999))
runs = st.lists(st.lists(st.tuples(times, numbers), max_size=20), min_size=1, max_size=3)


def series_of(lists):
    series, order = Series("x\033"), 0
    for pairs in lists:
        orders = range(order, order := order + len(pairs))
        series.add(Run([time for time, _ in pairs], [value for _, value in pairs], orders))
    return series


@QUICK
@given(runs, st.integers(1, 30))
def test_thinning_keeps_every_columns_extremes(lists, columns):
    series = series_of(lists)
    scale = scale_of([series], columns)
    expected = {}
    for time, value in (pair for pairs in lists for pair in pairs if math.isfinite(pair[1])):
        expected.setdefault(scale.column_of(time), []).append(value)
    found = {n: (c.low.value, c.high.value) for n, c in digest(series, scale).columns.items()}
    assert found == {n: (min(values), max(values)) for n, values in expected.items()}
    assert set(found) <= set(range(columns))


@QUICK
@given(runs, st.integers(30, 200), st.integers(3, 30), st.sampled_from([ASCII, BRAILLE]), times)
def test_any_samples_can_be_drawn(lists, width, height, glyphs, cursor_time):
    text = draw([series_of(lists)], Cursor((3, 0), cursor_time), Style(width, height, glyphs))
    assert text.replace("\n", "").isprintable()
    assert len(re.findall(r"^ *\S* [│┤|]", text, re.MULTILINE)) <= height


def test_no_line_is_drawn_across_a_silence():
    def row(times):
        text = draw([series_of([[(time, 1) for time in times]])], None, Style(glyphs=ASCII))
        return re.search(r" 1 \+(.*)", text)[1]

    assert row([0, 999]) == "-" * 70
    assert row([*range(100), *range(900, 1000)]) == "-" * 7 + " " * 56 + "-" * 7


def test_axes_have_round_labels_and_units():
    assert [tick.label for tick in value_ticks(0.1, 0.3, 4)] == [
        "0.1",
        "0.15",
        "0.2",
        "0.25",
        "0.3",
    ]
    assert [tick.label for tick in value_ticks(3, 4, 6)] == ["3", "4"]
    assert [t.label for t in time_axis(10**5, 11 * 10**5, 2).ticks] == ["0.5 ms", "1 ms"]
    late = time_axis(3600 * 10**9, 3600 * 10**9 + 2000, 2)
    assert [tick.label for tick in late.ticks] == ["+0 us", "+1 us", "+2 us"]
    assert late.caption == "time since 3600.000000 s"
