"""Custom conversions and copied objects in the debuggers."""

import re

import pytest

ADA = "{age = 36, home = {x = 1, y = 2}, mood = CROSS, scores = {8, 9}}"


@pytest.fixture(scope="module")
def crashed(module_lab):
    program = module_lab.compile("classic/people.c")
    return {"program": program, "core": module_lab.core(program)}


def messages(result):
    return [line.partition("MAIN: ")[2] for line in result.lines]


def script(debugger, code):
    return f"{'python' if debugger == 'gdb' else 'script'} {code}"


def test_copies_are_shown_by_type_and_letters_as_addresses(lab, crashed, debugger):
    met, mood, *copies = messages(lab.verb(debugger, "dump", "MAIN", **crashed))
    assert re.fullmatch(r"met 0x[0-9a-f]+d then 5", met)
    assert mood == "mood 0x1 nobody (nil) lost 0x10"
    assert copies[:3] == [f"copy {ADA}", "path {{x = 1, y = 2}, {x = 3, y = 4}}", "scores {8, 9}"]
    assert re.fullmatch(r"cut \{\{x = 1, y = 2\}\}\S+", copies[3])


def test_copies_are_hex_without_debug_information(lab, debugger):
    program = lab.compile("classic/people.c", flags=["-s"])
    dumped = lab.verb(debugger, "dump", "MAIN", program=program, core=lab.core(program))
    assert messages(dumped)[3] == "path 01000000020000000300000004000000"


def test_a_letter_bound_to_a_type(lab, crashed, debugger):
    *_, unknown, listed, dumped = lab.debug(
        debugger,
        "fr-conversion t struct person",
        script(debugger, "import flightrec; flightrec.bind_type('M', 'enum mood')"),
        "fr-conversion t struct nobody",
        "fr-conversion",
        "fr-dump MAIN",
        check=False,
        **crashed,
    )
    assert unknown.failed
    assert "struct nobody" in unknown.stderr
    assert listed.lines == ["%M  enum mood", "%t  struct person"]
    met, mood = messages(dumped)[:2]
    assert met == f"met {ADA}d then 5"
    assert mood.startswith("mood CROSS nobody (nil) lost <0x10: ")


def test_a_formatter_that_raises_spoils_one_field(lab, crashed, debugger):
    transcript = lab.debug(
        debugger,
        script(debugger, "inverse = lambda word: 32 // word"),
        "fr-conversion t --python inverse",
        script(debugger, "import flightrec; flightrec.register_formatter('M', 'calm cross'.count)"),
        "fr-conversion M --delete",
        "fr-dump MAIN",
        **crashed,
    )
    lines = messages(transcript[-1])
    assert re.fullmatch(r"mood 0x1 nobody <\(nil\): ZeroDivisionError.*> lost 2", lines[1])
    assert len(lines) == 6


def test_type_names_as_statements_spell_them(lab, debugger):
    program = lab.compile(
        """#include <stdlib.h>
        #include "flightrec.h"
        RECORDER(MAIN, 8, "");
        namespace geo {
        struct Point { int x; } point = {1};
        void *pointers[1];
        int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
        void run() {
            record(MAIN, "%s", FLIGHTREC_VALUE(Point, point));
            record(MAIN, "%s", FLIGHTREC_VALUE(const geo::Point, point));
            record(MAIN, "%s", FLIGHTREC_VALUE(int[2][3], grid));
            struct Local { char name[4]; } local = {"Ada"};
            record(MAIN, "%s", FLIGHTREC_VALUE(Local, local));
            record(MAIN, "%s", FLIGHTREC_ARRAY(void *const, pointers, 1));
            abort();
        } }
        int main() { geo::run(); }""",
        cxx=True,
    )
    *known, pointers = messages(
        lab.verb(debugger, "dump", "MAIN", program=program, core=lab.core(program))
    )
    assert known == ["{x = 1}", "{x = 1}", "{{1, 2, 3}, {4, 5, 6}}", '{name = "Ada"}']
    assert re.fullmatch(r"\{0x0+\}", pointers)
