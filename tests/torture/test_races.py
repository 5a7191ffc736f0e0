import pytest

from soak import races
from support import DEBUGGERS
from support.lab import PROGRAMS


def test_every_program_is_measured():
    assert sorted(path.stem for path in (PROGRAMS / "races").iterdir()) == list(races.BUGS)


@pytest.mark.parametrize("name", ["aba_stack", "late_reply"])
def test_a_bug_is_found_and_replayed_and_its_twin_is_clean(lab, name):
    assert races.replays(lab, races.catch(lab, name, seed=1), 5) == 5
    races.clear_twin(lab, name, seed=1, runs=30)


def test_a_deadlock_replays_in_the_debuggers(lab):
    caught = races.catch(lab, "lost_wakeup", seed=1)
    assert [races.replays_in(debugger, lab, caught, 2) for debugger in DEBUGGERS] == [2, 2]
