import re

import pytest

from soak import kills, stepping, storm


@pytest.mark.parametrize("case", stepping.CASES)
def test_a_writer_stopped_anywhere_mixes_and_loses_nothing(module_lab, case):
    figures = stepping.run(module_lab, case, seed=1, most_stops=30 if case == "plain" else 5)
    assert figures["instructions"] > 30 and figures["stops"] > 0


@pytest.fixture(scope="module")
def built_storm(module_lab):
    return storm.build(module_lab, "-DROUNDS_PER_FORK=3")


@pytest.mark.parametrize("name", storm.VARIANTS)
def test_a_storm_tears_doubles_and_reverses_nothing(lab, built_storm, name):
    variant = storm.VARIANTS[name]
    if "FLIGHTREC_KERNEL" in variant.env:
        refusal = lab.flightrec("run", "--kernel", "--", "true", check=False).stderr
        if re.search("seccomp|paranoid|security module|Linux 4", refusal):
            pytest.skip(refusal.strip())
    variant = variant._replace(quota=min(variant.quota, 2048))
    records = 1_000_000 if name == "in memory" else 250_000
    figures = storm.run(lab, built_storm, variant, records=records, seed=1)
    assert figures["records"] >= records and all(figures.values()), figures


def test_a_killed_writer_leaves_all_that_it_had_finished(lab):
    assert kills.kill_writers(lab, kills=40, seed=1)["inside a record"] > 0


def test_a_killed_spooler_is_taken_over_without_a_hole(lab):
    assert kills.kill_spoolers(lab, kills=3, seed=1)["records"] > 0
