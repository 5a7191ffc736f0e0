"""recorder_trace_set, its variables, and the debugger's parser beside it."""

import re
from typing import NamedTuple

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.control.tracing import builtins
from flightrec.control.tracing.plan import Action, Names, plan, unknown_name
from support.processes import ROOT

MOST = 2**63 - 1
EXPORTED = 0xC0DABABF
RECORDERS = {"MAIN": 0, "net": 0, "net_error": 0, "io_warnings": 0, "help": 0}
TWEAKS = {
    "sleep_time": 100,
    "net_limit": 7,
    "recorder_location": 0,
    "recorder_function": 0,
    "recorder_signals_mask": 0xC3013DD8,
}


class Case(NamedTuple):
    spec: str
    changes: dict
    #: Of recorder_trace_set.
    result: int = 0
    #: What the debugger's error says. The library applies what it can, and the debugger nothing.
    refusal: str | None = None


def every_recorder(value):
    return dict.fromkeys(RECORDERS, value)


#: What each means for programs/classic/settings.c.
CASES = [
    Case("", {}),
    Case(":: :", {}),
    Case("MAIN", {"MAIN": 1}),
    Case("MAIN\r\nsleep_time=5\r\n\tnet\n", {"MAIN": 1, "net": 1, "sleep_time": 5}),
    Case("main NET", {"MAIN": 1, "net": 1}),
    Case("MAIN:/net:sleep_time=5", {"MAIN": 1, "net": -1, "sleep_time": 5}),
    Case("net:-net", {}),
    Case("-net:net=3", {"net": 3}),
    Case("-/net", {"net": -1}),
    Case("/net=4", {"net": 4}),
    Case("-sleep_time", {"sleep_time": 0}),
    # Numbers
    Case("net=0x10:MAIN=010:help=-7", {"net": 16, "MAIN": 8, "help": -7}),
    Case("net=-0X1f", {"net": -31}),
    Case("net=+1", {"net": 1}),
    Case("net=99999999999999999999999", {"net": MOST}),
    Case("net=-99999999999999999999999", {"net": -MOST - 1}),
    Case("net=12z:MAIN", {"net": 12, "MAIN": 1}, 2, "net=12z"),
    Case("sleep_time=-", {"sleep_time": 0}, 2, "sleep_time=-"),
    Case("sleep_time=0x", {"sleep_time": 0}, 2, "0x"),
    Case("sleep_time=08", {"sleep_time": 0}, 2, "08"),
    Case("sleep_time=1.5", {"sleep_time": 1}, 2, "1.5"),
    Case("net=1=2", {"net": 1}, 2, "1=2"),
    # Patterns
    Case(".*_(error|warning)", {"net_error": 1}),
    Case(".*(error|warn(ing)?)s?", {"net_error": 1, "io_warnings": 1}),
    Case(".*error.*|.*warn.*", {"net_error": 1, "io_warnings": 1}),
    Case("net.*=3", {"net": 3, "net_error": 3, "net_limit": 3}),
    Case("n|ne|net", {"net": 1}),
    Case("[l-n][a-e]{1,2}[^x]+=2", {"MAIN": 2, "net": 2, "net_error": 2, "net_limit": 2}),
    Case(r"^\w{3}$", {"net": 1}),
    Case("recorder_(location|function)", {"recorder_location": 1, "recorder_function": 1}),
    Case("recorder_signals_mask=8", {"recorder_signals_mask": 8}),
    # Sweeps leave tweaks alone
    Case("all", every_recorder(1)),
    Case("ALL", every_recorder(1)),
    Case("/all", every_recorder(-1)),
    Case(".*=2", every_recorder(2)),
    Case("(.+)", every_recorder(1)),
    Case("recorder.*", {}),
    Case(".*signal.*", {}),
    # Channels
    Case("net=a,b", {"net": EXPORTED}),
    Case("net=2:net=a", {"net": 2}),
    Case("net=a:-net", {}),
    Case("net=", {}),
    Case("net=.5", {}, 0, ".5"),
    Case("sleep_time=long", {}, 0, "tweak"),
    # Commands
    Case("help", {"help": 1}),
    Case("@help:list:traces:dump", {}),
    Case("DUMP:@Traces:Output=log", {}),
    Case("output=log:MAIN", {"MAIN": 1}),
    Case("output=1.log", {}, 2),
    Case("@output", {}, 0, "file name"),
    Case("@net", {}, 0, "no such command"),
    # Mistakes
    Case("nett:MAIN", {"MAIN": 1}, 0, "did you mean net"),
    Case("ne", {}, 0, "'ne'"),
    Case("dumb", {}, 0, "did you mean dump"),
    Case("net,MAIN", {}, 0, "net,MAIN"),
    Case("/-net", {}, 0, "/-net"),
    Case("=3:-:MAIN", {"MAIN": 1}, 0, "name is missing"),
    Case("net(:MAIN", {"MAIN": 1}, 1, "net("),
    Case("n{1,2000}et", {}, 1, "too large"),
    Case("*net", {}, 1, "*net"),
    Case("[[:alpha:]]", {}, 1, "[["),
    Case("(:net=1x", {"net": 1}, 2, "("),
    Case("net=1x:(", {"net": 1}, 1, "1x"),
]
INITIAL = {**RECORDERS, **TWEAKS}
NAMES = Names([*RECORDERS, *builtins.RECORDERS], [*TWEAKS, *builtins.tweak_defaults()])


@pytest.fixture(scope="module")
def settings(module_lab):
    return module_lab.compile("classic/settings.c")


@pytest.fixture(scope="module")
def plugin(module_lab):
    return module_lab.compile("classic/plugin.c", name="plugin.so", plugin=True)


@pytest.fixture
def apply(lab, settings):
    def run(*words, **variables):
        return lab.run(settings, *words, env={"RECORDER_SHARE": "share", **variables})

    return run


def values_of(result):
    return {name: int(value) for name, value in map(str.split, result.lines)}


def messages(text):
    return [re.sub(r"^\[.*?\] ", "", line) for line in text.splitlines()]


def values_by_plan(spec):
    values = dict(INITIAL)
    for step in plan(spec, NAMES):
        if step.action is Action.UNKNOWN:
            raise unknown_name(step, NAMES, "")
        for name in (step.recorders | step.tweaks) & values.keys():
            if step.action is Action.SET:
                values[name] = step.item.number
            elif step.item.names:
                values[name] = values[name] or EXPORTED
    return values


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.spec)
def test_library_and_debugger_agree(apply, case):
    expected = {**INITIAL, **case.changes}
    assert values_of(apply(case.spec)) == {"result": case.result, **expected}
    if case.refusal:
        with pytest.raises(FlightrecError, match=re.escape(case.refusal)):
            values_by_plan(case.spec)
    else:
        assert values_by_plan(case.spec) == expected


@pytest.mark.parametrize("case", [c for c in CASES if c.refusal], ids=lambda case: case.spec)
def test_what_the_debugger_refuses_in_a_variable_gets_a_message(apply, case):
    assert apply("variables", RECORDER_TRACES=case.spec).stderr.startswith("flightrec: ")


@pytest.mark.parametrize("value", ["1.5", "08", "12z", "-"])
def test_a_variable_with_a_malformed_number_leaves_the_value(apply, value):
    result = apply("variables", RECORDER_TWEAKS=f"sleep_time={value}:net_limit=3")
    assert values_of(result) == {"result": 0, **INITIAL, "net_limit": 3}
    assert f"not a whole number: sleep_time={value}\n" in result.stderr


def test_matcher_agrees_with_regcomp(lab):
    native = ROOT / "native"
    peer = lab.compile("classic/pattern_peer.c", native / "base/pattern.c", link=None)
    valid, matched = map(int, lab.run(peer, "1", "20000").stdout.split())
    assert valid > 5000
    assert matched > 5000


def test_hostile_patterns_end(apply):
    nested = "(" * 30 + ".*" + ")*" * 30 + "x"
    assert values_of(apply(nested))["result"] == 0
    for too_large in ("(" * 5000, "((a{999}){999}){999}", "a" * 9000):
        assert values_of(apply(too_large))["result"] == 1


def test_python_knows_the_built_in_names(apply):
    listing = apply("@help").stderr
    recorders, tweaks = listing.split("List of available tweaks:")
    assert set(re.findall(r"^ *(recorder\w*) :", recorders, re.M)) == set(builtins.RECORDERS)
    found = re.findall(r"^ *(recorder\w*) : .* = (-?\d+) ", tweaks, re.M)
    assert {name: int(value) for name, value in found} == builtins.tweak_defaults()


def test_help_and_traces_have_the_original_layout(apply):
    lines = apply("net=0:MAIN=26:help:/net_error:@list:traces").stderr.split("\n")
    assert lines[0] == "List of available recorders:"
    for line in (
        "                 net : Network events",
        "                MAIN : Main events = 26 (0x1A)",
        "                help*: Hides a command",
        "           net_error*: Network errors",
        "List of available tweaks:",
        "           net_limit : A limit = 7 (0x7) ",
        "Recorder help trace 1 (0x1)",
        "Recorder net trace 0 (0x0)",
    ):
        assert lines.count(line) == 1, line


def test_output_truncates_appends_and_moves(lab, apply):
    (lab.directory / "log").write_text("old\n")
    assert apply("net:output_append=log").stderr == ""
    assert messages((lab.directory / "log").read_text()) == ["old", "net: sent text"]
    apply("net:output=first:output=log:output=no/such/file")
    assert messages((lab.directory / "log").read_text()) == ["net: sent text"]
    assert (lab.directory / "first").read_text() == ""


def test_variables_wait_for_the_call_that_reads_them(apply):
    variables = {"RECORDER_TRACES": "net:MAIN=2", "RECORDER_TWEAKS": "MAIN=3 sleep_time=4"}
    assert values_of(apply(**variables)) == {"result": 0, **INITIAL}
    values = values_of(apply("variables", **variables))
    assert (values["net"], values["MAIN"], values["sleep_time"]) == (1, 3, 4)


def test_copying_is_off_before_the_first_record(lab):
    program = lab.compile("""
        #include "recorder.h"
        RECORDER(MAIN, 4, "");
        __attribute__((constructor)) static void early(void) { record(MAIN, "%s", (char *)16); }
        int main(void) { recorder_dump_for("MAIN"); }""")
    result = lab.run(program, env={"RECORDER_TWEAKS": "recorder_string_size=0"})
    assert messages(result.stderr) == ["MAIN: 0x10"]


@pytest.mark.parametrize("before", ["", ".*_warning", "/all"])
def test_f20_a_misspelt_name_is_reported_once(apply, before):
    result = apply(before, "nett", "nett=2")
    assert result.stderr.count("Nothing matched nett") == 1
    assert values_of(result)["result"] == 0


@pytest.mark.parametrize("spec", ["net=+1", "net=.5", "net=", "sleep_time=x", "nett=a"])
def test_f20_no_channel_file_by_accident(lab, apply, spec):
    apply(spec)
    assert not (lab.directory / "share").exists()


def test_f20_everything_can_be_exported(lab, apply):
    assert values_of(apply(".*=x"))["net"] == EXPORTED
    assert b"net/x" in (lab.directory / "share").read_bytes()


@pytest.mark.parametrize(
    ("specs", "levels"),
    [
        (["plug"], [1, 1]),
        (["plug.*=4"], [4, 4]),
        (["plug_level=5", "plug", "plug_level=6"], [6, 6]),
        (["plug", "-all"], []),
        (["-all", "plug", "-all", "all"], [1, 1]),
        (["all"], []),
    ],
)
def test_unknown_names_reach_later_recorders(apply, plugin, specs, levels):
    result = apply(*specs, plugin, "close", plugin)
    assert [int(level) for level in re.findall(r"plug: .* (\d+)", result.stderr)] == levels


def test_f15_dump_after_dlclose(apply, plugin):
    assert "plug: loaded at level 1" in messages(apply(plugin, "close", "dump:help:all").stderr)
