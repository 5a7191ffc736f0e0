"""flightrec.hpp: what its statements show on every way to a reader, and what does not compile."""

import csv
import json
import re
from pathlib import Path

import pytest

import flightrec
from flightrec.base.printf import parse_format
from support import ROOT, tool

SOURCE = ROOT / "tests/programs/cpp_statements.cpp"
_COMMENTS = re.findall(r"(?m)^ +FLIGHTREC_.*; // (.*)$", SOURCE.read_text())
MESSAGES = _COMMENTS[2:] + _COMMENTS[:2]  # those of main come first
STRICT = """
    -Werror -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wcast-qual
""".split()  # noqa: SIM905 - a list would take a line for each


def messages(text):
    return re.findall(r"\] net: [a-z]+: (.*)", text)


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(SOURCE, flags=["-std=c++17", *STRICT])


@pytest.fixture(scope="module")
def core(module_lab, program):
    core, result = module_lab.crash(program)
    assert messages(result.stderr) == MESSAGES
    return core


def test_a_trace_and_a_dump_under_clang_and_cpp20(lab):
    program = lab.compile(SOURCE, compiler="clang", flags=["-std=c++20", "-O0", *STRICT])
    result = lab.run(program, env={"RECORDER_TRACES": "net"}, check=False)
    assert messages(result.stderr)[: len(MESSAGES)] == MESSAGES


def test_text_json_csv_and_selections(module_lab, core):
    def dump(*flags):
        return module_lab.flightrec("dump", core, "net", *flags)

    assert messages(dump().stdout) == MESSAGES
    cells = [row["message"] for row in csv.DictReader(dump("--format", "csv").lines)]
    assert [cell.removeprefix("'") for cell in cells] == MESSAGES  # which guards a first minus
    rows = list(map(json.loads, dump("--format", "json", "--names", "net=size,peer").lines))
    assert [row["message"] for row in rows] == MESSAGES
    assert [row["level"] for row in rows[:6]] == [
        *("warning", "trace", "debug", "error", "critical", "info")
    ]
    assert rows[0]["format"] == "sent {} bytes to {} in {:.1f} ms"
    assert rows[0]["args"] == [512, "alpha", 0.25]
    assert rows[0]["fields"] == {"size": 512, "peer": "alpha"}
    assert (Path(rows[0]["file"]).name, rows[0]["function"]) == (SOURCE.name, "main")
    assert messages(dump("--grep", "^true|-ff$").stdout) == MESSAGES[2:4]
    assert rows[0]["format"] in module_lab.flightrec("stats", core, "net").stdout
    found = module_lab.flightrec("goto", core, "worker: " + MESSAGES[1], "--format", "json")
    assert json.loads(found.stdout)["message"] == MESSAGES[1]


def test_snapshots_merges_and_exports(module_lab, core):
    run = module_lab.flightrec
    run("save", core, "whole.frec")
    assert messages(run("dump", "whole.frec").stdout) == MESSAGES
    merged = map(json.loads, run("merge", "whole.frec", "--format", "json").lines)
    assert [row["message"] for row in merged if row["recorder"] == "net"] == MESSAGES
    run("export", "whole.frec", "--format", "paje", "-o", "out.paje")
    assert MESSAGES[2] in (module_lab.directory / "out.paje").read_text()
    run("save", core, "redacted.frec", "--redact")
    redacted = messages(run("dump", "redacted.frec").stdout)
    assert redacted[0] == "sent 512 bytes to <redacted> in 0.2 ms"
    assert redacted[8] == "|".join(["<redacted>"] * 4)


def test_a_library_without_braces_shows_the_format_and_the_values(core):
    with flightrec.open(core) as recording:
        shown = [
            parse_format(each.site.printf_format).render(each.args)
            for each in recording.records("net")
        ]
    assert shown[:5] == [
        "sent {} bytes to {} in {:.1f} ms [512, alpha, 0.25]",
        "{1} {0} {1:#x} [a, 255]",
        "{} {} {:d} {} [1, 0, 1, 200]",
        f"{{}} {{:x}} [{-(2**63)}, -255]",
        f"{{}} [{2**64 - 1}]",
    ]
    assert shown[7] == "{:*^9}|{:.2}|{} [before, été, alpha and a long temporary]"
    assert shown[11] == "{:6}|{:>6}|{}|{:.2} [3ms, 2µs, 1.5s, 1ms]"
    assert shown[17] == "> 100% {{literal}} %s {}\n [1]"


# ---------------------------------------------------------------- compiling

MISFITS = {
    '"{"': "unmatched brace",
    '"{name}", 1': "not of the form",
    '"{:%T}", std::chrono::seconds(1)': "only a width and precision",
    '"{} {}", 1': "does not have",
    '"{} {0}", 1': "number all of its fields",
    '"{:{}}", 1, 2.5': "no integer",
    '"{:d}", "text"': "does not fit its argument",
    '"{:+}", "text"': "not shown as a number",
    '"{:.2}", 1': "neither real nor a string",
}


def statements(*arguments):
    body = "".join(f"    FLIGHTREC_INFO(net, {each});\n" for each in arguments)
    return f"""#include <flightrec.hpp>
        RECORDER(net, 32, "");
        struct Opaque {{}};
        int main(int, char **argv) {{\n{body} recorder_dump_for("net"); }}"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_from_cpp20_a_misfit_is_one_error_that_names_it(lab, compiler):
    refused = {**MISFITS, '"{}", Opaque()': "format_as", '""' + ", 1" * 13: "at most 12"}
    flags = ["-std=c++20", "-fsyntax-only"]
    result = lab.compile(
        statements(*refused), cxx=True, compiler=compiler, flags=flags, link=None, check=False
    )
    errors = re.findall("error: (.*)", result.stderr)
    assert len(errors) == len(refused)
    assert all(any(words in error for error in errors) for words in refused.values())


def test_wide_text_is_refused(lab):
    """Else it would be shown as an address or a number."""
    texts = 'L"a"', 'u"ab"', 'U"abc"', "L'a'", "u'a'", "U'a'", "(wchar_t *)argv", "std::wstring()"
    source = statements(*(f'"{{}}", {each}' for each in (*texts, "std::u16string_view()")))
    flags = ["-std=c++17", "-fsyntax-only"]
    result = lab.compile(source, cxx=True, flags=flags, link=None, check=False)
    errors = re.findall("error: (.*)", result.stderr)
    assert len(errors) == len(texts) + 1
    assert all("cannot record this type" in error for error in errors)


def test_in_cpp17_a_misfit_is_a_warning_and_loses_no_value(lab):
    source = statements('"{} {} 5%", 1', '"<{:d}", "text", 0.5')
    result = lab.compile(source, name="misfit", cxx=True, flags=["-std=c++17", "-O0"], check=False)
    assert "does not have" in result.stderr and "does not fit its argument" in result.stderr
    shown = messages(lab.run(lab.directory / "misfit").stderr)
    assert shown == ["{} {} 5% [1]", "<{:d} [text, 0.5]"]


def test_only_flightrec_h_brings_macros_in_lower_case(lab):
    def macros(*headers):
        text = "".join(f"#include <{header}>\n" for header in headers)
        flags = "-std=c++17", "-xc++", "-E", "-dM", f"-I{ROOT}/native/include", "-"
        return set(
            re.findall(r"#define ([a-z]\w*)", lab.run(tool("g++"), *flags, input=text).stdout)
        )

    assert macros("flightrec.hpp") <= macros("chrono", "string", "stdarg.h", "stdbool.h", "cstddef")
    both = macros("flightrec.hpp", "flightrec.h")
    assert both == macros("flightrec.h", "flightrec.hpp")
    assert both > {"record", "recorder_order", "recorder_ring_load", "flightrec_record"}
