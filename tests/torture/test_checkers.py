import pytest

from fuzz.running import COVERAGE_FLAGS
from soak import checkers


@pytest.mark.parametrize("sanitizer", checkers.SANITIZERS)
@pytest.mark.parametrize("compiler", checkers.COMPILERS)
def test_a_sanitized_program_is_clean_with_the_ordinary_library(lab, compiler, sanitizer):
    checkers.sanitize(lab, compiler, sanitizer, library_too=False)


def test_the_sanitized_library_is_clean(lab):
    """With the fuzzers' build of it. `make soak` builds it with the other sanitizers too."""
    build = {"compiler": "clang", "sanitizer": "address,undefined", "library_flags": COVERAGE_FLAGS}
    checkers.sanitize(lab, library_too=True, **build)
    checkers.sanitize_storm(lab, records=60_000, seed=1, **build)


def test_valgrind_is_clean(lab):
    checkers.valgrind(lab)
