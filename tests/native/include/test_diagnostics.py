"""What compilers say about the public headers, used rightly and wrongly."""

import re

import pytest

from support import tool

WARNINGS = ["-Wredundant-decls", "-Wpedantic", "-Wshadow", "-Wconversion"]
DIALECTS = [
    (compiler, standard)
    for compiler in ("gcc", "clang")
    for standard in ("c99", "c11", "c++98", "c++11")
]
MISUSES = {
    "record(net, argv[0], only)": "literal_format.*use.flightrec_logf",
    "record(net, buffer, only)": "literal_format.*use.flightrec_logf",
    "record_fast(net, (argv[0]))": "literal_format.*use.flightrec_logf",
    f'record(net, ""{", 1" * 12}, only)': "at_most_12_arguments.*use.flightrec_logf",
    f'record(net, ""{", only" * 40})': "at_most_12_arguments.*use.flightrec_logf",
    'record(unknown, "%d", only)': "recorder_info_for_unknown",
}


def diagnose(lab, source, compiler, standard, *flags):
    language = ["-x", "c++"] if "++" in standard else []
    flags = [*language, f"-std={standard}", "-fsyntax-only", *WARNINGS, *flags]
    return lab.compile(source, compiler=compiler, flags=flags, link=None, check=False).stderr


def complaints(output):
    return re.findall(r"(?m)^.*:\d+: (?:warning|error): (.*)", output)


@pytest.mark.parametrize(("compiler", "standard"), DIALECTS)
def test_the_headers_draw_no_warning(lab, compiler, standard):
    assert complaints(diagnose(lab, "every_statement.c", compiler, standard)) == []


@pytest.mark.parametrize(("compiler", "standard"), DIALECTS)
def test_each_misuse_is_one_error_that_names_the_way_out(lab, compiler, standard):
    functions = "\n".join(
        f"""void misuse{number}(char **argv) {{
            char buffer[8] = ""; int only = 1; (void)argv, (void)buffer; {statement};
            {"" if "only" in statement else "(void)only;"}
        }}"""
        for number, statement in enumerate(MISUSES)
    )
    source = f'#include "flightrec.h"\nRECORDER(net, 8, "");\n{functions}'
    output = diagnose(lab, source, compiler, standard)
    errors = complaints(output)
    assert len(errors) == len(MISUSES)
    assert all(map(re.search, MISUSES.values(), errors))
    # In C++98 the headers are system headers, whose lines are not quoted.
    assert "needs RECORDER or RECORDER_DECLARE" in output or standard == "c++98"


def test_short_names_can_be_left_to_the_program(lab):
    program = lab.compile(
        """#define FLIGHTREC_NO_SHORT_NAMES
        #include "flightrec.h"
        #include "recorder.h"
        RECORDER(net, 8, "");
        static int record(int take) { return take; }
        static int record_fast(int take) { return take + 1; }
        int main(void) {
            RECORD(net, "%d", record(1));
            RECORD_FAST(net, "%d", record_fast(1));
            flightrec_record(RECORDER_INFO(net), "%d", 3);
            RECORD(net, );
            recorder_dump_for("net");
        }"""
    )
    assert re.findall("net: (.*)", lab.run(program).stderr) == ["1", "2", "3", ""]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_statement_needs_a_guard_for_its_site(lab, compiler):
    flags = ["-x", "c++", "-O0", "-c"]
    compiled = lab.compile("every_statement.c", compiler=compiler, flags=flags, link=None)
    undefined = lab.run(tool("nm"), "--undefined-only", compiled).stdout
    assert "flightrec_record_timed0" in undefined
    assert "guard" not in undefined
