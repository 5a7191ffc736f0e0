import pytest

from soak import model


@pytest.mark.parametrize("lane", model.WEAKENINGS)
def test_the_slot_protocol_holds_and_needs_each_of_its_steps(lab, lane):
    assert model.check(lab, lane, records=2)["states"] > 1000
