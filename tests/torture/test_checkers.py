import pytest

from fuzz.running import COVERAGE_FLAGS
from soak import checkers


@pytest.mark.parametrize("sanitizer", checkers.SANITIZERS)
@pytest.mark.parametrize("compiler", checkers.COMPILERS)
def test_a_sanitized_program_is_clean_with_the_ordinary_library(lab, compiler, sanitizer):
    checkers.sanitize(lab, compiler, sanitizer, library_too=False)


@pytest.mark.parametrize(
    ("compiler", "sanitizer", "flags"),
    [("clang", "address,undefined", COVERAGE_FLAGS), ("gcc", "thread", ())],  # the fuzzers' build
)
def test_the_sanitized_library_is_clean(lab, compiler, sanitizer, flags):
    checkers.sanitize(lab, compiler, sanitizer, library_too=True, library_flags=flags)
    checkers.sanitize_storm(lab, compiler, sanitizer, records=60_000, seed=1, library_flags=flags)


def test_valgrind_is_clean(lab):
    checkers.valgrind(lab)
