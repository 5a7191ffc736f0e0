import pytest

from soak import kills, stepping, storm


@pytest.mark.parametrize("case", stepping.CASES)
def test_a_writer_stopped_anywhere_mixes_and_loses_nothing(module_lab, case):
    figures = stepping.run(module_lab, case, seed=1, most_stops=30 if case == "plain" else 5)
    assert figures["instructions"] > 30 and figures["stops"] > 0


@pytest.mark.parametrize("ring_file", [False, True])
def test_a_storm_tears_doubles_and_reverses_nothing(lab, ring_file):
    flags = ["-DQUOTA=2048", "-DROUNDS_PER_FORK=3"]
    figures = storm.run(lab, records=1_000_000, seed=1, ring_file=ring_file, flags=flags)
    assert figures.pop("dropped") == 0
    assert figures["records"] >= 1_000_000 and all(figures.values())


def test_a_killed_writer_leaves_all_that_it_had_finished(lab):
    assert kills.kill_writers(lab, kills=40, seed=1)["inside a record"] > 0


def test_a_killed_spooler_is_taken_over_without_a_hole(lab):
    assert kills.kill_spoolers(lab, kills=3, seed=1)["records"] > 0
