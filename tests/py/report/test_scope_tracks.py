"""The scope's arithmetic, against plain loops; and the read-out, in a window off the screen."""

import sys
import textwrap

import numpy as np
import pytest

from flightrec.report.scope.rolling import Rolling
from flightrec.report.scope.saving import csv_of
from flightrec.report.scope.track import Track
from support.processes import ROOT


@pytest.mark.parametrize("ratio", [0, 0.5, 0.99, 1])
def test_rolling_values_equal_their_definition(ratio):
    samples = np.random.default_rng(1).normal(1000, 50, 3000)
    samples[[5, 700]] = np.nan
    rolling = Rolling(ratio)
    found = np.hstack([rolling.extend(part) for part in np.split(samples, [1, 1, 40, 2500])])
    average = low = high = samples[0]
    expected = []
    for x in samples:
        if not np.isnan(x):
            average = ratio * average + (1 - ratio) * x
            low = min(x, ratio * low + (1 - ratio) * x)
            high = max(x, ratio * high + (1 - ratio) * x)
        expected.append((x, x, x) if np.isnan(x) else (average, low, high))
    np.testing.assert_allclose(found.T, expected, rtol=1e-8)


def test_frame_after_frame_draws_what_a_fresh_look_would_and_keeps_spikes():
    dice = np.random.default_rng(2)
    times, values = np.cumsum(dice.integers(0, 20000, 60000)), dice.integers(0, 10**6, 60000)
    track = Track("x", "", "", keep=9000, ratio=0.9)
    for end in range(500, 60001, 500):
        track.append(times[end - 500 : end], values[end - 500 : end])
        shown = range(max(0, track.count - 7000), track.count)
        for line in ("value", "max"):
            drawn, fresh = track.points(line, shown, 100), track.frozen().points(line, shown, 100)
            assert all(map(np.array_equal, drawn, fresh))
            assert len(drawn[0]) <= 404
            assert drawn[1].max() == pytest.approx(track.column(line)[shown.start :].max())
    assert track.count < 20000 and track.column("raw")[-1] == values[-1]


def test_lines_break_at_missed_samples_and_at_nan():
    track = Track("x", "", "", keep=100, ratio=0.9)
    track.append(np.array([1, 2]), np.array([1.0, 2.0]))
    track.miss(5)
    track.append(np.array([8, 9, 10, 11]), np.array([3.0, 4.0, np.inf, 5.0]))
    _, values, joined = track.points("value", range(6), 100)
    assert (values.tolist(), joined.tolist()) == (
        [1, 2, 3, 4, 5],
        [True, False, True, False, False],
    )


def test_a_thinned_line_breaks_at_missed_samples_too():
    track = Track("x", "", "", keep=10000, ratio=0.9)
    for start in (0, 3000):
        track.miss(start)
        track.append(np.arange(start, start + 1000) * 1000, np.arange(1000))
    places, _, joined = track.points("value", range(2000), 100)
    assert places[~joined] == pytest.approx([0.001, 0.004], abs=0.00005)


def test_the_readout_names_the_spike_under_the_pointer(lab):
    script = """
        import sys
        from PySide6.QtCore import QPointF
        from PySide6.QtTest import QTest
        from flightrec.history.selection import Selection
        from flightrec.report.scope import application, feeds, options, window
        from flightrec.sources import open_source

        plan = options.Options([options.GraphPlan("SpeedTest.2", frozenset("n"))])
        qt = application.start_qt(print)
        feed = feeds.HistoryFeed("core", open_source(sys.argv[1]), Selection(), plan)
        shown = window.Window(feed, plan, print)
        shown.show()
        while shown.frames < 3:
            qt.processEvents()
        (graph,) = shown.graphs
        spike = QPointF(graph.tracks[0].column("place")[1234], 850)
        QTest.mouseMove(graph.plot.viewport(), graph.view.mapViewToScene(spike).toPoint())
        qt.processEvents()
        print(graph.readout.isVisible(), graph.readout.text())
    """
    core = lab.core(lab.compile("speed.c"))
    env = {"QT_QPA_PLATFORM": "offscreen", "PYTHONPATH": ROOT / "py"}
    said = lab.run(sys.executable, "-c", textwrap.dedent(script), core, env=env).stdout
    assert said.startswith("True") and "900.5" in said and "order 1235" in said


def test_a_saved_table_has_no_formula_and_exact_times():
    track = Track(" =1+1", "", "", keep=10, ratio=0.9)
    track.append(np.array([10**17 + 1]), np.array([7]))
    assert csv_of([(track, range(1))], "t").decode().splitlines() == [
        "time,' =1+1,' =1+1 timing_us",
        "100000000.000000001,7,",
    ]
