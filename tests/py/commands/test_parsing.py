"""Words, flags, and the table of verbs."""

import base64
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightrec.base.errors import UsageError
from flightrec.commands import reference, table
from flightrec.commands.converters import count
from flightrec.commands.help import verb_help
from flightrec.commands.parser import HelpWanted, listed_flags, parse
from flightrec.commands.verb import Flag, Operands, Verb, Where
from flightrec.commands.words import split_words
from support.processes import ROOT

FLAGS = (
    Flag(("--run",), ""),
    Flag(("--tail",), "", "N", int),
    Flag(("-o", "--output"), "", "FILE"),
    Flag(("--thread",), "", "T", repeats=True),
    Flag(("--format",), "", "F", choices=("text", "json"), default="text"),
)
LISTING = Verb(print, Operands("[A [B]]", 0, 2), FLAGS)
FREE = Verb(print, Operands("TEXT", 1, 1, free_text=True), FLAGS)
PASSING = Verb(print, Operands("ARGS", 0, None, passed_on=True), FLAGS[:1], where=Where.SHELL)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", []),
        ("  a   b ", ["a", "b"]),
        ("'a b' \"c d\" ''", ["a b", "c d", ""]),
        (r"a\.b c\ d '\'", [r"a\.b", "c\\", "d", "\\"]),
        ("can't open, won't try", ["can't", "open,", "won't", "try"]),
        ("'unmatched b", ["'unmatched", "b"]),
        ("'it's here' x", ["it's here", "x"]),
        ("--grep='a b' \"say 'hi' now\"", ["--grep=a b", "say 'hi' now"]),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


@given(st.lists(st.text().filter(lambda word: "'" not in word)))
def test_any_word_can_be_quoted(words):
    assert split_words(" ".join(f"'{word}'" for word in words)) == words


def test_flags_go_anywhere():
    words = split_words("--thread a core x --tail=3 -o -f y --thread b --timezone UTC")
    found = parse(LISTING, words, with_source=True)
    assert (found.source, found.operands, found.thread) == ("core", ["x", "y"], ["a", "b"])
    assert (found.tail, found.output, found.run, found.format) == (3, "-f", False, "text")
    assert found.timezone == "UTC"
    assert parse(LISTING, ["-o4"]).output == "4" and parse(FREE, ["-o4"]).operands == ["-o4"]
    assert parse(LISTING, ["--", "--run"]).operands == ["--run"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--tai 3", r"unknown flag --tai \(did you mean --tail\?\)"),
        ("-x", "unknown flag -x"),
        ("--tail", "--tail needs a value"),
        ("--tail x", "'x' is not a number"),
        ("--run=1", "takes no value"),
        ("--format xml", r"takes text\|json, not 'xml'"),
        ("a b c", "unexpected operand 'c'"),
        ("--base64 !!!", "not base64"),
    ],
)
def test_wrong_usage(words, message):
    with pytest.raises(UsageError, match=message):
        parse(LISTING, words.split())


def test_free_text_is_whatever_is_no_flag():
    found = parse(FREE, ["-MAIN", "--ru", "--run", "-20ms", "-h", "--", "x"])
    assert (found.operands, found.run) == (["-MAIN --ru -20ms -h -- x"], True)
    with pytest.raises(HelpWanted):
        parse(FREE, ["--help"])


@given(st.text(st.characters(codec="utf-8")))
def test_base64_carries_any_operand(text):
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        assert parse(FREE, ["--base64", encode(text.encode()).decode()]).operands == [text]


def test_words_are_passed_on_untouched():
    found = parse(PASSING, ["--run", "-q", "--run", "--help", "--", "x"])
    assert (found.run, found.operands) == (True, ["-q", "--run", "--help", "--", "x"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("stats --slowest 0", "--slowest: .* 1 or more"),
        ("run --size 0 prog", "--size: give from 1 to"),
        ("run --thread -- prog", r"unknown flag --thread \(did you mean --threads\?\)"),
        ("replay --kep rings -- prog", "unknown flag --kep"),
        ("spool dir --max-age 0", "not a length of time"),
    ],
)
def test_a_flag_that_could_do_nothing_is_refused(command, message):
    name, *words = command.split()
    with pytest.raises(UsageError, match=message):
        parse(table.load(name, "shell"), words)


def test_a_count_may_have_any_number_of_digits():
    assert [count(text) for text in ("0", "0" * 5000 + "7", "9" * 5000)] == [0, 7, sys.maxsize]


@pytest.mark.parametrize("name", table.names())
def test_what_the_table_reads_is_what_a_verb_declares(name):
    entry, verb = table.Entry(name), table.load(name)
    assert entry.in_debuggers == (verb.where in (Where.EVERYWHERE, Where.DEBUGGERS))
    assert entry.in_shell == (table.load(name, "shell").where is not Where.DEBUGGERS)
    assert entry.examples() == list(verb.examples) != []
    assert " ".join(entry.summary.split()) in " ".join(verb_help("shell", name).split())
    for words, _ in verb.examples:
        parse(verb, split_words(words) if entry.in_debuggers else shlex.split(words))
    if entry.in_debuggers:
        offered = table.flag_names(table.entries("lldb"))
        assert {
            flag.names[-1] for flag in listed_flags(verb) if flag.names[-1][1] == "-"
        } <= offered


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference/commands.md").read_text() == reference.page(), (
        "run: PYTHONPATH=py python -m flightrec.commands.reference > docs/reference/commands.md"
    )
