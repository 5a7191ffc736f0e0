"""A record's level shows in every output, and selects in the reader and in a trace."""

import csv
import json
import re

import pyarrow.parquet as pq
import pytest

import flightrec
from flightrec.report.output.lexer import colour

LEVELS = ["trace", "debug", "info", "warning", "error", "critical"]
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include "flightrec.h"
RECORDER(app, 256, "");
RECORDER_TWEAK_DEFINE(apples, 3, "");
#define LOG(level, ...) FLIGHTREC_STATEMENT_( \\
    FLIGHTREC_LEVEL_##level << FLIGHTREC_SITE_LEVEL_SHIFT, RECORDER_INFO(app), __VA_ARGS__)
int main(int argc, char **argv) {
    recorder_trace_set(argc > 1 ? argv[1] : "");
    for (int i = 0; i < 20; i++) {
        LOG(TRACE, "n%d", i); LOG(DEBUG, "n%d", i); LOG(INFO, "n%d", i);
        LOG(WARNING, "n%d", i); LOG(ERROR, "n%d", i); LOG(CRITICAL, "n%d", i);
        record(app, "n%d", i);
    }
    printf("%d\\n", (int)RECORDER_TWEAK(apples));
    if (argc > 1)
        return flightrec_save("traced.frec");
    recorder_dump_for("app");
    abort();
}"""
EVERY = [*LEVELS, None] * 20


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(PROGRAM)


@pytest.fixture(scope="module")
def crashed(module_lab, program):
    return module_lab.crash(program, env={"FLIGHTREC_DIR": module_lab.directory / "rings"})


def levels_in(lines):
    return [re.search(r"app: (?:(\w+): )?n\d+$", line)[1] for line in lines if "app: " in line]


def test_text_shows_and_selects_alike_everywhere(lab, front_end, crashed):
    core, result = crashed
    own = [line for line in result.stderr.splitlines() if "app: " in line]
    assert levels_in(own) == EVERY
    assert lab.verb(front_end, "dump", "app", core=core).lines == own
    chosen = lab.verb(front_end, "dump", "app", "--level", "INFO", core=core).lines
    assert levels_in(chosen) == [*LEVELS[2:], None] * 20


def test_every_format_has_the_level(lab, crashed):
    core, _ = crashed
    as_json = lab.flightrec("dump", core, "app", "--format", "json").lines
    assert [json.loads(line)["level"] for line in as_json] == EVERY
    as_csv = csv.DictReader(lab.flightrec("dump", core, "app", "--format", "csv").lines)
    assert [row["level"] or None for row in as_csv] == EVERY
    for kind in ("parquet", "perfetto", "paje"):
        lab.flightrec("export", core, "app", "--format", kind, "-o", kind)
    assert pq.read_table(lab.directory / "parquet")["level"].to_pylist() == EVERY
    events = json.loads((lab.directory / "perfetto").read_text())["traceEvents"]
    assert [each["args"].get("level") for each in events if each["ph"] == "i"] == EVERY
    assert (lab.directory / "paje").read_text().count("app: critical: n") == 20


def test_snapshots_spools_and_scripts_keep_it(lab, module_lab, crashed):
    core, _ = crashed
    lab.flightrec("save", core, "saved.frec")
    lab.flightrec("spool", *module_lab.directory.glob("rings/*"), "spool")
    for source in (core, lab.directory / "saved.frec", lab.directory / "spool"):
        recording = flightrec.open(source)
        assert [record.level for record in recording.records("app")] == EVERY
        last = recording.records("app", level="warn", tail=4)
        assert [record.level for record in last] == ["critical", *LEVELS[3:]]


def test_a_wrong_level_is_refused_with_the_right_ones(lab, crashed):
    result = lab.flightrec("dump", crashed[0], "--level", "loud", check=False)
    assert result.returncode == 2 and ", ".join(LEVELS) in result.stderr
    with pytest.raises(flightrec.FlightrecError, match="not a level"):
        flightrec.open(crashed[0]).records(level="loud")


def test_grave_levels_have_colours_of_their_own():
    painted = [colour(f"[1 0.1] app: {level}: text") for level in ("debug", "warning", "error")]
    assert len({re.search(r"((?:\033\[\d+m)+)\w+: \033", line)[1] for line in painted}) == 3


@pytest.mark.parametrize(
    ("spec", "printed"),
    [
        (">=warning", LEVELS[3:]),
        ("app.*>=Fatal", LEVELS[5:]),
        ("app>=info", [*LEVELS[2:], None]),
        ("app>=loud", []),
    ],
)
def test_one_specification_prints_the_grave_and_records_all(lab, program, spec, printed):
    result = lab.run(program, spec)
    assert levels_in(result.stderr.splitlines()) == printed * 20
    assert ("the level is not" in result.stderr) == (not printed)
    assert result.stdout == "3\n"
    assert flightrec.open(lab.directory / "traced.frec").tally("app").kept == 140


def test_the_trace_verb_takes_a_level(lab):
    running = lab.start(
        lab.compile("""#include <stdio.h>
        #include <unistd.h>
        #include "flightrec.h"
        RECORDER(app, 8, "");
        int main(void) { puts("ready"); fflush(stdout); pause(); }""")
    )
    assert "traced from error up" in lab.flightrec("trace", running.pid, "app>=error").stdout
    assert ">=error" in lab.flightrec("list", running.pid, "app").stdout
    refused = lab.flightrec("trace", running.pid, "app>=loud", check=False)
    assert refused.failed and "comes a level" in refused.stderr
