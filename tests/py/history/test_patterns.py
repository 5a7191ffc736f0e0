"""Recorder patterns, held against libc's regexec."""

import ctypes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.errors import UsageError
from flightrec.history.patterns import compile_pattern, near_names

LIBC = ctypes.CDLL(None)
REG_EXTENDED, REG_ICASE = 1, 2

BRACKETS = ["[ab]", "[^a]", "[a-c]", "[]a]", "[a-]", "[[:digit:]]", "[^[:alpha:]_]", "[[:upper:]]"]
ATOMS = st.sampled_from([*"abB_1.", r"\.", r"\w", r"\W", *BRACKETS])
REPEATS = st.sampled_from(["*", "+", "?", "{2}", "{0,2}", "{1,}", "{,1}"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("{}|{}".format, inner, inner),
        st.builds("({}){}".format, inner, REPEATS),
        st.builds("{}{}".format, ATOMS, REPEATS),
        st.builds("({}|)".format, inner),
    ),
    max_leaves=6,
)


def libc_matches(pattern, names):
    compiled = ctypes.create_string_buffer(256)
    assert LIBC.regcomp(compiled, f"^({pattern})$".encode(), REG_EXTENDED | REG_ICASE) == 0
    found = [LIBC.regexec(compiled, name.encode(), 0, None, 0) == 0 for name in names]
    LIBC.regfree(compiled)
    return found


@settings(max_examples=200)
@given(EXPRESSIONS, st.lists(st.text("aAbc1_.]-", max_size=4), min_size=10, max_size=10))
def test_patterns_mean_what_they_mean_to_libc(pattern, names):
    assert list(map(compile_pattern(pattern).fullmatch, names)) == libc_matches(pattern, names)


@given(st.text(r"a(){}[]*+?|\^$.:-,12", max_size=10))
def test_any_text_is_a_pattern_or_a_usage_error(pattern):
    try:
        assert compile_pattern(pattern).fullmatch("a1") in (True, False)
    except UsageError as error:
        assert str(error).startswith(f"bad pattern '{pattern}': ")


@pytest.mark.parametrize(
    "pattern", ["(", "*a", "[a", "a{2,1}", "[[:no:]]", "[z-a]", "a\\", "(" * 999]
)
def test_malformed_patterns(pattern):
    with pytest.raises(UsageError, match="bad pattern"):
        compile_pattern(pattern)


@pytest.mark.parametrize(
    "pattern", ["(a*)*b", "(a|a)+b", "((a?){999}){999}b", "(" * 32 + "a" + ")*+?*" * 32 + "b"]
)
def test_patterns_that_would_backtrack_for_ever(pattern):
    assert not compile_pattern(pattern).fullmatch("a" * 60)
    assert compile_pattern(pattern).fullmatch("a" * 60 + "b")


def test_anchors():
    assert compile_pattern(r"^\<net\>$").fullmatch("NET")
    assert not compile_pattern("n^et").fullmatch("net")


def test_near_names():
    assert near_names("MIAN", ["MAIN", "net"]) == ["MAIN"]
    assert near_names("net", ["net_send", "disk"]) == ["net_send"]
