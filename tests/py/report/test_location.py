"""How a place in code is named."""

import pytest

from flightrec.report.symbols import Symbolizer
from flightrec.report.symbols.location import Location


@pytest.mark.parametrize(
    ("function", "short"),
    [
        ("main", "main"),
        ("Queue::pop(int, void (*)(int)) const &", "Queue::pop"),
        ("(anonymous namespace)::work(int) [clone .cold]", "(anonymous namespace)::work"),
        ("main::{lambda()#2}::operator()() const", "main::{lambda()#2}::operator()"),
        ("operator()", "operator()"),
    ],
)
def test_a_short_name_lacks_only_the_parameters(function, short):
    assert Location(1, function).short_name == short


@pytest.mark.parametrize("tracer", ["threads", "schedule"])
def test_a_wrapper_of_ours_is_not_the_programs_code(tracer):
    assert Location(1, "pthread_once", module=f"/lib/libflightrec-{tracer}.so").is_system


def test_a_stack_without_the_programs_code_is_not_named_after_a_wrapper(monkeypatch):
    join = Location(1, "std::thread::join()", module="/lib/libstdc++.so.6")
    once = Location(2, "pthread_once", module="/lib/libflightrec-schedule.so")
    monkeypatch.setattr(Symbolizer, "describe", lambda _, address, order: (join, once)[address - 1])
    assert Symbolizer.__new__(Symbolizer).program_frames([1, 2], None, unwound=True) == [join]
