"""`open`: saved records inside a debugger, and from them to a live stop."""

import json
import shutil
from types import SimpleNamespace

import lz4.frame
import pytest
import zstandard

from support.processes import ROOT

PROGRAM = """#include <stdlib.h>
    #include "recorder.h"
    RECORDER(net, 64, "");
    int main(void) {
        for (int step = 1; step <= 20; step++)
            record(net, "step %d at %p, %s", step, &step, getenv("WORD") ? getenv("WORD") : "job");
    }"""


@pytest.fixture(scope="module")
def saved(module_lab):
    """One run in each form, and the ring file of another that recorded another word."""
    lab, folder = module_lab, module_lab.directory
    program = lab.compile(PROGRAM, name="steps", flags=["-O0"])
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    lab.run(program, env={"FLIGHTREC_DIR": "other", "WORD": "odd"})
    (ring,) = folder.glob("rings/*")
    lab.flightrec("save", ring, "run.frec")
    lab.flightrec("save", ring, "redacted.frec", "--redact")
    lab.flightrec("spool", ring, "spool")
    (folder / "ring.zst").write_bytes(zstandard.compress(ring.read_bytes()))
    (folder / "ring.lz4").write_bytes(lz4.frame.compress(ring.read_bytes()))
    lines = lab.flightrec("dump", ring, "net").lines
    return SimpleNamespace(lab=lab, program=program, ring=ring, lines=lines)


def value(result):
    return result.stdout.split()[-1]


def test_every_kind_of_source_without_a_program(saved, debugger):
    sources = saved.ring, "run.frec", "spool", "ring.zst", "ring.lz4", "ring?/*.ring"
    reading = [each for source in sources for each in (f"fr-open {source}", "fr-dump net")]
    session = saved.lab.debug(
        debugger,
        *reading,
        *("fr-goto 7", "fr-next 2", "p $fr_arg1", "fr-where", "fr-trace net=n", "fr-stats"),
        *("fr-goto 3 --format json", "fr-open", "fr-open --close"),
    )
    assert [each.lines for each in session[1 : len(reading) : 2]] == [saved.lines] * len(sources)
    _, _, argument, where, _, _, as_json, asked, closed = session[len(reading) :]
    assert value(argument) == "9"
    assert "=> " + saved.lines[8] in where.lines
    assert 'record(net, "step' in where.stdout
    assert json.loads(as_json.stdout)["fields"] == {"n": 3}
    assert "records of steps, process" in asked.stdout
    assert "own target" in closed.stdout


def test_from_a_saved_record_to_a_live_stop(saved, debugger):
    session = saved.lab.debug(
        debugger,
        *(
            "fr-open run.frec",
            f"fr-goto {saved.lines[11]} --run",
            "p step",
            "fr-dump net",
            "fr-prev 7",
        ),
        *("fr-goto --run", "p step", "fr-open redacted.frec", "fr-goto 6 --run"),
        *("fr-open other", "fr-goto 7 --run", "fr-break net", "continue", "p $fr_arg1"),
        *("fr-where", "fr-open --close", "fr-dump net"),
        program=saved.program,
    )
    assert [value(session[i]) for i in (2, 6, 13)] == ["12", "5", "8"]
    assert session[3].lines == saved.lines
    assert not any("differently" in each.stderr for each in session[:10])
    assert "odd (" in session[10].stderr
    assert "in other, and now is `net: step 7" in session[10].stderr
    assert "Stopped at [8 " in session[12].stdout
    assert "=> [7 " in session[14].stdout
    assert len(session[16].lines) == 8


def test_several_are_one_timeline(saved, debugger):
    merged = saved.lab.flightrec("merge", "spool", "other", "--recorder", "net").lines
    session = saved.lab.debug(
        debugger,
        *("fr-open spool other", "fr-dump net", "fr-goto 4 --run", "fr-next 20 net"),
        *("fr-goto --run", "p step", "fr-goto 5 --run"),
        program=saved.program,
    )
    assert "of 2 processes" in session[0].stdout
    assert session[1].lines == merged
    assert "differently" not in session[2].stderr
    assert value(session[5]) == "4"
    assert all("odd" in session[i].stderr for i in (4, 6))


def test_two_files_of_one_run_are_one_process(saved):
    (opened,) = saved.lab.gdb(f"fr-open run.frec {saved.ring}")
    assert "records of steps, process" in opened.stdout


def test_another_build_and_a_record_that_was_not_saved(saved):
    rebuilt = saved.lab.compile(PROGRAM.replace("20", "30"), flags=["-O0"])
    commands = "fr-open run.frec", "fr-goto 3 --run", "fr-goto 25 --run"
    session = saved.lab.gdb(*commands, program=rebuilt)
    assert "not the build that wrote the record in run.frec" in session[1].stderr
    assert "run.frec has no record 25, so the runs were not compared" in session[2].stderr


def test_a_failure_leaves_what_was_open(saved, debugger):
    refusals = {
        "fr-open nothing": "there is no file nothing",
        "fr-open spool nothing": "there is no file nothing",
        "fr-open steps.c": "is not a core",
        "fr-open --close spool": "takes no SOURCE",
        "fr-save run.frec": "is being read",
        "fr-trace net": "--close",
        "fr-goto 2 --run": "no program",
    }
    commands = "fr-open run.frec", *refusals, "fr-dump net"
    _, *refused, dumped = saved.lab.debug(debugger, *commands, check=False)
    for result, reason in zip(refused, refusals.values()):
        assert result.failed
        assert reason in result.stderr
    assert dumped.lines == saved.lines


def test_damage_is_told_as_in_the_shell(lab, saved):
    packed = (saved.lab.directory / "ring.lz4").read_bytes()
    (lab.directory / "cut.lz4").write_bytes(packed[:40])
    (lab.directory / "bad.zst").write_bytes(b"\x28\xb5\x2f\xfd" + b"\xff" * 99)
    shutil.copytree(ROOT / "tests/samples/spool-1", lab.directory / "old")
    commands = "fr-open cut.lz4", "fr-open bad.zst", "fr-open old", "fr-dump"
    cut, bad, _, dumped = lab.gdb(*commands, check=False)
    assert "ends early" in cut.stderr
    assert "is damaged (zstd" in bad.stderr
    assert dumped.lines == lab.flightrec("dump", "old").lines
