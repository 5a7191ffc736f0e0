"""The line around a message, and its colours."""

import re
import sys
from datetime import timedelta, timezone

import pytest
from pygments.token import Generic, Name, Number

from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.report.output.lexer import colour
from flightrec.report.output.pygments_lexer import FlightrecLexer
from flightrec.report.output.text import LineStyle
from support.processes import ROOT

NET = RecorderInfo("net", "", 8, Process(thread_names={812: "io\nworker"}))
SITE = Site("sent %d bytes", "demo.c", 7, "main")
FOUR_DAYS_ON = (4 * 86400 + 9 * 3600 + 37 * 60 + 20) * 10**9 + 56_476_999
RECORD = Record(32, 0, FOUR_DAYS_ON, 1_385_999, 0, NET, SITE, 812, (512,))

STYLES = [
    ({}, "[32 0.001385] "),
    ({"location": 1}, "demo.c:7:[32 0.001385] "),
    ({"location": 16}, "       demo.c:7:[32 0.001385] "),
    ({"location": -16}, "demo.c:7:       [32 0.001385] "),
    ({"function": 10}, "      main:[32 0.001385] "),
    ({"function": -10}, "main      :[32 0.001385] "),
    ({"location": 1, "function": 1}, "demo.c:7:main:[32 0.001385] "),
    ({"order": False}, "[0.001385] "),
    ({"reltime": False}, "[32] "),
    ({"order": False, "reltime": False}, ""),
    ({"abstime": 1}, "[32 09:37:20.056476 0.001385] "),
    ({"abstime": 1, "decimals": 0}, "[32 09:37:20 0] "),
    ({"abstime": 2, "decimals": 3}, "[32 1970-01-05T09:37:20.056Z 0.001] "),
    (
        {"abstime": 2, "decimals": 9, "zone": timezone(timedelta(hours=-10))},
        "[32 1970-01-04T23:37:20.056476999-10:00 0.001385999] ",
    ),
    ({"threads": True}, "[32 0.001385] {812 io\\nworker} "),
]


@pytest.mark.parametrize(("fields", "head"), STYLES)
def test_fields(fields, head):
    assert LineStyle(**fields).line(RECORD) == head + "net: sent 512 bytes"


def test_what_is_unknown_shows_as_a_question_mark():
    record = RECORD._replace(suborder=2, time_ns=None, thread=None, site=Site(""))
    line = LineStyle(location=1, function=1, abstime=1, threads=True).line(record)
    assert line == "?:0:?:[32.2 ? 0.001385] {?} net: "


@pytest.mark.parametrize(
    ("depth", "modulus", "shown"), [(2, 3, "  "), (3, 3, "(1)"), (7, 3, "(2) "), (5, 0, "")]
)
def test_indentation(depth, modulus, shown):
    line = LineStyle(indent=modulus).line(RECORD._replace(depth=depth))
    assert line == f"[32 0.001385] {shown}net: sent 512 bytes"


@pytest.mark.parametrize("head", [head for _, head in STYLES] + ["[3.1 0.5] (2)  "])
def test_the_lexer_finds_the_name_behind_any_fields(head):
    tokens = list(FlightrecLexer().get_tokens(head + "net: sent: 512 bytes"))
    assert [value for token, value in tokens if token is Name.Tag] == ["net"]
    assert (Number, "512") in tokens


def test_error_recorders_stand_out():
    assert (Generic.Error, "net_error") in FlightrecLexer().get_tokens("[1 0.1] net_error: no")


@pytest.mark.parametrize("text", ["[1 0.1] a: 1", '\n[1 0.1] a: "x\n\nno record é ٣ \\x00 <\n'])
def test_colour_changes_nothing_else(text):
    painted = colour(text)
    assert painted != text
    assert re.sub(r"\x1b\[[\d;]*m", "", painted) == text


def test_lines_are_plain_without_pygments(lab):
    script = "from flightrec.report.output.lexer import colour; print(colour('[1 0.1] a: 1'))"
    result = lab.run(sys.executable, "-S", "-c", script, env={"PYTHONPATH": str(ROOT / "py")})
    assert result.stdout == "[1 0.1] a: 1\n"
