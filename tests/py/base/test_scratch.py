"""The temporary file behind spilled sources, unpacked cores, plots and slow spans."""

import tempfile
from random import Random

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.base.scratch import Scratch


@pytest.mark.parametrize("in_memory", [0, 1000, 1 << 20])
def test_what_is_added_comes_back(in_memory):
    rng, scratch = Random(1), Scratch(in_memory)
    added = [rng.randbytes(rng.randrange(1, 300)) for _ in range(50)]
    places = [scratch.add(data) for data in added]
    assert [scratch.read(*place) for place in reversed(places)] == added[::-1]


def test_a_file_that_cannot_be_made_costs_only_what_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    scratch = Scratch(in_memory=10)
    place = scratch.add(b"small")
    with pytest.raises(FlightrecError, match="set TMPDIR"):
        scratch.add(b"too large to be held")
    assert (scratch.read(*place), scratch.size) == (b"small", 5)
