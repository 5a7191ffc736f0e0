"""Files that earlier builds wrote stay readable. tests/samples/make.py made them."""

import pytest

from support.processes import ROOT

SAMPLES = ROOT / "tests" / "samples"


@pytest.mark.parametrize(
    "sample", ["ring-file-1-i686.gz", "own-snapshot-1-s390x.gz", "snapshot-1-s390x.frec"]
)
def test_a_stored_sample(lab, sample):
    dumped = lab.flightrec("dump", SAMPLES / sample, "MAIN", "LOOP", "--location")
    assert [line.partition("] ")[2].partition(" 0x")[0] for line in dumped.lines] == [
        "MAIN: -81985529216486895 18364758544493064720 -5",
        "MAIN: 0.10000000000000001 on the stack" + " permanent" * ("snapshot" in sample),
        *(f"LOOP: lap {lap}" for lap in range(12, 20)),
        "MAIN: 1 2 3 4 5 6.5",
    ]
    assert dumped.lines[-1].startswith("last_words.c:48:[23 ")
    listed = lab.flightrec("list", SAMPLES / sample, "knob")
    assert listed.lines[1].split() == ["knob", "-7", "A", "knob"]
